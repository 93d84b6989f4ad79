use std::fmt;

use bytes::BytesMut;
use papercup_backend::{BackendError, Result, TurnContext};
use serde_json::Value;
use tokio::{
    io::{AsyncReadExt, AsyncWriteExt},
    process::{ChildStdin, ChildStdout},
    sync::{broadcast, oneshot},
};

use super::{Exit, process::ExitWatch};

/// The longest line that an agent may print. Lines can hold whole files and pictures.
pub const MAX_LINE_BYTES: usize = 32 << 20;
/// Above the largest prompt with its pictures. An agent that asks and never reads gets this far.
const MAX_UNSENT_BYTES: usize = 128 << 20;
const READ_BYTES: usize = 16 << 10;

/// A process's standard input and output.
///
/// Sending only queues. The queue is written while you read, so that a long prompt cannot deadlock
/// with an agent that is itself writing. All reading is cancel safe.
pub struct Pipes {
    stdin: Option<ChildStdin>,
    unsent: BytesMut,
    closing: bool,
    stdout: ChildStdout,
    unread: BytesMut,
    /// How much of `unread` is known to hold no newline.
    searched: usize,
    stderr: broadcast::Receiver<String>,
    exit: ExitWatch,
    hand_back: Option<oneshot::Sender<Option<ChildStdin>>>,
}

impl Pipes {
    pub(super) fn new(
        stdin: ChildStdin,
        stdout: ChildStdout,
        stderr: broadcast::Receiver<String>,
        exit: ExitWatch,
        hand_back: oneshot::Sender<Option<ChildStdin>>,
    ) -> Self {
        Self {
            stdin: Some(stdin),
            unsent: BytesMut::new(),
            closing: false,
            stdout,
            unread: BytesMut::new(),
            searched: 0,
            stderr,
            exit,
            hand_back: Some(hand_back),
        }
    }

    /// Queues one line of JSON.
    pub fn send(&mut self, message: &Value) {
        self.send_text(&message.to_string());
        self.send_text("\n");
    }

    /// Queues text as it is.
    pub fn send_text(&mut self, text: &str) {
        self.unsent.extend_from_slice(text.as_bytes());
    }

    /// Ends the process's input once the queue has been written.
    pub fn close_input(&mut self) {
        self.closing = true;
    }

    /// The next line that is a JSON object. Other lines are skipped.
    ///
    /// # Errors
    /// [`BackendError::Disconnected`] at the end of the output; or a line is too long.
    pub async fn next_json(&mut self) -> Result<Value> {
        while let Some(line) = self.next_line().await? {
            match serde_json::from_str(&line) {
                Ok(message @ Value::Object(_)) => return Ok(message),
                _ => tracing::debug!(bytes = line.len(), "skipped a line that is not JSON"),
            }
        }
        Err(BackendError::Disconnected("the agent's output ended".into()))
    }

    /// Like [`next_json`](Self::next_json), but once `turn` is cancelled, takes the message out of
    /// `interrupt`, sends it, and reads on.
    ///
    /// # Errors
    /// As for `next_json`.
    pub async fn next_json_or_interrupt(
        &mut self,
        turn: &TurnContext,
        interrupt: &mut Option<Value>,
    ) -> Result<Value> {
        if let Some(message) = interrupt {
            tokio::select! {
                biased;
                () = turn.cancelled() => self.send(message),
                next = self.next_json() => return next,
            }
            *interrupt = None;
        }
        self.next_json().await
    }

    /// The next line, without its ending; `None` at the end of the output.
    ///
    /// # Errors
    /// If it is longer than [`MAX_LINE_BYTES`].
    pub async fn next_line(&mut self) -> Result<Option<String>> {
        // Or a flood of lines would keep other tasks from running.
        tokio::task::coop::consume_budget().await;
        loop {
            if let Some(at) = self.unread[self.searched..].iter().position(|byte| *byte == b'\n') {
                let mut line = self.take(self.searched + at + 1);
                line.truncate(line.trim_end_matches(['\r', '\n']).len());
                return Ok(Some(line));
            }
            self.searched = self.unread.len();
            if self.searched > MAX_LINE_BYTES {
                return Err(BackendError::Failed(format!(
                    "the agent printed a line of more than {} MiB",
                    MAX_LINE_BYTES >> 20
                )));
            }
            if !self.read_more().await? {
                return Ok(self.take_rest());
            }
        }
    }

    /// Whatever text has arrived, in whole characters; `None` at the end of the output.
    ///
    /// # Errors
    /// If the pipe cannot be read.
    pub async fn next_text(&mut self) -> Result<Option<String>> {
        loop {
            let partial = self.unread.utf8_chunks().last().map_or(0, |last| last.invalid().len());
            if self.unread.len() > partial {
                return Ok(Some(self.take(self.unread.len() - partial)));
            }
            if !self.read_more().await? {
                return Ok(self.take_rest());
            }
        }
    }

    /// The lines of standard error from now on. Long ones are split, and a slow reader misses some.
    pub fn stderr_lines(&self) -> broadcast::Receiver<String> {
        self.stderr.resubscribe()
    }

    /// Ends the input, discards any further output and waits for the process to exit.
    pub async fn finish(&mut self) -> Exit {
        self.close_input();
        while let Ok(Some(_)) = self.next_text().await {}
        self.stdin = None;
        self.exit.wait().await
    }

    fn take(&mut self, bytes: usize) -> String {
        self.searched = 0;
        String::from_utf8_lossy(&self.unread.split_to(bytes)).into_owned()
    }

    fn take_rest(&mut self) -> Option<String> {
        (!self.unread.is_empty()).then(|| self.take(self.unread.len()))
    }

    /// Returns false at the end of the output.
    async fn read_more(&mut self) -> Result<bool> {
        if self.unsent.len() > MAX_UNSENT_BYTES {
            return Err(BackendError::Failed(format!(
                "more than {} MiB are waiting for the agent to read them",
                MAX_UNSENT_BYTES >> 20
            )));
        }
        self.unread.reserve(READ_BYTES);
        let write = async {
            if let Some(stdin) = &mut self.stdin
                && (stdin.write_all_buf(&mut self.unsent).await.is_err() || self.closing)
            {
                // If it has stopped listening, its output or its exit will say why.
                self.stdin = None;
            }
            self.unsent.clear();
            std::future::pending().await
        };
        let read = tokio::select! {
            biased;
            never = write => never,
            read = self.stdout.read_buf(&mut self.unread) => read,
        };
        read.map(|bytes| bytes > 0).map_err(|error| BackendError::Failed(error.to_string()))
    }
}

/// Leaves it to the process's supervisor to close the input.
impl Drop for Pipes {
    fn drop(&mut self) {
        if let Some(supervisor) = self.hand_back.take() {
            supervisor.send(self.stdin.take()).ok();
        }
    }
}

impl fmt::Debug for Pipes {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Pipes").finish_non_exhaustive()
    }
}
