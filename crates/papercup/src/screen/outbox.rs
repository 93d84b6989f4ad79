//! How the rest of the program reaches the screen.

use std::fmt::Display;

use papercup_agent::{Bulletin, Output, Streaming};
use papercup_backend::TurnEvent;
use tokio::sync::{mpsc, oneshot, watch};

use super::ui::{Asker, Kind, Picker, Update};
use crate::turn_view;

const WAITING_UPDATES: usize = 1024;

/// What is sent after the screen has closed is dropped.
#[derive(Clone)]
pub(super) struct Outbox(mpsc::Sender<Update>);

impl Outbox {
    pub(super) fn new() -> (Self, mpsc::Receiver<Update>) {
        let (sender, updates) = mpsc::channel(WAITING_UPDATES);
        (Self(sender), updates)
    }

    pub(super) async fn send(&self, update: Update) {
        self.0.send(update).await.ok();
    }

    /// For senders that the screen may itself be waiting for.
    pub(super) fn offer(&self, update: Update) {
        self.0.try_send(update).ok();
    }

    pub(super) async fn line(&self, kind: Kind, text: impl Display + Send) {
        let text = text.to_string();
        self.send(Update::Line(kind, text)).await;
    }

    pub(super) async fn output(&self, output: &Output) {
        self.line(Kind::Output, &output.text).await;
        self.line(Kind::Diff, output.diff.as_deref().unwrap_or_default()).await;
        self.line(Kind::Output, turn_view::hints(&output.follow_ups)).await;
    }

    pub(super) async fn confirm(&self, question: &str) -> bool {
        let (answer, answered) = oneshot::channel();
        let (text, diff, asker) = (question.into(), String::new(), Asker::Consent(answer));
        self.send(Update::Ask { text, diff, asker }).await;
        answered.await.unwrap_or(false)
    }

    /// The index of the item that the user chooses, if any. `selected` follows their cursor.
    pub(super) async fn pick(
        &self,
        title: &str,
        items: Vec<String>,
        selected: watch::Sender<usize>,
    ) -> Option<usize> {
        let (chosen, choice) = oneshot::channel();
        self.send(Update::Pick(Picker { title: title.into(), items, selected, chosen })).await;
        choice.await.ok()
    }
}

pub(super) fn of_bulletin(bulletin: &Bulletin) -> Update {
    let hints = turn_view::hints(&bulletin.follow_ups);
    Update::Line(Kind::Output, turn_view::stacked([&bulletin.text, &hints]))
}

pub(super) fn of_turn(event: TurnEvent, streaming: Streaming) -> Option<Update> {
    Some(match event {
        TurnEvent::Text(delta) => Update::Delta(delta),
        TurnEvent::Notice(notice) => Update::Line(Kind::Note, notice.to_string()),
        TurnEvent::End(Err(error)) => Update::Line(Kind::Problem, error.to_string()),
        TurnEvent::End(Ok(reason)) => reason
            .shortfall()
            .map_or(Update::ReplyEnded, |shortfall| Update::Line(Kind::Note, shortfall.into())),
        other => Update::Line(Kind::Tool, streaming.describe(&other)?),
    })
}
