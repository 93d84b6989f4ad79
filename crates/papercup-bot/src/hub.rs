//! What all parts of a running bot share.

use std::{
    collections::HashMap,
    sync::{Arc, Mutex},
    time::Duration,
};

use papercup_agent::{Redactor, Switchboard};
use tokio_util::sync::CancellationToken;
use twilight_gateway::MessageSender;

use crate::{
    ChannelId, UserId, access::Access, calls::Phone, changes::Changes, consent::Consents, lock,
    missed::Missed, news::Followers, place::Place, records::Records, rest::Rest,
};

pub(crate) struct Hub {
    pub(crate) board: Switchboard,
    /// Knows the token too.
    pub(crate) redactor: Redactor,
    pub(crate) rest: Rest,
    pub(crate) downloads: reqwest::Client,
    #[cfg_attr(not(feature = "voice"), expect(dead_code, reason = "only calls send to it"))]
    pub(crate) gateway: MessageSender,
    /// The bot's own id.
    pub(crate) me: UserId,
    pub(crate) access: Access,
    pub(crate) idle_time: Duration,
    pub(crate) phone: Phone,
    pub(crate) records: Records,
    pub(crate) followers: Followers,
    pub(crate) consents: Consents,
    pub(crate) changes: Changes,
    pub(crate) missed: Missed,
    pub(crate) places: Mutex<HashMap<ChannelId, Arc<Place>>>,
    /// No new work is taken.
    pub(crate) stopping: CancellationToken,
    /// Every task ends.
    pub(crate) stopped: CancellationToken,
}

impl Hub {
    pub(crate) fn place(self: &Arc<Self>, channel: ChannelId) -> Arc<Place> {
        let mut places = lock(&self.places);
        let place = places.entry(channel).or_insert_with(|| Place::new(self, channel));
        // Before the caller can give it anything newer to do.
        if let Some(since) = self.missed.take_search(channel) {
            place.look_for_missed(since);
        }
        place.clone()
    }

    pub(crate) fn spawn(&self, task: impl Future<Output = ()> + Send + 'static) {
        tokio::spawn(self.stopped.clone().run_until_cancelled_owned(Box::pin(task)));
    }
}
