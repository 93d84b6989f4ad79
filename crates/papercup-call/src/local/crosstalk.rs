//! Tells an interruption from words that merely overlap the reply. No I/O.

use std::time::Duration;

use papercup_backend::Decision;

use crate::yes_or_no::{decision, plain};

/// An echo stops as soon as the reply is held, so it lasts only as long as it takes to notice it.
const LONGEST_ECHO_SCRAP: Duration = Duration::from_millis(400);

/// These, like any no, interrupt however short they are, and even if the reply has just used them.
const INTERRUPTIONS: &[&str] =
    &["stop", "wait", "no", "hey", "hold", "sorry", "잠깐", "아니", "그만"];
/// What a listener says to show that they are following.
const BACKCHANNELS: &[&str] = &[
    "mm", "mmm", "hm", "hmm", "mhm", "mmhmm", "uh", "huh", "aha", "oh", "ok", "okay", "right",
    "yeah", "음", "응",
];

/// What was on the line when the caller began.
#[derive(Debug, Default)]
pub(super) enum Backdrop {
    #[default]
    Nothing,
    /// A silence in the middle of a reply, as while a tool runs.
    Gap,
    Words(String),
}

impl Backdrop {
    /// Whether `words`, which lasted `length`, should leave the reply to go on: they are its own
    /// echo, or a murmur of agreement.
    pub(super) fn explains(&self, words: &str, length: Duration) -> bool {
        let (decision, words) = (decision(words), plain(words));
        let is_murmur = words.split(' ').all(|word| BACKCHANNELS.contains(&word));
        let playing = match self {
            Self::Nothing => return false,
            // A "yeah" may answer what was asked just before the gap.
            Self::Gap => return is_murmur && decision.is_none(),
            Self::Words(playing) => playing,
        };
        let is_brief = words.split(' ').count() <= 2;
        if decision == Some(Decision::Deny)
            || is_brief && words.split(' ').any(|word| INTERRUPTIONS.contains(&word))
        {
            return false;
        }
        let is_repeat = format!(" {} ", plain(playing)).contains(&format!(" {words} "));
        if playing.trim_end().ends_with(['?', '？']) && (is_murmur || decision.is_some()) {
            return is_repeat;
        }
        length <= LONGEST_ECHO_SCRAP || is_murmur || is_repeat
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const REPLY: &str = "There are no failures in the login test.";
    const LONG: Duration = Duration::from_secs(1);
    const SHORT: Duration = Duration::from_millis(250);

    fn is_crosstalk(words: &str, length: Duration, playing: &str) -> bool {
        Backdrop::Words(playing.into()).explains(words, length)
    }

    #[test]
    fn a_short_answer_to_a_question_counts_unless_it_is_the_questions_echo() {
        for words in ["Sure.", "네.", "Nope.", "Okay."] {
            assert!(!is_crosstalk(words, SHORT, "Do you allow that?"), "{words}");
        }
        assert!(is_crosstalk("Allow.", SHORT, "Do you allow that?"));
    }

    #[test]
    fn in_a_gap_only_a_murmur_is_passed_over() {
        assert!(Backdrop::Gap.explains("Okay.", SHORT));
        assert!(!Backdrop::Gap.explains("Why?", SHORT));
        assert!(!Backdrop::Nothing.explains("Okay.", SHORT));
    }

    #[test]
    fn echoes_and_murmurs_leave_the_reply_alone() {
        for (words, length) in
            [("failures in the", LONG), ("Mm-hmm.", LONG), ("Okay, right.", LONG), ("Bye.", SHORT)]
        {
            assert!(is_crosstalk(words, length, REPLY), "{words}");
        }
    }

    #[test]
    fn real_words_interrupt() {
        for (words, length) in
            [("No!", SHORT), ("Stop.", SHORT), ("Which login test?", LONG), ("Okay, run it.", LONG)]
        {
            assert!(!is_crosstalk(words, length, REPLY), "{words}");
        }
        assert!(!is_crosstalk("Yeah.", SHORT, "Shall I run it?"));
    }
}
