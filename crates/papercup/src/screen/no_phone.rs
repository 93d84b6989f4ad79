//! The phone of a build without the `voice` feature, on which there is never a call.

use std::sync::Arc;

use anyhow::{Result, bail};
use papercup_agent::{AgentError, Command, Placement, SpeakerAgent, Submission};

use super::{CallFlags, Outbox};
use crate::context::Context;

pub(super) struct Phone;

impl Phone {
    pub(super) fn new(_: &Context, _: Outbox, _: CallFlags) -> Result<Self> {
        Ok(Self)
    }

    pub(super) fn commands(&self) -> Vec<Arc<dyn Command>> {
        Vec::new()
    }

    pub(super) fn call(&self) -> Option<Call> {
        None
    }

    pub(super) async fn start(&self, _: &SpeakerAgent) -> Result<()> {
        bail!("this papercup was built without the `voice` feature")
    }

    pub(super) async fn stop(&self) {}
}

pub(super) enum Call {}

impl Call {
    pub(super) async fn send(&self, _: Submission) -> Result<Placement, AgentError> {
        match *self {}
    }

    pub(super) fn say(&self, _: &str) -> Result<(), AgentError> {
        match *self {}
    }

    pub(super) fn set_muted(&self, _: bool) {}

    pub(super) fn is_muted(&self) -> bool {
        match *self {}
    }

    pub(super) fn set_talking(&self, _: bool) {}

    pub(super) fn is_talking(&self) -> bool {
        match *self {}
    }

    pub(super) fn level(&self) -> f32 {
        match *self {}
    }
}
