//! The prompts of the messages that are queued or running, which their senders can still change.

use std::collections::HashMap;

use papercup_backend::{Offer, Prompt};
use tokio_util::sync::CancellationToken;

use super::Progress;
use crate::store::MessageId;

/// A queued message that has no ticket has been withdrawn.
#[derive(Debug, Default)]
pub(super) struct Tickets(HashMap<MessageId, Ticket>);

#[derive(Debug)]
enum Ticket {
    Waiting(Prompt),
    /// Offered to the running turn, which may have taken it.
    Offered {
        prompt: Prompt,
        offer: Offer,
        turn: CancellationToken,
    },
    Running(CancellationToken),
}

impl Tickets {
    /// Keeps a prompt that is there already, which is from a revision.
    pub(super) fn add(&mut self, message: MessageId, prompt: Prompt) {
        self.0.entry(message).or_insert(Ticket::Waiting(prompt));
    }

    pub(super) fn is_withdrawn(&self, message: MessageId) -> bool {
        !self.0.contains_key(&message)
    }

    /// The prompt for the message's own `turn`. `None` if it has been withdrawn.
    pub(super) fn begin(&mut self, message: MessageId, turn: &CancellationToken) -> Option<Prompt> {
        let Ticket::Waiting(prompt) = self.0.remove(&message)? else { return None };
        self.0.insert(message, Ticket::Running(turn.clone()));
        Some(prompt)
    }

    /// The prompt to offer to another message's `turn`. `None` if it has been withdrawn.
    pub(super) fn offer(
        &mut self,
        message: MessageId,
        turn: &CancellationToken,
    ) -> Option<(Prompt, Offer)> {
        let Ticket::Waiting(prompt) = self.0.remove(&message)? else { return None };
        let offer = Offer::default();
        let ticket =
            Ticket::Offered { prompt: prompt.clone(), offer: offer.clone(), turn: turn.clone() };
        self.0.insert(message, ticket);
        Some((prompt, offer))
    }

    /// Lets a message wait again whose offer was not taken. False if its sender retracted it.
    pub(super) fn put_back(&mut self, message: MessageId) -> bool {
        let Some(ticket) = self.0.get_mut(&message) else { return false };
        let Ticket::Offered { prompt, .. } = ticket else { return false };
        *ticket = Ticket::Waiting(std::mem::take(prompt));
        true
    }

    /// Forgets `message`, and those that joined its turn.
    pub(super) fn end_turn(&mut self, message: Option<MessageId>) {
        self.0.retain(|id, ticket| Some(*id) != message && matches!(ticket, Ticket::Waiting(_)));
    }

    /// Cancels the turn that has the message, if one does.
    pub(super) fn withdraw(&mut self, message: MessageId) -> Progress {
        let Some(turn) = self.0.remove(&message).and_then(|ticket| ticket.retract()) else {
            return Progress::Waiting;
        };
        turn.cancel();
        Progress::Running
    }

    /// Changes nothing if a turn has the message.
    pub(super) fn revise(&mut self, message: MessageId, prompt: Prompt) -> Progress {
        if let Some(ticket) = self.0.get_mut(&message) {
            if ticket.retract().is_some() {
                return Progress::Running;
            }
            *ticket = Ticket::Waiting(prompt);
        }
        Progress::Waiting
    }
}

impl Ticket {
    /// Takes back any offer. If it is too late for that, returns the turn that has the message.
    fn retract(&self) -> Option<CancellationToken> {
        match self {
            Self::Waiting(_) => None,
            Self::Offered { offer, turn, .. } => (!offer.retract()).then(|| turn.clone()),
            Self::Running(turn) => Some(turn.clone()),
        }
    }
}
