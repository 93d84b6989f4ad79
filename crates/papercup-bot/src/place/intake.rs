//! Takes a place's messages to its agent: each once, and in order.

use std::{panic::AssertUnwindSafe, sync::Arc, time::Duration};

use futures_util::FutureExt;
use papercup_agent::{AgentError, Placement, Result};
use tokio::sync::{mpsc, oneshot};
use twilight_model::channel::Message;

use super::{Place, delivery::route};
use crate::{
    MessageId, amend, error::BotError, key::MessageKey, outbox::Reaction, post::Post,
    records::Record, snowflake,
};

const FETCHED_AT_ONCE: usize = 100;
/// An update that long after its edit is about something else, such as a pin.
const SECONDS_TO_REPORT_EDIT: u64 = 10 * 60;
/// Two bots that answer each other would never stop.
const MOST_FROM_BOTS_IN_A_ROW: u32 = 5;
/// How often a place without messages looks whether it is still needed.
const BETWEEN_LOOKS: Duration = Duration::from_secs(15);

/// Each message in one has passed [`admits_message`](crate::hub::Hub::admits_message).
pub(crate) enum Job {
    Message(Box<Message>, Arrival),
    Edit(Box<Message>),
    /// The gateway may have missed messages: those after this one, or else after the record's.
    CatchUp(Option<MessageId>),
    /// Only for the tidying that follows every job.
    Tidy,
}

pub(crate) enum Arrival {
    /// It is for the bot. This gives the outcome of [`Place::acknowledge`].
    Acknowledging(oneshot::Receiver<bool>),
    /// It was fetched, or it is not yet known to be for the bot.
    Unacknowledged,
    /// An edit at this moment added the mention.
    Edited(MessageId),
}

impl Place {
    /// The reaction is a promise, so it is made only once a crash or a power cut could not lose
    /// the message. False if the user got a warning instead.
    pub(crate) async fn acknowledge(&self, message: MessageId) -> bool {
        let hub = &self.hub;
        hub.missed.note_seen(message);
        let recorded = async {
            hub.records.save(self.id).await?;
            hub.missed.save().await?;
            hub.board.store().sync().await
        };
        if let Err(error) = recorded.await {
            let risk = "I could not record your message, so it may be lost if papercup stops";
            self.outbox.tell(Post::warning(format!("{risk}: {error}"))).await;
            return false;
        }
        self.outbox.react(message, Reaction::Received).await;
        true
    }

    pub(crate) fn look_for_missed(&self, since: Option<MessageId>) {
        if self.jobs.try_send(Job::CatchUp(since)).is_err() {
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
    /// The first message that came through the gateway.
    first_live: Option<MessageId>,
}

/// Ends only when the place has retired.
pub(super) async fn run(place: &Arc<Place>, mut jobs: mpsc::Receiver<Job>) {
    let mut intake = Intake { place, fetched: None, first_live: None };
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
            let outcome = AssertUnwindSafe(Box::pin(intake.take(job))).catch_unwind().await;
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
            Job::CatchUp(since) => self.catch_up(since).await,
            Job::Tidy => Ok(()),
            Job::Message(message, _) if Some(message.id) <= self.fetched => Ok(()),
            Job::Message(message, arrival) => {
                self.first_live.get_or_insert(message.id);
                self.receive(*message, arrival).await;
                Ok(())
            }
            Job::Edit(message) => self.follow_edit(*message).await,
        }
    }

    async fn catch_up(&mut self, since: Option<MessageId>) -> Result<()> {
        let (place, hub) = (self.place, &self.place.hub);
        // A new thread has its session once the mention that made it has been dealt with.
        drop(place.taking.lock().await);
        if let Some(session) = place.record().session.filter(|_| place.is_running()) {
            place.log(amend::recheck(place, session, false).await);
        }
        own_up(place).await;
        let Some(mut after) = since.or(place.record().seen) else { return Ok(()) };
        // A new DM is found only once the gateway is back, which may have brought some of it.
        let end = self.first_live.filter(|first| since.is_some_and(|since| since < *first));
        loop {
            let messages = match hub.rest.messages_after(place.id, after, FETCHED_AT_ONCE).await {
                Err(error) if error.is_gone() => {
                    place.clone().forget().await;
                    return Ok(());
                }
                // The gateway also lists the channels that the bot may not see.
                Err(BotError::Forbidden { .. }) if since.is_some() => return Ok(()),
                fetched => fetched.map_err(|error| {
                    AgentError::refused(format!("cannot look for missed messages: {error}"))
                })?,
            };
            // Fetched messages do not name their server, which may no longer be the allowed one.
            let guild = match messages.is_empty() {
                true => None,
                false => hub.rest.channel(place.id).await?.guild_id,
            };
            let is_last_page = messages.len() < FETCHED_AT_ONCE;
            for mut message in messages {
                if end.is_some_and(|end| end <= message.id) {
                    return Ok(());
                }
                (message.guild_id, after) = (guild, message.id);
                if hub.admits_message(&message) {
                    self.receive(message, Arrival::Unacknowledged).await;
                }
                self.fetched = self.fetched.max(Some(after));
            }
            if is_last_page {
                mark_seen(place, after).await;
                return Ok(());
            }
        }
    }

    /// An edit counts for a message that has no answer yet, and where it adds the mention.
    async fn follow_edit(&self, message: Message) -> Result<()> {
        let hub = &self.place.hub;
        let message = hub.changes.newer(&message).unwrap_or(message);
        if self.place.has_lost(message.id) || !hub.changes.mark_applied(&message) {
            return Ok(());
        }
        let (key, store) = (MessageKey::of(&message), hub.board.store());
        let unanswered = MessageKey::unanswered(store).await?;
        if let Some((session, _)) = unanswered.into_iter().find(|(_, stored)| *stored == key) {
            return amend::apply_edit(hub, session, &message).await;
        }
        if let Some(moment) = message.edited_timestamp.map(snowflake::at)
            && snowflake::seconds_between(moment, snowflake::now()) < SECONDS_TO_REPORT_EDIT
            && !key.is_stored(store).await?
            && hub.is_mentioned_in(&message).await?
        {
            self.receive(message, Arrival::Edited(moment)).await;
        }
        Ok(())
    }

    async fn receive(&self, message: Message, arrival: Arrival) {
        let place = self.place;
        let _in_order = place.taking.lock().await;
        let message = &place.hub.changes.newer(&message).unwrap_or(message);
        if matches!(arrival, Arrival::Unacknowledged) && !is_for_bot(place, message).await {
            return;
        }
        let moment = if let Arrival::Edited(moment) = arrival { moment } else { message.id };
        if place.has_lost(message.id) || !is_under_cap(place, message).await {
            return mark_seen(place, moment).await;
        }
        let expected = place.update(|record| {
            record.is_direct |= message.guild_id.is_none();
            record.expect(moment);
        });
        place.log(expected.await);
        place.outbox.set_recipient(message.author.id);

        let is_fresh = matches!(arrival, Arrival::Acknowledging(_));
        let routing = Box::pin(route(place, message, moment, is_fresh));
        let (routed, is_acknowledged) = match arrival {
            Arrival::Acknowledging(outcome) => {
                let routed = routing.await;
                // Only ⏳ has to wait for it.
                let is_queued = matches!(routed, Ok(Some(Placement::Queued)));
                (routed, is_queued && outcome.await == Ok(true))
            }
            Arrival::Unacknowledged => tokio::join!(routing, place.acknowledge(message.id)),
            // A catch-up does not look that far back, so the message is safe only in the store.
            Arrival::Edited(_) => {
                let routed = routing.await;
                let is_stored = matches!(routed, Ok(Some(_)));
                (routed, is_stored && place.acknowledge(message.id).await)
            }
        };
        match routed {
            Ok(Some(Placement::Queued)) if is_acknowledged => {
                place.outbox.react(message.id, Reaction::Queued).await;
            }
            Ok(_) | Err(AgentError::Duplicate) => {}
            Err(_) if place.hub.stopping.is_cancelled() => return std::future::pending().await,
            Err(error) => place.outbox.tell(Post::warning(error)).await,
        }
        mark_seen(place, moment).await;
    }
}

async fn is_for_bot(place: &Place, message: &Message) -> bool {
    let record = place.record();
    // The promise of an earlier run holds, though the place may have stopped listening since.
    let is_promised = message.reactions.iter().any(|reaction| reaction.me);
    if is_promised || (record.listens() && record.seen < Some(message.id)) {
        return true;
    }
    let is_addressed = place.hub.is_addressed(message).await;
    place.outbox.log(is_addressed.as_ref());
    is_addressed.unwrap_or(false)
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
