//! Takes a place's messages to its agent: each once, and in order.

use std::{
    panic::AssertUnwindSafe,
    sync::{Arc, atomic::Ordering},
    time::Duration,
};

use futures_util::FutureExt;
use papercup_agent::{AgentError, Placement, Result, Submission};
use tokio::sync::mpsc;
use twilight_model::channel::{Message, message::MessageType};

use super::Place;
use crate::{
    MessageId, attachments,
    error::BotError,
    hub::Hub,
    outbox::{FETCHED_AT_ONCE, Reaction},
    post::Post,
    records::Record,
};

/// Two bots that answer each other would never stop.
const MOST_FROM_BOTS_IN_A_ROW: u32 = 5;
/// How often a place without messages looks whether it is still needed.
const BETWEEN_LOOKS: Duration = Duration::from_secs(15);

pub(crate) enum Job {
    /// Has passed [`Hub::admits_message`].
    Message { message: Box<Message>, is_acknowledged: bool },
    /// The gateway may have missed messages.
    CatchUp,
    /// Only for the tidying that follows every job.
    Tidy,
}

impl Hub {
    pub(crate) fn admits_message(&self, message: &Message) -> bool {
        matches!(message.kind, MessageType::Regular | MessageType::Reply)
            && message.author.id != self.me
            && self.access.admits(message.author.id, message.guild_id)
    }

    pub(crate) fn is_mentioned_in(&self, message: &Message) -> bool {
        message.mentions.iter().any(|mention| mention.id == self.me)
    }
}

impl Place {
    /// The reaction is a promise, so it is made only once a crash could not lose the message.
    pub(crate) async fn acknowledge(&self, message: MessageId) {
        match self.hub.records.save(self.id).await {
            Ok(()) => self.outbox.react(message, Reaction::Received).await,
            Err(error) => {
                let risk = "I could not record your message, so it may be lost if papercup stops";
                self.outbox.tell(Post::warning(format!("{risk}: {error}"))).await;
            }
        }
    }

    pub(crate) fn look_for_missed(&self) {
        if self.jobs.try_send(Job::CatchUp).is_err() {
            let why = "too much is waiting here to look for missed messages; \
                       send again any that has no 👀";
            self.writer.try_post(Post::warning(why));
        }
    }

    /// Call it after a change that may end the listening. Only the intake knows when no
    /// acknowledged message needs the record any more.
    pub(super) fn tidy_soon(&self) {
        // If the queue is full, its last job does as well.
        self.jobs.try_send(Job::Tidy).ok();
    }
}

struct Intake<'a> {
    place: &'a Arc<Place>,
    /// The newest message that a catch-up has dealt with.
    fetched: Option<MessageId>,
}

/// Ends only when the place has retired.
pub(super) async fn run(place: &Arc<Place>, mut jobs: mpsc::Receiver<Job>) {
    let mut intake = Intake { place, fetched: None };
    let between_looks = BETWEEN_LOOKS.min(place.hub.idle_time / 4);
    let work = async {
        loop {
            let job = match tokio::time::timeout(between_looks, jobs.recv()).await {
                Ok(Some(job)) => job,
                Ok(None) => return,
                Err(_) => {
                    place.release_if_idle().await;
                    if place.retire() {
                        return;
                    }
                    continue;
                }
            };
            let outcome = AssertUnwindSafe(intake.take(job)).catch_unwind().await;
            let crash = |_| Err(AgentError::refused("papercup crashed on that message"));
            if let Err(error) = outcome.unwrap_or_else(crash) {
                place.writer.post(Post::warning(error)).await;
            }
            // Not before, since the messages that wait have been acknowledged.
            let tidied = place.update(|record| {
                if jobs.capacity() == jobs.max_capacity() {
                    record.tidy();
                }
            });
            place.log(tidied.await);
        }
    };
    // What is cut short here is not yet marked as seen, so the next run takes it up.
    if place.hub.stopping.run_until_cancelled(work).await.is_none() {
        std::future::pending().await
    }
}

impl Intake<'_> {
    async fn take(&mut self, job: Job) -> Result<()> {
        match job {
            Job::CatchUp => self.catch_up().await,
            Job::Tidy => Ok(()),
            Job::Message { message, .. } if Some(message.id) <= self.fetched => Ok(()),
            Job::Message { message, is_acknowledged } => {
                self.receive(&message, is_acknowledged).await
            }
        }
    }

    async fn catch_up(&mut self) -> Result<()> {
        let place = self.place.clone();
        // A new thread has its session once the mention that made it has been dealt with.
        drop(place.taking.lock().await);
        own_up(&place).await;
        let Some(mut after) = place.record().seen else { return Ok(()) };
        loop {
            let fetched = place.hub.catching_up.pass(place.outbox.messages_after(after)).await;
            let mut messages = match fetched {
                Err(error) if error.has_code(BotError::UNKNOWN_CHANNEL) => {
                    return place.update(|record| *record = Record::default()).await;
                }
                fetched => fetched.map_err(|error| {
                    AgentError::refused(format!("cannot look for missed messages: {error}"))
                })?,
            };
            // Fetched messages do not name their server, which may no longer be the allowed one.
            let guild = match messages.is_empty() {
                true => None,
                false => place.outbox.channel().await?.guild_id,
            };
            for message in &mut messages {
                message.guild_id = guild;
                if place.hub.admits_message(message) {
                    self.receive(message, false).await?;
                }
                (after, self.fetched) = (message.id, Some(message.id));
            }
            if messages.len() < FETCHED_AT_ONCE {
                mark_seen(&place, after).await;
                return Ok(());
            }
        }
    }

    async fn receive(&self, message: &Message, is_acknowledged: bool) -> Result<()> {
        let (place, is_direct) = (self.place.clone(), message.guild_id.is_none());
        let _in_order = place.taking.lock().await;
        let is_addressed = is_direct || place.hub.is_mentioned_in(message);
        // The promise of an earlier run holds, though the place may have stopped listening since.
        let is_promised = is_acknowledged || message.reactions.iter().any(|reaction| reaction.me);
        if !(is_promised || is_addressed || place.record().listens()) {
            return Ok(());
        }
        if !is_under_cap(&place, message).await {
            mark_seen(&place, message.id).await;
            return Ok(());
        }
        let expected = place.update(|record| {
            record.is_direct |= is_direct;
            record.expect(message.id);
        });
        place.log(expected.await);
        let acknowledge = async {
            if !is_acknowledged {
                place.acknowledge(message.id).await;
            }
        };
        let ((), routed) = tokio::join!(acknowledge, route(&place, message, is_acknowledged));
        match routed {
            Ok(Some(Placement::Queued)) => place.outbox.react(message.id, Reaction::Queued).await,
            Ok(_) | Err(AgentError::Duplicate) => {}
            Err(_) if place.hub.stopping.is_cancelled() => return std::future::pending().await,
            Err(error) => place.outbox.tell(Post::warning(error)).await,
        }
        mark_seen(&place, message.id).await;
        Ok(())
    }
}

/// Counts the message. The count is saved with the message's own record.
async fn is_under_cap(place: &Place, message: &Message) -> bool {
    let before = place.record().from_bots_in_a_row;
    let count = if message.author.bot { before.saturating_add(1) } else { 0 };
    place.hub.records.edit(place.id, |record| record.from_bots_in_a_row = count);
    if count == MOST_FROM_BOTS_IN_A_ROW + 1 {
        let note = "Bots are ignored here until a person writes to me again.";
        place.outbox.tell(Post::aside(note)).await;
    }
    count <= MOST_FROM_BOTS_IN_A_ROW
}

/// Says what the last run left unfinished, and takes up the messages that it had not begun on.
async fn own_up(place: &Arc<Place>) {
    let note = match place.record() {
        _ if place.agent().is_some() || place.active_call().is_some() => return,
        Record { is_call: true, .. } => {
            "papercup was stopped in the middle of the call. Join the voice channel and /resume, \
             or write here to go on."
        }
        Record { is_answering: true, .. } => {
            "papercup was stopped while it was answering. Write again to go on."
        }
        _ => return,
    };
    place.owe().await;
    place.outbox.tell(Post::aside(note)).await;
    place.log(place.update(|record| record.is_call = false).await);
    if let Err(error) = place.wake().await {
        place.outbox.tell(Post::warning(error)).await;
    }
    place.repay().await;
}

async fn mark_seen(place: &Place, message: MessageId) {
    place.log(place.update(|record| record.seen = record.seen.max(Some(message))).await);
}

/// A mention in a channel that holds no session starts a thread.
async fn route(place: &Arc<Place>, message: &Message, is_fresh: bool) -> Result<Option<Placement>> {
    let me = place.hub.me;
    let text = message.content.replace(&format!("<@{me}>"), "").replace(&format!("<@!{me}>"), "");
    if place.record().listens() || !place.wants_threads().await? {
        return deliver(place, message, text.trim()).await;
    }
    let thread = place.hub.place(message.id.cast());
    let _first = thread.taking.lock().await;
    place.outbox.start_thread_from(message.id, &text).await?;
    if !is_fresh {
        // The last run may have made the thread, and acknowledged messages in it.
        thread.look_for_missed();
    }
    thread.is_new_thread.store(true, Ordering::Release);
    let delivered = deliver(&thread, message, text.trim()).await;
    thread.is_new_thread.store(false, Ordering::Release);
    delivered
}

/// `None` if the message held nothing for the agent.
async fn deliver(place: &Arc<Place>, message: &Message, text: &str) -> Result<Option<Placement>> {
    attachments::check_sizes(message)?;
    let agent = place.wake_or_start(message.id).await?;
    if text.is_empty() && message.attachments.is_empty() {
        return Ok(None);
    }
    let mut submission = Submission::from(attachments::prompt(place, &agent, message, text).await?);
    submission.key = Some(format!("discord:{}", message.id));
    submission.steer = true;
    place.submit(&agent, submission).await.map(Some)
}
