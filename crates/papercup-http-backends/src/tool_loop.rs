//! One turn: ask the model, run its tools, and ask again until it is done.

use std::time::Duration;

use futures_util::FutureExt;
use papercup_backend::{
    BackendError, Notice, Prompt, Result, StopReason, ThoughtFilter, TurnContext, TurnEvent,
};
use reqwest::{Method, header::CONTENT_TYPE};

use crate::{
    api_backend::Session,
    endpoint::{Endpoint, send},
    estimate,
    events::Events,
    failure::{Failure, Kind},
    recovery,
    retry::Retries,
    wire::{Decoder, Question, Reply},
};

const MAX_ROUNDS: usize = 100;
/// How long to read on after a reply is complete, for its usage and to keep the connection.
const LINGER: Duration = Duration::from_secs(1);

pub(crate) struct ToolLoop<'a> {
    pub(crate) endpoint: &'a Endpoint,
    pub(crate) session: &'a mut Session,
    pub(crate) prompt: &'a Prompt,
    pub(crate) turn: &'a TurnContext,
}

/// One request, and what has come of its reply.
struct Attempt {
    decoder: Box<dyn Decoder>,
    thoughts: ThoughtFilter,
    /// Whether the server may have begun work that it will bill.
    is_billed: bool,
    /// The size of the text so far, thoughts included.
    reply_bytes: usize,
}

/// However the turn ends, even by being dropped, it leaves a history that can be sent.
impl Drop for ToolLoop<'_> {
    fn drop(&mut self) {
        self.session.transcript.end_turn();
    }
}

impl ToolLoop<'_> {
    pub(crate) async fn run(mut self) -> Result<StopReason> {
        self.session.transcript.begin_turn();
        if is_blank(self.prompt) {
            return Err(BackendError::Failed("the prompt is empty".into()));
        }
        self.session.transcript.add_prompt(self.prompt);
        let efforts = (self.session.effort, self.session.next_least.clone());
        let outcome = self.rounds().await;
        // It was rejected at any effort, so the effort was not the cause.
        if efforts.1.is_some() && matches!(outcome, Err(Failure { kind: Kind::Rejected, .. })) {
            (self.session.effort, self.session.next_least) = efforts;
        }
        let transcript = &mut self.session.transcript;
        // What was refused once would be refused in every later request.
        let forget = match &outcome {
            Ok(stop) => *stop == StopReason::Refused,
            Err(Failure { kind: Kind::Rejected | Kind::Overflow, .. }) => true,
            Err(_) => !transcript.turn_has_progress(),
        };
        if forget {
            transcript.undo_turn();
        }
        outcome.map_err(|failure| self.endpoint.explain(&failure))
    }

    async fn rounds(&mut self) -> Result<StopReason, Failure> {
        for round in 1..=MAX_ROUNDS {
            let Some(reply) = self.ask().await? else { return Ok(StopReason::Cancelled) };
            let Session { transcript, conversation, tools, .. } = &mut *self.session;
            // Of a message that was cut, only the text can be sent back.
            if reply.stop != StopReason::Finished {
                return Ok(reply.stop);
            }
            if reply.calls.is_empty() && transcript.said.trim().is_empty() {
                if round == 1 {
                    self.notify(Notice::transient("the model's reply was empty")).await;
                }
                return Ok(StopReason::Finished);
            }
            if !reply.calls.is_empty() && !self.turn.confirmed().await {
                return Ok(StopReason::Cancelled);
            }
            transcript.add_reply(&reply.items, &reply.calls);
            if let Some(conversation) = conversation {
                conversation.caught_up(transcript.history());
            }
            for call in &reply.calls {
                transcript.add_result(tools.run(call, self.turn).await);
                if self.turn.is_cancelled() {
                    return Ok(StopReason::Cancelled);
                }
            }
            let steered = round < MAX_ROUNDS && self.take_steers();
            if reply.calls.is_empty() && !steered {
                return Ok(StopReason::Finished);
            }
        }
        let notice = format!("the turn was stopped after {MAX_ROUNDS} rounds of tool calls");
        self.notify(Notice::transient(notice)).await;
        Ok(StopReason::Truncated)
    }

    /// Adds what the user has said meanwhile, and tells whether there was anything.
    fn take_steers(&mut self) -> bool {
        let mut taken = false;
        while let Some(steer) = self.turn.steered().now_or_never()
            && !is_blank(&steer.prompt)
            && !self.turn.is_cancelled()
        {
            self.session.transcript.add_prompt(&steer.accept());
            self.turn.end_message();
            taken = true;
        }
        taken
    }

    /// Gets one message from the model, or `None` if the turn is cancelled.
    async fn ask(&mut self) -> Result<Option<Reply>, Failure> {
        let (turn, mut retries) = (self.turn, Retries::default());
        // Turns are dropped only once that has helped, so that an oversized prompt costs none.
        let mut first = 0;
        loop {
            let mut attempt = self.new_attempt();
            let outcome = turn.unless_cancelled(self.stream(first, &mut attempt)).await;
            if matches!(outcome, Some(Ok(()))) {
                self.say(attempt.thoughts.finish()).await;
                self.session.opens_in_thought |=
                    ThoughtFilter::was_opened(&self.session.transcript.said);
            }
            self.report_usage(first, &attempt).await;
            let spoke = !self.session.transcript.said.is_empty();
            if first > 0 && (spoke || matches!(outcome, Some(Ok(())))) {
                self.drop_turns_before(first).await;
            }
            let failure = match outcome {
                None => return Ok(None),
                Some(Ok(())) => return Ok(Some(attempt.decoder.finish())),
                Some(Err(failure)) if spoke => return Err(failure),
                Some(Err(failure)) => failure,
            };
            tracing::debug!(error = %self.endpoint.explain(&failure), "a request failed");
            if failure.kind == Kind::Overflow {
                first = self.session.transcript.halfway(first).ok_or(failure)?;
            } else if let Some(change) = recovery::adapt(self.session, self.prompt, &failure) {
                // The history may have moved.
                first = 0;
                self.notify(Notice::new(change)).await;
            } else if !recovery::try_next_least_effort(self.session, &failure) {
                let Some(wait) = retries.after(&failure) else { return Err(failure) };
                let reconnects = failure.kind == Kind::Dropped && wait.is_zero();
                if reconnects && !self.session.transcript.turn_has_progress() {
                    continue;
                }
                let (cause, seconds) = (self.endpoint.quote(&failure.message), wait.as_secs_f32());
                let notice =
                    format!("the request failed ({cause}); trying again in {seconds:.1} s");
                self.notify(Notice::transient(notice)).await;
                turn.unless_cancelled(tokio::time::sleep(wait)).await;
            }
        }
    }

    fn new_attempt(&self) -> Attempt {
        let thoughts = if self.session.opens_in_thought {
            ThoughtFilter::opened()
        } else {
            ThoughtFilter::default()
        };
        Attempt {
            decoder: self.endpoint.wire.decoder(),
            thoughts,
            is_billed: false,
            reply_bytes: 0,
        }
    }

    async fn report_usage(&mut self, first: usize, attempt: &Attempt) {
        let usage = match attempt.decoder.usage() {
            Some(mut usage) => {
                usage.model.get_or_insert_with(|| self.session.model.clone());
                let is_caching = usage.prompt_tokens() > usage.input_tokens;
                self.session.cached_tokens = if is_caching { usage.prompt_tokens() } else { 0 };
                self.check_truncation(first, usage.prompt_tokens()).await;
                usage
            }
            None if attempt.is_billed => estimate::usage(self.session, first, attempt.reply_bytes),
            None => return,
        };
        self.turn.emit(TurnEvent::Usage(usage)).await;
    }

    async fn check_truncation(&mut self, first: usize, read: u64) {
        let Some(mut watch) = self.session.truncation.take() else { return };
        let notice = watch.check(estimate::prompt_tokens(self.session, first), read);
        self.session.truncation = Some(watch);
        if let Some(notice) = notice {
            self.notify(notice).await;
        }
    }

    /// Sends the history from the item `first` on, and reads until a whole message has come.
    async fn stream(&mut self, first: usize, attempt: &mut Attempt) -> Result<(), Failure> {
        let session = &mut *self.session;
        let transcript = &mut session.transcript;
        let unsent = match &mut session.conversation {
            Some(remote) => remote.prepare(self.endpoint, transcript, first, self.turn).await?,
            None => first,
        };
        let question = Question {
            model: &session.model,
            system_prompt: session.system_prompt.as_deref(),
            effort: session.effort,
            tools: session.tools.specs().filter(|_| session.offers_tools).collect(),
            items: &transcript.items()[unsent..],
            conversation: session.conversation.as_ref().and_then(|remote| remote.id()),
        };
        let post = self.endpoint.wire.post(&question);
        let path: Vec<_> = post.path.iter().map(String::as_str).collect();
        let request = self.endpoint.request(Method::POST, &path).await?.query(post.query);
        let request = request.header(CONTENT_TYPE, "application/json").body(post.body);
        // Set first, since a cancel can come while the server is still reading the prompt.
        attempt.is_billed = true;
        let opened = async { Events::open(send(request).await?).await }.await;
        attempt.is_billed = opened.as_ref().err().is_none_or(|it| it.kind == Kind::Stalled);
        let mut events = opened?;
        loop {
            let event = match attempt.decoder.is_complete() {
                true => match tokio::time::timeout(LINGER, events.next()).await {
                    Ok(Ok(Some(event))) => event,
                    _ => return Ok(()),
                },
                false => events.next().await?.ok_or_else(|| {
                    Failure::new(Kind::Dropped, "the stream ended before the reply was complete")
                })?,
            };
            let text = attempt.decoder.feed(event)?;
            attempt.reply_bytes += text.len();
            if attempt.decoder.has_reasoning() {
                attempt.thoughts.reasoning_came_apart();
            }
            self.say(attempt.thoughts.push(text)).await;
        }
    }

    async fn say(&mut self, text: String) {
        self.turn.text(text.as_str()).await;
        self.session.transcript.said += &text;
    }

    async fn drop_turns_before(&mut self, first: usize) {
        let turns = self.session.transcript.drop_before(first);
        let dropped = if turns == 1 { "turn was".into() } else { format!("{turns} turns were") };
        let notice = "the conversation outgrew the model's context, so its oldest";
        self.notify(Notice::new(format!("{notice} {dropped} dropped"))).await;
    }

    async fn notify(&self, notice: Notice) {
        self.turn.emit(TurnEvent::Notice(notice)).await;
    }
}

fn is_blank(prompt: &Prompt) -> bool {
    prompt.full_text().trim().is_empty() && prompt.images.is_empty()
}
