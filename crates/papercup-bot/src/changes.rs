//! The latest edits and deletions, for messages that are still on their way to the store.

use std::{collections::VecDeque, sync::Mutex};

use twilight_model::{channel::Message, util::Timestamp};

use crate::{MessageId, lock};

/// Many times what a channel lets wait.
const REMEMBERED: usize = 1024;

#[derive(Default)]
pub(crate) struct Changes {
    deleted: Mutex<VecDeque<MessageId>>,
    edited: Mutex<VecDeque<Message>>,
    /// The edits that have been acted on.
    applied: Mutex<VecDeque<(MessageId, Timestamp)>>,
}

impl Changes {
    pub(crate) fn note_deletion(&self, id: MessageId) {
        remember(&mut lock(&self.deleted), id);
    }

    pub(crate) fn note_edit(&self, message: &Message) {
        let mut edited = lock(&self.edited);
        edited.retain(|earlier| earlier.id != message.id);
        remember(&mut edited, message.clone());
    }

    pub(crate) fn is_deleted(&self, id: MessageId) -> bool {
        lock(&self.deleted).contains(&id)
    }

    /// A later version of the message, if there is one.
    pub(crate) fn newer(&self, message: &Message) -> Option<Message> {
        let version = |message: &Message| message.edited_timestamp.map(Timestamp::as_micros);
        let edited = lock(&self.edited);
        edited.iter().find(|it| it.id == message.id && version(it) > version(message)).cloned()
    }

    /// False if the message has not been edited, or this edit was marked before. Discord also
    /// sends updates for a link's preview, a pin or a new thread, which keep the edit's time.
    pub(crate) fn mark_applied(&self, message: &Message) -> bool {
        let mut applied = lock(&self.applied);
        let edit = message.edited_timestamp.map(|time| (message.id, time));
        let Some(edit) = edit.filter(|edit| !applied.contains(edit)) else { return false };
        remember(&mut applied, edit);
        true
    }
}

fn remember<T>(list: &mut VecDeque<T>, item: T) {
    if list.len() == REMEMBERED {
        list.pop_front();
    }
    list.push_back(item);
}
