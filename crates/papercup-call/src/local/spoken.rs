//! Which words of a reply lie where on the line's timeline.

use std::time::Duration;

use papercup_audio::{Position, Span};

#[derive(Debug, Default)]
pub(crate) struct Spoken(Vec<(String, Span)>);

impl Spoken {
    pub(crate) fn push(&mut self, clause: String, span: Span) {
        self.0.push((clause, span));
    }

    /// More of the last clause has been queued.
    pub(crate) fn extend_last(&mut self, end: Position) {
        if let Some((_, span)) = self.0.last_mut() {
            span.end = end;
        }
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// The clauses of which a part was played in the `recently` before `now`, if one is still playing.
    pub(crate) fn around(&self, now: Position, recently: Duration) -> Option<String> {
        let clauses =
            self.0.iter().filter(|(_, span)| span.start < now && now - span.end < recently);
        let is_playing = self.0.iter().any(|(_, span)| span.start < now && now < span.end);
        is_playing.then(|| clauses.map(|(clause, _)| clause.as_str()).collect::<Vec<_>>().join(" "))
    }

    /// The words played before `cut`. Within a clause, letters are taken to last equally long.
    pub(crate) fn heard_until(&self, cut: Position) -> String {
        let mut heard = Vec::new();
        for (clause, span) in self.0.iter().filter(|(_, span)| span.start < cut) {
            if span.end <= cut {
                heard.push(clause.as_str());
                continue;
            }
            let share = (cut - span.start).div_duration_f64(span.end - span.start);
            let played =
                &clause[..clause.floor_char_boundary((clause.len() as f64 * share) as usize)];
            // Scripts without spaces are cut at the letter.
            let whole_words = match clause.contains(' ') {
                true => played.rsplit_once(' ').map_or("", |(words, _)| words),
                false => played,
            };
            heard.push(whole_words);
        }
        heard.join(" ").trim_end().into()
    }
}
