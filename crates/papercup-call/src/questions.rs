//! What the call has to announce, and whether the caller's words answer an approval. No I/O.

use std::{collections::VecDeque, time::Duration};

use papercup_agent::{ApprovalId, Asker, PendingApproval};
use papercup_backend::{Action, Decision};
use tokio::time::Instant;

use crate::yes_or_no::decision;

/// Beyond this, notices are only shown. Approvals are bounded by those who wait for them.
const MOST_NOTICES: usize = 32;
/// A longer command or input cannot be followed by ear, so it is left to the screen.
const LONGEST_READ_OUT: usize = 200;

/// A later yes may be meant for somebody else, so the question is put again.
const ANSWER_TIME: Duration = Duration::from_secs(20);
const MOST_REPEATS: u8 = 2;

/// Something to say outside a reply.
#[derive(Debug, Clone, PartialEq, Eq)]
pub(crate) struct Announcement {
    pub(crate) text: String,
    pub(crate) approval: Option<ApprovalId>,
}

/// What some words of the caller's come to.
#[derive(Debug, PartialEq, Eq)]
pub(crate) enum Meaning {
    /// They are for the agent.
    Talk,
    Answer(ApprovalId, Decision),
    /// A yes that does not count. The caller is about to be told why, or asked again.
    Void,
}

#[derive(Debug)]
struct Question {
    approval: PendingApproval,
    /// How often it has been put and talked past.
    passed_over: u8,
}

impl Question {
    fn blocks_reply(&self) -> bool {
        self.approval.asker == Asker::Speaker
    }
}

#[derive(Debug)]
struct Asked {
    question: Question,
    began: Instant,
    /// When it had been heard to its end.
    heard: Option<Instant>,
    /// When something else began to be said after it.
    superseded: Option<Instant>,
}

#[derive(Debug, Default)]
pub(crate) struct Questions {
    /// Whether a spoken yes may allow a shell command.
    pub(crate) allow_commands: bool,
    notices: VecDeque<String>,
    waiting: VecDeque<Question>,
    /// The question that a yes or no would be about: the last thing that was said.
    asked: Option<Asked>,
}

impl Questions {
    pub(crate) fn notify(&mut self, text: String) {
        if self.notices.len() < MOST_NOTICES {
            self.notices.push_back(text);
        }
    }

    /// Puts back a notice that was not said, for another voice.
    pub(crate) fn notify_again(&mut self, text: String) {
        self.notices.push_front(text);
    }

    pub(crate) fn ask(&mut self, approval: PendingApproval) {
        self.waiting.push_back(Question { approval, passed_over: 0 });
    }

    /// The request was answered elsewhere, or ran out.
    pub(crate) fn close(&mut self, id: ApprovalId) {
        self.waiting.retain(|question| question.approval.id != id);
        self.asked.take_if(|asked| asked.question.approval.id == id);
    }

    /// Whether the reply is waiting for the caller's answer.
    pub(crate) fn hold_up_reply(&self) -> bool {
        let mut open = self.waiting.iter().chain(self.asked.as_ref().map(|asked| &asked.question));
        open.any(Question::blocks_reply)
    }

    /// What to say now. In the middle of a reply, only what that reply is waiting for.
    pub(crate) fn next(&mut self, in_reply: bool, now: Instant) -> Option<Announcement> {
        if !in_reply && let Some(text) = self.notices.pop_front() {
            self.pass_over();
            return Some(Announcement { text, approval: None });
        }
        let is_open = |asked: &&Asked| {
            asked.superseded.is_none() && self.takes_voice(&asked.question.approval)
        };
        let is_due = |next: &Question| match self.asked.as_ref().filter(is_open) {
            // One question at a time, except that an extension's must not hold up the conversation.
            Some(open) => next.blocks_reply() && !open.question.blocks_reply(),
            None => !in_reply || next.blocks_reply(),
        };
        let question = self.waiting.remove(self.waiting.iter().position(is_due)?)?;
        self.pass_over();
        let (text, approval) = (self.wording(&question.approval), Some(question.approval.id));
        self.asked = Some(Asked { question, began: now, heard: None, superseded: None });
        Some(Announcement { text, approval })
    }

    /// The question about `id` has been played to its end.
    pub(crate) fn heard(&mut self, id: ApprovalId, at: Instant) {
        if let Some(asked) = self.asked.as_mut().filter(|asked| asked.question.approval.id == id) {
            asked.heard = Some(at);
        }
    }

    /// Has the open question put once more, by another voice.
    pub(crate) fn ask_again(&mut self) {
        if let Some(asked) = self.asked.take() {
            self.waiting.push_front(asked.question);
        }
    }

    /// Something else is being said, so a yes or no that begins later is not about the question.
    pub(crate) fn move_on(&mut self, at: Instant) {
        if let Some(asked) = &mut self.asked {
            asked.superseded.get_or_insert(at);
        }
    }

    /// `began` is when the caller started to say `words`.
    pub(crate) fn interpret(&mut self, words: &str, began: Instant) -> Meaning {
        // A transcript can arrive after a question that was put later than its words.
        let Some(asked) = self.asked.take_if(|asked| began >= asked.began) else {
            return Meaning::Talk;
        };
        let approval = &asked.question.approval;
        let in_time = |end: Instant| (end..end + ANSWER_TIME).contains(&began);
        match decision(words).filter(|_| asked.superseded.is_none_or(|at| began < at)) {
            Some(Decision::Deny) => Meaning::Answer(approval.id, Decision::Deny),
            Some(allow) if self.takes_voice(approval) && asked.heard.is_some_and(in_time) => {
                Meaning::Answer(approval.id, allow)
            }
            Some(_) => {
                self.waiting.push_front(asked.question);
                Meaning::Void
            }
            None => {
                self.asked = Some(asked);
                self.pass_over();
                Meaning::Talk
            }
        }
    }

    /// Puts an unanswered question back, if a voice can answer it and it has not become a nuisance.
    fn pass_over(&mut self) {
        if let Some(Asked { mut question, .. }) = self.asked.take()
            && question.passed_over < MOST_REPEATS
            && self.takes_voice(&question.approval)
        {
            question.passed_over += 1;
            self.waiting.push_back(question);
        }
    }

    /// Whether a spoken yes can allow it: only what can be read out in full.
    fn takes_voice(&self, approval: &PendingApproval) -> bool {
        let is_command = matches!(approval.action, Action::Command { .. });
        (self.allow_commands || !is_command) && deed(&approval.action).is_some()
    }

    fn wording(&self, approval: &PendingApproval) -> String {
        let deed = deed(&approval.action)
            .unwrap_or_else(|| "do something that is too long to read out".into());
        let how = match self.takes_voice(approval) {
            true => "Do you allow that?",
            false => "Use the key or button to allow that, or say no.",
        };
        format!("{} wants to {deed}. {how}", approval.asker)
    }
}

fn deed(action: &Action) -> Option<String> {
    let deed = match action {
        Action::Command { command } => format!("run the command {command}"),
        other => other.to_string(),
    };
    (deed.chars().count() <= LONGEST_READ_OUT).then(|| papercup_speech::name_symbols(&deed))
}
