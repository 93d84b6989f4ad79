//! The life of one connection: restoring the call on it, its events and errors, and its end.

use std::{collections::VecDeque, time::Duration};

use tokio::time::Instant;

use super::{Action, Conversation, Owed, listening::Utterance, news::Request, prompts};
use crate::{
    Error, Event, Role,
    client::{CallId, ClientEvent, DoneItem, ServerError, ServerEvent},
};

/// How long the server may take to begin the response to an utterance before it is asked for one.
const RESPONSE_DUE: Duration = Duration::from_secs(3);
/// How long a response may go without an event before the session is taken to be stuck.
const STUCK: Duration = Duration::from_secs(30);
const MOST_FAILURES: u32 = 3;
const PAUSE_AFTER_FAILURE: Duration = Duration::from_secs(1);

/// What dies with a connection.
pub(super) struct Session {
    began: Instant,
    pub(super) last_event: Instant,
    pub(super) is_user_speaking: bool,
    /// Utterances whose transcripts are still to come.
    pub(super) utterances: VecDeque<Utterance>,
    /// The user has finished, so the server is about to begin a response.
    pub(super) expected: Option<Expected>,
    /// Our `response.create`, until the server takes or refuses it.
    pub(super) request: Option<Request>,
    /// The latest function calls, since one may be reported twice.
    pub(super) calls: VecDeque<CallId>,
}

pub(super) struct Expected {
    pub(super) since: Instant,
    pub(super) speech_ended: Instant,
}

impl Session {
    pub(super) fn awaits_response(&self) -> bool {
        self.expected.is_some() || self.request.is_some()
    }
}

impl Conversation {
    pub(super) fn connect(&mut self) {
        self.session = Some(Session {
            began: self.now,
            last_event: self.now,
            is_user_speaking: false,
            utterances: VecDeque::new(),
            expected: None,
            request: None,
            calls: VecDeque::new(),
        });
        self.uplink.restart(self.now);
        let items = self.history.items();
        if !items.is_empty() {
            items.into_iter().for_each(|item| self.send(ClientEvent::CreateItem(item)));
            self.post(Role::System, prompts::RESUMED);
        }
        self.restore_work();
    }

    pub(super) fn disconnect(&mut self) {
        let Some(session) = self.session.take() else { return };
        // Nothing is sent to a session that is gone, and its ids mean nothing to the next.
        self.actions.retain(|action| !matches!(action, Action::Send(_)));
        self.work.iter_mut().for_each(|work| work.call = None);
        self.news.iter_mut().for_each(|news| news.call = None);
        if session.expected.is_some() {
            self.owed = Some(Owed::Answer);
        }
        if let Some(request) = session.request {
            self.withdraw_request(request);
        }
        self.orphan_replies();
        if session.utterances.len() > usize::from(session.is_user_speaking) {
            // The sound is spent and its words never came, so there is nothing to answer.
            self.owed = None;
            self.replies.iter_mut().for_each(|reply| reply.owes = None);
            self.emit(Event::WordsLost);
        }
    }

    pub(super) fn receive(&mut self, event: ServerEvent) {
        let Some(session) = &mut self.session else { return };
        session.last_event = self.now;
        match event {
            ServerEvent::SpeechStarted { item_id, audio_start_ms } => {
                self.start_utterance(item_id, Duration::from_millis(audio_start_ms));
            }
            ServerEvent::SpeechStopped { audio_end_ms, .. } => {
                self.end_utterance(Duration::from_millis(audio_end_ms));
            }
            ServerEvent::TranscriptionDelta { item_id, delta } => {
                self.caption_user(&item_id, &delta.unwrap_or_default());
            }
            ServerEvent::TranscriptionDone { item_id, transcript, usage } => {
                usage.into_iter().for_each(|usage| self.emit(Event::TranscriptionUsage(usage)));
                self.transcribe(&item_id, transcript.trim());
            }
            ServerEvent::TranscriptionFailed { item_id, error } => {
                self.transcribe(&item_id, "");
                let error = Error::from(error);
                self.emit(Event::Notice(format!("your words were not transcribed: {error}")));
            }
            ServerEvent::ResponseCreated { response } => self.begin_reply(response),
            ServerEvent::AudioDelta { response_id, item_id, delta } => {
                self.play(&response_id, item_id, delta);
            }
            ServerEvent::TranscriptDelta { response_id, item_id, delta } => {
                self.caption_voice(&response_id, item_id, |words| words.push_str(&delta));
            }
            ServerEvent::TranscriptDone { response_id, item_id, transcript } => {
                self.caption_voice(&response_id, item_id, |words| *words = transcript);
            }
            ServerEvent::ItemDone { item: DoneItem::FunctionCall(call) } => self.dispatch(call),
            ServerEvent::ResponseDone { response } => self.end_reply(&response),
            ServerEvent::Error { error } => self.recover(error),
            _ => {}
        }
    }

    fn recover(&mut self, error: ServerError) {
        let Some(session) = &mut self.session else { return };
        let refused = session.request.take_if(|it| error.event_id.as_ref() == Some(&it.id));
        let was_request = refused.is_some();
        refused.into_iter().for_each(|request| self.withdraw_request(request));
        match error.code.as_deref() {
            // Both are races with the server's own turn-taking, and cost nothing.
            Some("conversation_already_has_active_response" | "response_cancel_not_active") => {}
            Some("session_expired") => self.abandon(error.into()),
            _ if was_request => self.fail(error.into()),
            _ => self.complain(error.into()),
        }
    }

    /// A response could not be had. One is survived; a run of them means that none will come.
    pub(super) fn fail(&mut self, error: Error) {
        self.failures += 1;
        self.hold_until = self.now + PAUSE_AFTER_FAILURE * self.failures;
        if self.failures < MOST_FAILURES {
            self.complain(error);
        } else {
            self.actions.push_back(Action::GiveUp(error));
        }
    }

    fn complain(&mut self, error: Error) {
        self.actions.push_back(match error {
            Error::Refused(why) | Error::Unavailable(why) => {
                Action::Emit(Event::Notice(format!("the Realtime service reported: {why}")))
            }
            error => Action::GiveUp(error),
        });
    }

    fn abandon(&mut self, error: Error) {
        self.disconnect();
        self.actions.push_back(Action::Reconnect(error));
    }

    pub(super) fn watch_session(&mut self) {
        let (now, is_quiet, is_active) = (self.now, self.is_quiet(), self.is_reply_active());
        let Some(session) = &mut self.session else { return };
        if session.expected.take_if(|it| now - it.since > RESPONSE_DUE).is_some() {
            self.owed = Some(Owed::Answer);
        }
        let is_stuck = now - session.last_event > STUCK;
        if is_stuck && !session.is_user_speaking {
            session.utterances.clear();
        }
        if is_stuck && (is_active || session.request.is_some()) {
            let stuck = || Error::Unavailable("a response got stuck".into());
            self.abandon(stuck());
            self.fail(stuck());
        } else if is_quiet && now - session.began >= self.rotate_after {
            self.disconnect();
            self.actions.push_back(Action::Rotate);
        }
    }
}
