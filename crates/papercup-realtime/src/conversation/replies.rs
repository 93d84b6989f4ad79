//! The voice's side. A reply is followed until it has been heard or cut off, which is usually long
//! after the server has finished with it.

use std::time::Duration;

use papercup_audio::Audio;
use tokio::time::Instant;

use super::{Action, Conversation, Owed, news::News};
use crate::{
    Delivery, Event, Role,
    client::{ClientEvent, ItemId, Response, ResponseId},
    text::keep_start,
};

/// News that is interrupted sooner than this has not been told.
pub(super) const GIST: Duration = Duration::from_millis(700);
const LONGEST_BACKLOG: Duration = Duration::from_secs(5 * 60);
const LONGEST_TRANSCRIPT: usize = 16_000;
const MOST_PARTS: usize = 32;

pub(super) struct Reply {
    id: ResponseId,
    parts: Vec<Part>,
    pub(super) news: Option<News>,
    /// What is still owed if this reply breaks.
    pub(super) owes: Option<Owed>,
    /// The end of the speech that this answers, until the latency has been reported.
    prompted: Option<Instant>,
    end: Option<End>,
    /// The rest of it will not be played.
    is_cut: bool,
    /// Its session is gone.
    is_orphan: bool,
}

#[derive(Clone, Copy, PartialEq)]
enum End {
    Done,
    /// It failed, or the connection did.
    Broken,
}

/// One spoken item.
struct Part {
    item: ItemId,
    words: String,
    /// Where it begins in all the sound that was queued.
    start: Duration,
    received: Duration,
    /// How much of it is, or was, going to be heard.
    audible: Duration,
}

impl Part {
    /// About the words that were heard, since the service gives them no times.
    fn heard_words(&self, is_cut: bool) -> String {
        let words = self.words.trim();
        if self.audible.is_zero() {
            return String::new();
        } else if !is_cut {
            return words.into();
        }
        let share = self.audible.div_duration_f64(self.received);
        let heard = &words[..words.floor_char_boundary((words.len() as f64 * share) as usize)];
        format!("{}…", heard.rsplit_once(' ').map_or(heard, |(whole_words, _)| whole_words))
    }
}

impl Reply {
    fn part(&mut self, item: ItemId) -> Option<&mut Part> {
        if self.parts.len() < MOST_PARTS && self.parts.iter().all(|part| part.item != item) {
            let (words, start, received, audible) = Default::default();
            self.parts.push(Part { item: item.clone(), words, start, received, audible });
        }
        self.parts.iter_mut().find(|part| part.item == item)
    }

    fn sounds(&self) -> impl Iterator<Item = &Part> {
        self.parts.iter().filter(|part| !part.audible.is_zero())
    }

    fn is_heard(&self, played: Duration) -> bool {
        self.sounds().all(|part| part.start + part.audible <= played)
    }
}

fn join(words: impl Iterator<Item = String>) -> String {
    words.filter(|words| !words.is_empty()).collect::<Vec<_>>().join(" ")
}

impl Conversation {
    pub(super) fn is_reply_active(&self) -> bool {
        self.replies.iter().any(|reply| reply.end.is_none())
    }

    fn active_reply(&mut self, id: &ResponseId) -> Option<&mut Reply> {
        self.replies.iter_mut().find(|reply| reply.end.is_none() && reply.id == *id)
    }

    pub(super) fn begin_reply(&mut self, response: Response) {
        let Some(session) = &mut self.session else { return };
        let label = response.metadata.and_then(|metadata| metadata.request);
        let (news, owes, prompted) =
            match session.request.take_if(|request| label.as_ref() == Some(&request.id)) {
                Some(request) => (request.news, request.owed, None),
                None => {
                    self.owed = None;
                    (None, Some(Owed::Answer), session.expected.take().map(|it| it.speech_ended))
                }
            };
        // Our request crossed with the user's first word, too late for the server to cancel it.
        let is_cut = session.is_user_speaking;
        if is_cut {
            self.send(ClientEvent::CancelResponse(response.id.clone()));
        }
        self.replies.iter_mut().for_each(|reply| reply.end = reply.end.or(Some(End::Done)));
        let (id, parts, end, is_orphan) = (response.id, Vec::new(), None, false);
        self.replies.push_back(Reply { id, parts, news, owes, prompted, end, is_cut, is_orphan });
    }

    pub(super) fn play(&mut self, response: &ResponseId, item: ItemId, audio: Audio) {
        let queued = self.queued;
        let Some(reply) = self.active_reply(response) else { return };
        let is_cut = reply.is_cut;
        let Some(part) = reply.part(item) else { return };
        part.received += audio.duration();
        if is_cut {
            return;
        }
        if part.audible.is_zero() {
            part.start = queued;
        }
        part.audible = part.received;
        self.queued += audio.duration();
        self.actions.push_back(Action::Play(audio));
        if self.queued.saturating_sub(self.played) > LONGEST_BACKLOG {
            self.send(ClientEvent::CancelResponse(response.clone()));
            self.actions.push_back(Action::Silence);
            self.emit(Event::Notice("a reply of more than five minutes was cut off".into()));
        }
    }

    pub(super) fn caption_voice(
        &mut self,
        response: &ResponseId,
        item: ItemId,
        edit: impl FnOnce(&mut String),
    ) {
        let Some(reply) = self.active_reply(response) else { return };
        let Some(part) = reply.part(item) else { return };
        edit(&mut part.words);
        part.words = keep_start(&part.words, LONGEST_TRANSCRIPT);
        if !reply.is_cut {
            let text = join(reply.parts.iter().map(|part| part.words.clone()));
            self.emit(Event::Caption { role: Role::Assistant, text, is_final: false });
        }
    }

    pub(super) fn end_reply(&mut self, response: &Response) {
        if let Some(usage) = response.usage {
            self.last_usage = usage;
            self.emit(Event::Usage(usage));
        }
        let failure = response.failure();
        let Some(reply) = self.active_reply(&response.id) else { return };
        reply.end = Some(if failure.is_some() { End::Broken } else { End::Done });
        match failure {
            Some(error) => self.fail(error),
            None => self.failures = 0,
        }
    }

    /// A whole reply plays on without its session. Half of one stops, to be made again.
    pub(super) fn orphan_replies(&mut self) {
        if let Some(Reply { parts, .. }) = self.replies.iter().find(|reply| reply.end.is_none()) {
            let sound = parts.iter().map(|part| part.received).sum();
            let text_bytes = parts.iter().map(|part| part.words.len()).sum();
            self.emit(Event::EstimatedUsage(self.last_usage.estimate_next(sound, text_bytes)));
            self.actions.push_back(Action::Silence);
        }
        for reply in &mut self.replies {
            reply.is_orphan = true;
            reply.end.get_or_insert(if reply.is_cut { End::Done } else { End::Broken });
            reply.news.iter_mut().for_each(|news| news.posted = None);
        }
    }

    /// Stops speaking through no act of the user's, so that news in mid-telling counts as untold.
    pub(super) fn break_off(&mut self) {
        for reply in self.replies.iter_mut().filter(|reply| !reply.is_cut) {
            reply.end = Some(End::Broken);
        }
        self.actions.push_back(Action::Silence);
    }

    /// The sound has been stopped at `played`.
    pub(super) fn cut(&mut self, played: Duration) {
        (self.played, self.queued) = (played, played);
        for reply in &mut self.replies {
            reply.is_cut |= reply.end.is_none() || !reply.is_heard(played);
            for part in &mut reply.parts {
                part.audible = part.audible.min(played.saturating_sub(part.start));
            }
        }
    }

    pub(super) fn settle_replies(&mut self) {
        let played = self.played;
        if let Some(reply) = self.replies.front_mut()
            && reply.sounds().any(|part| part.start < played)
            && let Some(prompted) = reply.prompted.take()
        {
            let first = reply.sounds().map(|part| part.start).min().unwrap_or(played);
            let latency = (self.now - prompted).saturating_sub(played - first);
            self.emit(Event::Latency(latency));
        }
        let is_over = |it: &mut Reply| it.end.is_some() && (it.is_cut || it.is_heard(played));
        while let Some(reply) = self.replies.pop_front_if(is_over) {
            self.settle(reply);
        }
    }

    fn settle(&mut self, reply: Reply) {
        let Reply { parts, news, owes, end, is_cut, is_orphan, .. } = reply;
        let is_broken = end == Some(End::Broken);
        let heard: Duration = parts.iter().map(|part| part.audible).sum();
        if is_cut && !is_orphan {
            for Part { item, received, audible, .. } in &parts {
                if audible.as_millis() == 0 {
                    self.send(ClientEvent::DeleteItem(item.clone()));
                } else if audible < received {
                    self.send(ClientEvent::TruncateItem { item: item.clone(), heard: *audible });
                }
            }
        }
        if is_broken {
            self.owed = self.owed.max(owes);
        }
        let said = join(parts.iter().map(|part| part.heard_words(is_cut)));
        match news {
            Some(news) if is_broken || (is_cut && heard < GIST) => self.tell_later(news),
            Some(news) if is_cut => self.close_news(news, Delivery::Interrupted),
            Some(news) if heard.is_zero() => self.insist(news),
            Some(news) => {
                self.close_news(news, Delivery::Played { at: self.now, said: said.clone() });
            }
            None => {}
        }
        if !parts.is_empty() {
            self.note_speech(Role::Assistant, said);
        }
    }
}
