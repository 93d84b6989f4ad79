//! The protocol library's connection, on an agent's pipes.

use std::pin::pin;

use agent_client_protocol::{
    Agent, Channel, Client, Error, Handled, JsonRpcRequest, TransportFrame,
    is_incoming_transport_closed, on_receive_dispatch, on_receive_notification, on_receive_request,
    v1::{
        ConnectionTo, Dispatch, Responder,
        schema::{RequestPermissionRequest, RequestPermissionResponse, SessionNotification},
    },
};
use futures_util::{StreamExt, future::BoxFuture};
use papercup_backend::{BackendError, Result};
use serde_json::json;
use tokio::{
    sync::{
        broadcast::{self, error::RecvError},
        mpsc, oneshot,
    },
    task::coop::unconstrained,
};

use crate::Pipes;

/// What the agent answered to a request.
pub(super) type Answer<T> = Result<T, Error>;

/// Finds a failure in a line that is no part of the protocol.
pub(super) type ReadLog = fn(&str) -> Option<BackendError>;

/// What arrives while a request is open.
pub(super) enum Incoming<T> {
    Message(Message),
    /// The agent has logged a failure, and may yet get over it.
    Setback(BackendError),
    Answer(Answer<T>),
}

/// What the agent sends of its own accord.
pub(super) enum Message {
    Update(Box<SessionNotification>),
    Permission(Box<Question>),
}

pub(super) struct Question {
    pub(super) request: RequestPermissionRequest,
    pub(super) responder: Responder<RequestPermissionResponse>,
}

/// A connection that advances only while it is read. The library's own queues have no bound, so it
/// is fed a line at a time, and an agent that floods its output is held up by the pipe.
pub(super) struct Link {
    pub(super) agent: ConnectionTo<Agent>,
    inbox: mpsc::Receiver<Message>,
    transport: Transport,
    read_log: ReadLog,
}

impl Link {
    pub(super) async fn open(pipes: Pipes, read_log: ReadLog) -> Result<Self> {
        let (wire, library_end) = Channel::duplex();
        let (updates, inbox) = mpsc::channel(16);
        let permissions = updates.clone();
        let (connected, connection) = oneshot::channel();
        let driver = Client
            .v1()
            .on_receive_notification(
                async move |update: SessionNotification, _| {
                    updates.send(Message::Update(update.into())).await.ok();
                    Ok(())
                },
                on_receive_notification!(),
            )
            .on_receive_request(
                async move |request: RequestPermissionRequest, responder, _| {
                    permissions
                        .send(Message::Permission(Question { request, responder }.into()))
                        .await
                        .ok();
                    Ok(())
                },
                on_receive_request!(),
            )
            // The library would hold back a request that names a session, for a later handler.
            .on_receive_dispatch(
                async |message: Dispatch, _| match message {
                    Dispatch::Request(_, responder) => {
                        responder.respond_with_error(Error::method_not_found())?;
                        Ok(Handled::Yes)
                    }
                    Dispatch::Notification(_) => Ok(Handled::Yes),
                    message => Ok(Handled::No { message, retry: false }),
                },
                on_receive_dispatch!(),
            )
            .connect_with(library_end, async |agent| {
                connected.send(agent).ok();
                std::future::pending().await
            });
        let (stderr, driver) = (pipes.stderr_lines(), Box::pin(driver));
        let mut transport = Transport { pipes, stderr, wire, driver, end: None };
        let agent = tokio::select! {
            Ok(agent) = connection => agent,
            stopped = &mut transport.driver => return Err(broken(stopped)),
        };
        Ok(Self { agent, inbox, transport, read_log })
    }

    /// Sends a request outside a turn. What comes meanwhile, such as a loaded conversation being
    /// replayed, is dropped.
    pub(super) async fn call<R>(&mut self, request: R) -> Result<Answer<R::Response>>
    where
        R: JsonRpcRequest,
    {
        let mut answer = pin!(self.agent.send_request(request).block_task());
        loop {
            if let Incoming::Answer(answer) = self.next(&mut answer).await? {
                return Ok(answer);
            }
        }
    }

    /// The next message, or `answer` after all that came before it. Cancel safe.
    pub(super) async fn next<T>(
        &mut self,
        answer: &mut (impl Future<Output = Answer<T>> + Unpin),
    ) -> Result<Incoming<T>> {
        loop {
            tokio::select! {
                biased;
                // A pause for fairness would let the answer overtake the last messages.
                Some(message) = unconstrained(self.inbox.recv()) => {
                    return Ok(Incoming::Message(message));
                }
                answer = &mut *answer => return match (answer, &self.transport.end) {
                    (Err(error), Some(end)) if is_incoming_transport_closed(&error) => {
                        Err(end.clone())
                    }
                    (answer, _) => Ok(Incoming::Answer(answer)),
                },
                line = self.transport.move_one_message() => {
                    match line?.as_deref().and_then(self.read_log) {
                        Some(failure) if is_retried(&failure) => return Ok(Incoming::Setback(failure)),
                        Some(hopeless) => return Err(hopeless),
                        None => {}
                    }
                }
            }
        }
    }
}

/// Whether an agent that has logged this may still finish its turn.
fn is_retried(failure: &BackendError) -> bool {
    failure.is_temporary() || matches!(failure, BackendError::Failed(_))
}

struct Transport {
    pipes: Pipes,
    stderr: broadcast::Receiver<String>,
    wire: Channel,
    driver: BoxFuture<'static, Answer<()>>,
    /// Why the agent's output ended.
    end: Option<BackendError>,
}

impl Transport {
    /// Gives any line that is not a message.
    async fn move_one_message(&mut self) -> Result<Option<String>> {
        let line = tokio::select! {
            biased;
            stopped = &mut self.driver => return Err(broken(stopped)),
            Some(frame) = self.wire.rx.next() => {
                if let TransportFrame::Single(message) = frame {
                    self.pipes.send(&json!(message));
                }
                return Ok(None);
            }
            line = self.pipes.next_line(), if self.end.is_none() => line?,
            line = next_line(&mut self.stderr) => return Ok(Some(line)),
        };
        let Some(line) = line else {
            // The library fails the open requests once it has dealt with what came before.
            self.wire.tx.close_channel();
            self.end = Some(BackendError::Disconnected("the agent's output ended".into()));
            return Ok(None);
        };
        let Ok(message) = serde_json::from_str(&line) else { return Ok(Some(line)) };
        self.wire.tx.unbounded_send(TransportFrame::Single(message)).ok();
        Ok(None)
    }
}

async fn next_line(lines: &mut broadcast::Receiver<String>) -> String {
    loop {
        match lines.recv().await {
            Ok(line) => return line,
            Err(RecvError::Lagged(_)) => {}
            Err(RecvError::Closed) => std::future::pending().await,
        }
    }
}

fn broken(stopped: Answer<()>) -> BackendError {
    let cause = stopped.err().map_or_else(|| "it was closed".into(), |error| error.message);
    BackendError::Disconnected(format!("the connection to the agent broke: {cause}"))
}
