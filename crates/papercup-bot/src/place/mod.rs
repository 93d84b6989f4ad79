//! A channel, thread or DM, and the session that it holds.

mod delivery;
mod intake;
mod replies;
mod seat;
mod session;

use std::{
    sync::{
        Arc, Mutex,
        atomic::{AtomicBool, AtomicUsize, Ordering},
    },
    time::Instant,
};

use papercup_agent::{Result, SpeakerAgent};
use tokio::sync::mpsc;

use self::replies::Owed;
pub(crate) use self::{
    intake::{Arrival, Job},
    seat::Seat,
};
use crate::{
    ChannelId, calls::ActiveCall, hub::Hub, lock, outbox::Outbox, records::Record, writer::Writer,
};

const WAITING_MESSAGES: usize = 64;
/// More than an agent lets wait.
const WAITING_REPLIES: usize = 256;

pub(crate) struct Place {
    pub(crate) hub: Arc<Hub>,
    pub(crate) id: ChannelId,
    pub(crate) outbox: Arc<Outbox>,
    pub(crate) writer: Writer,
    pub(crate) jobs: mpsc::Sender<Job>,
    pub(crate) call: Mutex<Option<ActiveCall>>,
    /// Set while the agent starts for the mention that made this thread.
    pub(crate) is_new_thread: AtomicBool,
    is_deleted: AtomicBool,
    replies: mpsc::Sender<Owed>,
    /// The replies that are not yet wholly in the channel.
    debts: AtomicUsize,
    /// The agent while it runs, and when it was last needed.
    running: Mutex<Option<(SpeakerAgent, Instant)>>,
    /// Held while the session here is opened, replaced or closed.
    changing: tokio::sync::Mutex<()>,
    /// Held while a message is on its way to the agent.
    taking: tokio::sync::Mutex<()>,
}

impl Place {
    pub(crate) fn new(hub: &Arc<Hub>, id: ChannelId) -> Arc<Self> {
        let outbox = Arc::new(Outbox::new(hub.rest.clone(), hub.redactor.clone(), id));
        let (writer, writing) = Writer::new(outbox.clone());
        let (jobs, waiting_jobs) = mpsc::channel(WAITING_MESSAGES);
        let (replies, waiting_replies) = mpsc::channel(WAITING_REPLIES);
        let place = Arc::new(Self {
            hub: hub.clone(),
            id,
            outbox,
            writer,
            jobs,
            call: Mutex::default(),
            is_new_thread: AtomicBool::new(false),
            is_deleted: AtomicBool::new(false),
            replies,
            debts: AtomicUsize::new(0),
            running: Mutex::default(),
            changing: Default::default(),
            taking: Default::default(),
        });
        hub.spawn(writing);
        hub.spawn(place.clone().serve(waiting_jobs, waiting_replies));
        place
    }

    async fn serve(self: Arc<Self>, jobs: mpsc::Receiver<Job>, replies: mpsc::Receiver<Owed>) {
        let until_retired = async {
            intake::run(&self, jobs).await;
            self.flush().await;
        };
        tokio::select! {
            () = until_retired => {}
            () = replies::run(&self, replies) => {}
        }
    }

    /// Leaves the hub unless something is going on here. Its record stays, so the place that is made
    /// when the channel is next needed goes on where this one stopped.
    fn retire(self: &Arc<Self>) -> bool {
        let mut places = lock(&self.hub.places);
        // The hub's and `serve`'s. Any other comes from the hub, under this lock.
        let is_unused = Arc::strong_count(self) == 2
            && self.jobs.capacity() == WAITING_MESSAGES
            && lock(&self.running).is_none()
            && self.outbox.is_quiet();
        is_unused && places.remove(&self.id).is_some()
    }

    /// Whether the channel has been deleted.
    pub(crate) fn is_deleted(&self) -> bool {
        self.is_deleted.load(Ordering::Acquire)
    }

    /// Whether it has an agent. Unlike [`agent`](Self::agent), this does not count as a use.
    pub(crate) fn is_running(&self) -> bool {
        lock(&self.running).is_some()
    }

    pub(crate) fn record(&self) -> Record {
        self.hub.records.get(self.id)
    }

    pub(crate) async fn update(&self, edit: impl FnOnce(&mut Record)) -> Result<()> {
        Ok(self.hub.records.update(self.id, edit).await?)
    }

    pub(crate) fn active_call(&self) -> Option<ActiveCall> {
        lock(&self.call).clone()
    }

    pub(crate) fn log<T>(&self, outcome: Result<T>) {
        self.outbox.log(outcome);
    }
}
