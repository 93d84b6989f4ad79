//! Shows a conversation in a channel as it happens, by editing the newest message.

use std::{sync::Arc, time::Duration};

use papercup_agent::Streaming;
use papercup_backend::{StopReason, TurnEvent};
use tokio::{
    sync::{mpsc, oneshot},
    time::{Instant, sleep_until},
};

use crate::{
    MessageId,
    error::Result,
    outbox::Outbox,
    post::{Page, Post, SURELY_A_FILE},
};

const WAITING_PIECES: usize = 4096;
/// Long enough for a notification to hold more than the first word.
const FIRST_SHOWING: Duration = Duration::from_millis(300);
/// A little under Discord's pace, so that the last edit need not wait.
const BETWEEN_EDITS: Duration = Duration::from_millis(1300);
const STEPS_SHOWN: usize = 4;

enum Piece {
    Text(String),
    Step(String),
    /// What follows belongs in a new message.
    Break,
    Post(Post),
    Flush(oneshot::Sender<()>),
}

#[derive(Clone)]
pub(crate) struct Writer(mpsc::Sender<Piece>);

impl Writer {
    /// Also returns the task that does the writing.
    pub(crate) fn new(outbox: Arc<Outbox>) -> (Self, impl Future<Output = ()> + Send) {
        let (sender, pieces) = mpsc::channel(WAITING_PIECES);
        (Self(sender), write(outbox, pieces))
    }

    pub(crate) async fn show(&self, event: TurnEvent, streaming: Streaming) {
        let piece = match event {
            TurnEvent::Text(delta) => Piece::Text(delta),
            TurnEvent::Notice(notice) => Piece::Post(Post::aside(notice)),
            TurnEvent::End(Err(error)) => Piece::Post(Post::warning(error)),
            TurnEvent::End(Ok(StopReason::Joined)) => return,
            TurnEvent::End(Ok(reason)) => {
                reason.shortfall().map_or(Piece::Break, |why| Piece::Post(Post::aside(why)))
            }
            other => match streaming.describe(&other) {
                Some(step) => Piece::Step(step),
                None if matches!(other, TurnEvent::ToolStart(_)) => Piece::Break,
                None => return,
            },
        };
        self.0.send(piece).await.ok();
    }

    /// Posts after all that has been shown.
    pub(crate) async fn post(&self, post: Post) {
        self.0.send(Piece::Post(post)).await.ok();
    }

    /// The same, unless too much is waiting already.
    pub(crate) fn try_post(&self, post: Post) {
        self.0.try_send(Piece::Post(post)).ok();
    }

    /// Waits until all is in the channel.
    pub(crate) async fn flush(&self) {
        let (flushed, done) = oneshot::channel();
        self.0.send(Piece::Flush(flushed)).await.ok();
        done.await.ok();
    }
}

async fn write(outbox: Arc<Outbox>, mut pieces: mpsc::Receiver<Piece>) {
    let (mut stretch, mut due) = (Stretch::default(), None);
    loop {
        let piece = tokio::select! {
            // What has piled up comes first, so that an edit is never behind.
            biased;
            piece = pieces.recv() => piece,
            () = sleep_until(due.unwrap_or_else(Instant::now)), if due.is_some() => {
                outbox.log(stretch.show(&outbox, false).await);
                due = None;
                continue;
            }
        };
        let continues = match &piece {
            Some(Piece::Text(_)) => stretch.step_count == 0,
            Some(Piece::Step(_)) => stretch.text.is_empty(),
            _ => false,
        };
        if !continues {
            outbox.log(stretch.show(&outbox, true).await);
            (stretch, due) = (Stretch::default(), None);
        }
        match piece {
            None => return,
            Some(Piece::Text(delta)) => stretch.text += &delta,
            Some(Piece::Step(step)) => stretch.add_step(&step),
            Some(Piece::Post(post)) => outbox.tell(post).await,
            Some(Piece::Flush(flushed)) => _ = flushed.send(()),
            Some(Piece::Break) => {}
        }
        if due.is_none() && (stretch.step_count > 0 || !stretch.text.is_empty()) {
            let next_edit = stretch.shown_at.map(|at| at + BETWEEN_EDITS);
            due = Some(next_edit.unwrap_or_else(|| Instant::now() + FIRST_SHOWING));
        }
    }
}

/// Either a run of the reply's text or a run of tool use, and the messages that show it.
#[derive(Default)]
struct Stretch {
    text: String,
    last_steps: Vec<String>,
    step_count: usize,
    posted: Vec<(MessageId, Page)>,
    shown_at: Option<Instant>,
}

impl Stretch {
    fn add_step(&mut self, step: &str) {
        if self.last_steps.len() == STEPS_SHOWN {
            self.last_steps.remove(0);
        }
        self.last_steps.push(format!("-# `{}`", step.replace('\n', " ").replace('`', "'")));
        self.step_count += 1;
    }

    fn post(&self) -> Post {
        match (self.step_count, self.step_count - self.last_steps.len()) {
            (0, _) => self.text.as_str().into(),
            (_, 0) => self.last_steps.join("\n").into(),
            (_, earlier) => format!("-# {earlier} earlier\n{}", self.last_steps.join("\n")).into(),
        }
    }

    /// Brings the messages up to date. A file waits until the stretch is over.
    async fn show(&mut self, outbox: &Outbox, is_over: bool) -> Result<()> {
        self.shown_at = Some(Instant::now());
        if !is_over && self.text.len() > SURELY_A_FILE {
            return Ok(());
        }
        let pages = outbox.pages(self.post());
        let editable = pages.iter().take_while(|page| !page.has_file()).count();
        if !is_over && editable < pages.len() {
            return Ok(());
        }
        for (surplus, _) in self.posted.split_off(editable.min(self.posted.len())) {
            outbox.log(outbox.delete(surplus).await);
        }
        for (index, page) in pages.into_iter().enumerate() {
            match self.posted.get_mut(index) {
                Some((_, shown)) if *shown == page => {}
                Some((message, shown)) => {
                    // Somebody may have deleted it.
                    if outbox.edit(*message, &page).await.is_err() {
                        *message = outbox.create(&page).await?;
                    }
                    *shown = page;
                }
                None => {
                    let message = outbox.create(&page).await?;
                    self.posted.push((message, page));
                }
            }
        }
        Ok(())
    }
}
