//! One turn of an open session.

use std::{collections::VecDeque, pin::pin, time::Duration};

use agent_client_protocol::{
    Error,
    v1::schema::{
        self, CancelNotification, ContentBlock, ImageContent, MessageId, PermissionOptionKind,
        PromptRequest, PromptResponse, RequestPermissionOutcome, RequestPermissionResponse,
        SelectedPermissionOutcome, SessionUpdate,
    },
};
use base64::{Engine, prelude::BASE64_STANDARD};
use papercup_backend::{
    BackendError, NativeId, Notice, Prompt, Result, SessionOptions, StopReason, TurnContext,
    TurnEvent,
};
use tokio::time::{Instant, sleep_until};

use super::{
    Conversation, Dialect,
    calls::{Calls, text_of},
    describe, failure,
    link::{Incoming, Message, Question},
    permission,
};
use crate::{Session, grants::Grants, silent_retry::SilentRetry};

/// Agents trim a prompt before they look for a command at its start, but leave this character.
const WORD_JOINER: char = '\u{2060}';
/// How long a request for permission waits for an update that it has overtaken.
const INPUT_WAIT: Duration = Duration::from_secs(2);
/// Past this many, the oldest request waits no longer.
const MOST_HELD: usize = 64;

pub(super) async fn run<D: Dialect>(
    conversation: &mut Conversation,
    grants: &mut Grants,
    session: &mut Session,
    prompt: &Prompt,
    turn: &TurnContext,
) -> Result<StopReason> {
    let ledger = conversation.ledger.clone();
    let exchange = exchange::<D>(conversation, grants, session, prompt, turn);
    let (response, is_counted) = match ledger {
        Some(ledger) => ledger.report_during(turn, exchange).await,
        None => (exchange.await, false),
    };
    let model = conversation.model();
    let usage = conversation.cost.end_turn(response.as_ref().ok(), model);
    // The ledger is empty if this version of the agent keeps it in another form.
    if let Some(usage) = usage.filter(|_| !is_counted) {
        turn.emit(TurnEvent::Usage(usage)).await;
    }
    let reason = match response?.stop_reason {
        schema::StopReason::Cancelled => return Ok(StopReason::Cancelled),
        schema::StopReason::MaxTokens | schema::StopReason::MaxTurnRequests => {
            StopReason::Truncated
        }
        schema::StopReason::Refusal => StopReason::Refused,
        _ => StopReason::Finished,
    };
    conversation.preamble = None;
    session.set_id(NativeId::new(conversation.id.to_string()), turn).await;
    Ok(reason)
}

/// Sends the prompt, and relays what the agent does until it answers.
async fn exchange<D: Dialect>(
    conversation: &mut Conversation,
    grants: &mut Grants,
    session: &mut Session,
    prompt: &Prompt,
    turn: &TurnContext,
) -> Result<PromptResponse> {
    let id = conversation.id.clone();
    let request = PromptRequest::new(id.clone(), content(conversation, session, prompt));
    let mut answer = pin!(conversation.link.agent.send_request(request).block_task());
    let mut reply = Reply::default();
    let mut interrupted = false;
    // Requests for permission, in order, and when the first stops waiting.
    let (mut held, mut deadline) = (VecDeque::<Box<Question>>::new(), Instant::now());
    loop {
        let can_wait = !interrupted && Instant::now() < deadline && held.len() <= MOST_HELD;
        if let Some(question) =
            held.pop_front_if(|it| !can_wait || !reply.calls.is_early(&it.request.tool_call))
        {
            reply.decide::<D>(*question, grants, &session.options, turn).await;
            // Nothing was read while the user was being asked.
            deadline = Instant::now() + INPUT_WAIT;
            continue;
        }
        let incoming = tokio::select! {
            biased;
            () = turn.cancelled(), if !interrupted => {
                conversation.link.agent.send_notification(CancelNotification::new(id.clone())).ok();
                interrupted = true;
                continue;
            }
            incoming = conversation.link.next(&mut answer) => incoming?,
            () = sleep_until(deadline), if !held.is_empty() => continue,
            failure = reply.retry.overdue() => return Err(failure),
        };
        match incoming {
            Incoming::Answer(answer) => {
                let mut response = match answer {
                    Ok(response) => response,
                    Err(error) => return Err(explain(conversation, &error).await),
                };
                if interrupted {
                    response.stop_reason = schema::StopReason::Cancelled;
                }
                return Ok(response);
            }
            Incoming::Setback(failure) => reply.sit_out_retry(failure, turn).await?,
            Incoming::Message(Message::Update(update)) if update.session_id == id => {
                if has_reached_the_model(&update.update) {
                    session.set_id(NativeId::new(id.to_string()), turn).await;
                }
                if conversation.ledger.is_none()
                    && matches!(update.update, SessionUpdate::ToolCall(_))
                    && let Some(usage) = conversation.cost.take()
                {
                    turn.emit(TurnEvent::Usage(usage)).await;
                }
                match update.update {
                    SessionUpdate::UsageUpdate(usage) => conversation.cost.update(usage),
                    update => reply.observe::<D>(update, turn).await?,
                }
            }
            Incoming::Message(Message::Update(_)) => {}
            Incoming::Message(Message::Permission(question)) => {
                if held.is_empty() {
                    deadline = Instant::now() + INPUT_WAIT;
                }
                held.push_back(question);
            }
        }
    }
}

/// OpenCode passes on a service's words alone, and keeps the status in its records.
async fn explain(conversation: &mut Conversation, error: &Error) -> BackendError {
    let status = match &conversation.ledger {
        Some(ledger) => ledger.failure_status(describe(error)).await,
        None => None,
    };
    match status {
        Some(_) => conversation.program.error(status, &describe(error)),
        None => failure(&conversation.program, error),
    }
}

fn content(
    conversation: &Conversation,
    session: &mut Session,
    prompt: &Prompt,
) -> Vec<ContentBlock> {
    let mut prompt = prompt.clone();
    prompt.notes.splice(..0, conversation.preamble.clone());
    let mut text = prompt.full_text().into_owned();
    if text.trim_start_matches(is_blank).starts_with(['/', '$', '!']) {
        text.insert(0, WORD_JOINER);
    }
    if !conversation.takes_images && !std::mem::take(&mut prompt.images).is_empty() {
        session.notify("this agent does not take images, and went on without");
    }
    let images = prompt.images.iter().map(|image| {
        let data = BASE64_STANDARD.encode(&image.bytes);
        ContentBlock::Image(ImageContent::new(data, &image.media_type))
    });
    (!text.is_empty()).then(|| text.into()).into_iter().chain(images).collect()
}

/// JavaScript also trims a byte order mark.
fn is_blank(character: char) -> bool {
    character.is_whitespace() || character == '\u{feff}'
}

/// Only then has the agent something to resume.
fn has_reached_the_model(update: &SessionUpdate) -> bool {
    matches!(update, SessionUpdate::AgentMessageChunk(_) | SessionUpdate::ToolCall(_))
}

#[derive(Default)]
struct Reply {
    calls: Calls,
    message: Option<MessageId>,
    retry: SilentRetry,
    has_told_of_retry: bool,
}

impl Reply {
    async fn observe<D: Dialect>(
        &mut self,
        update: SessionUpdate,
        turn: &TurnContext,
    ) -> Result<()> {
        self.retry.end();
        let call = match update {
            SessionUpdate::ToolCall(call) => call.into(),
            SessionUpdate::ToolCallUpdate(update) => update,
            SessionUpdate::AgentMessageChunk(chunk) => {
                if chunk.message_id != self.message {
                    turn.end_message();
                    self.message = chunk.message_id;
                }
                turn.text(text_of(&chunk.content).unwrap_or_default()).await;
                return Ok(());
            }
            SessionUpdate::AgentThoughtChunk(chunk) => {
                return match text_of(&chunk.content).and_then(D::find_failure) {
                    Some(failure) => self.sit_out_retry(failure, turn).await,
                    None => Ok(()),
                };
            }
            _ => return Ok(()),
        };
        for event in self.calls.update(call) {
            turn.emit(event).await;
        }
        Ok(())
    }

    /// Fails if the agent's own retry is not worth waiting for.
    async fn sit_out_retry(&mut self, failure: BackendError, turn: &TurnContext) -> Result<()> {
        if turn.waits_out(&failure, None).await {
            self.retry.begin(failure);
        } else if !matches!(failure, BackendError::Failed(_) | BackendError::Unavailable(_)) {
            return Err(failure);
        } else if !std::mem::replace(&mut self.has_told_of_retry, true) {
            let notice = Notice::new("the agent had no answer from the model, and may try again");
            turn.emit(TurnEvent::Notice(notice)).await;
        }
        Ok(())
    }

    async fn decide<D: Dialect>(
        &mut self,
        Question { request, responder }: Question,
        grants: &mut Grants,
        options: &SessionOptions,
        turn: &TurnContext,
    ) {
        let (call, start) = self.calls.asked(request.tool_call);
        if let Some(start) = start {
            turn.emit(start).await;
        }
        let kind = if permission::allows::<D>(&call, grants, options, turn).await {
            PermissionOptionKind::AllowOnce
        } else {
            PermissionOptionKind::RejectOnce
        };
        let outcome = match request.options.into_iter().find(|option| option.kind == kind) {
            Some(option) if !turn.is_cancelled() => {
                RequestPermissionOutcome::Selected(SelectedPermissionOutcome::new(option.option_id))
            }
            _ => RequestPermissionOutcome::Cancelled,
        };
        responder.respond(RequestPermissionResponse::new(outcome)).ok();
    }
}
