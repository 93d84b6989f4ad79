use std::{
    collections::BTreeSet,
    panic::AssertUnwindSafe,
    sync::{Arc, Mutex, MutexGuard, PoisonError},
};

use futures_util::FutureExt;
use papercup_backend::{
    Action, Decision, PermissionMode, Tool, ToolCall, ToolError, ToolFailure, ToolFailureKind,
    ToolOutcome, ToolPolicy, ToolResult, ToolSpec, TurnContext, TurnEvent,
};

/// Runs a model's tool calls by the rules of one session.
#[derive(Debug)]
pub struct ToolRunner {
    tools: Vec<Arc<dyn Tool>>,
    permission_mode: PermissionMode,
    policy: ToolPolicy,
    allowed_for_session: Mutex<BTreeSet<String>>,
}

/// Which approval a call needs.
pub(crate) enum Guard {
    Free,
    /// Every call of its tool needs one.
    Tool,
    /// The tool asks about this call alone.
    Call(Action),
}

impl Guard {
    /// What an approval for the whole session is remembered under.
    fn scope(&self, call: &ToolCall) -> String {
        match self {
            Self::Call(action) => format!("{}: {action}", call.name),
            Self::Free | Self::Tool => call.name.clone(),
        }
    }

    fn action(&self, call: &ToolCall) -> Action {
        match self {
            Self::Call(action) => action.clone(),
            Self::Free | Self::Tool => {
                Action::Tool { name: call.name.clone(), input: call.input.clone() }
            }
        }
    }
}

/// Why a call has no output.
enum Failure {
    NotFound,
    Rejected,
    Cancelled,
    Tool(ToolError),
}

impl ToolRunner {
    /// What the model is told of a call that was stopped, or never begun, because the turn ended.
    pub const CANCELLED: &str = "The turn was cancelled before this tool finished.";

    /// Of two tools with the same name, the first is kept, and a warning is logged.
    pub fn new(
        tools: impl IntoIterator<Item = Arc<dyn Tool>>,
        permission_mode: PermissionMode,
    ) -> Self {
        let mut names = BTreeSet::new();
        let tools = tools.into_iter().filter(|tool| {
            let name = &tool.spec().name;
            let is_new = names.insert(name.clone());
            if !is_new {
                tracing::warn!("two tools are named {name}, so the second is left out; rename one");
            }
            is_new
        });
        Self {
            tools: tools.collect(),
            permission_mode,
            policy: ToolPolicy::default(),
            allowed_for_session: Mutex::default(),
        }
    }

    /// Sets the error formatter and the hooks.
    #[must_use]
    pub fn with_policy(mut self, policy: ToolPolicy) -> Self {
        self.policy = policy;
        self
    }

    /// What to offer to the model.
    pub fn specs(&self) -> impl Iterator<Item = &ToolSpec> {
        self.tools.iter().map(|tool| tool.spec())
    }

    /// Runs one call, and reports its start and result to `turn`. Whatever goes wrong becomes a
    /// result for the model. The tool is dropped if the turn is cancelled.
    pub async fn run(&self, call: &ToolCall, turn: &TurnContext) -> ToolResult {
        turn.emit(TurnEvent::ToolStart(call.clone())).await;
        let ask = |action: Action| async move {
            turn.unless_cancelled(turn.ask(action)).await.unwrap_or(Decision::Deny)
        };
        let result = self.run_with(call, ask, turn.cancelled()).await;
        turn.emit(TurnEvent::ToolResult(result.clone())).await;
        result
    }

    /// Runs one call outside a turn. The tool is dropped when `cancelled` resolves. `ask` is always
    /// awaited to its end, so that it can withdraw its question.
    pub async fn run_with<Answer: Future<Output = Decision>>(
        &self,
        call: &ToolCall,
        ask: impl FnOnce(Action) -> Answer,
        cancelled: impl Future<Output = ()>,
    ) -> ToolResult {
        let guard = self.guard(call).await;
        let decision = match self.standing_decision(call, &guard) {
            Some(decision) => decision,
            None => ask(guard.action(call)).await,
        };
        self.run_decided(call, &guard, decision, cancelled).await
    }

    pub(crate) async fn run_decided(
        &self,
        call: &ToolCall,
        guard: &Guard,
        decision: Decision,
        cancelled: impl Future<Output = ()>,
    ) -> ToolResult {
        if decision == Decision::AllowForSession {
            self.allowed_for_session().insert(guard.scope(call));
        }
        let ended = tokio::select! {
            biased;
            () = cancelled => Err(Failure::Cancelled),
            ended = self.call(call, guard, decision) => ended,
        };
        let (outcome, output) = match ended {
            Ok(output) => (ToolOutcome::Succeeded, output),
            Err(failure) => self.explain(call, failure).await,
        };
        let is_error = outcome != ToolOutcome::Succeeded;
        let result = ToolResult { id: call.id.clone(), output, is_error };
        let spec = self.tool(call).map(|tool| tool.spec());
        for hook in &self.policy.hooks {
            hook.on_end(call, spec, outcome, &result).await;
        }
        result
    }

    /// Nobody is asked about a call that cannot run anyway.
    pub(crate) async fn guard(&self, call: &ToolCall) -> Guard {
        match self.tool(call).filter(|_| call.input.is_object()) {
            Some(tool) if tool.spec().needs_approval => Guard::Tool,
            Some(tool) => tool.approval_for(&call.input).await.map_or(Guard::Free, Guard::Call),
            None => Guard::Free,
        }
    }

    /// `None` if the user must be asked.
    pub(crate) fn standing_decision(&self, call: &ToolCall, guard: &Guard) -> Option<Decision> {
        let only_reads = matches!(guard, Guard::Call(Action::ReadSecret { .. }));
        match (self.permission_mode, guard) {
            (_, Guard::Free) | (PermissionMode::BypassPermissions, _) => Some(Decision::Allow),
            (PermissionMode::Plan, _) if !only_reads => Some(Decision::Deny),
            _ => self.allowed_for_session().contains(&guard.scope(call)).then_some(Decision::Allow),
        }
    }

    pub(crate) fn allowed_for_session(&self) -> MutexGuard<'_, BTreeSet<String>> {
        self.allowed_for_session.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn tool(&self, call: &ToolCall) -> Option<&Arc<dyn Tool>> {
        self.tools.iter().find(|tool| tool.spec().name == call.name)
    }

    async fn call(
        &self,
        call: &ToolCall,
        guard: &Guard,
        decision: Decision,
    ) -> Result<String, Failure> {
        let tool = self.tool(call).ok_or(Failure::NotFound)?;
        if !call.input.is_object() {
            let problem = "invalid arguments: they must be one JSON object";
            return Err(Failure::Tool(ToolError::BadRequest(problem.into())));
        }
        // An answer that was saved earlier does not outrank the permission mode of today.
        if decision == Decision::Deny || self.standing_decision(call, guard) == Some(Decision::Deny)
        {
            return Err(Failure::Rejected);
        }
        for hook in &self.policy.hooks {
            hook.on_start(call, tool.spec()).await;
        }
        let work = match guard {
            Guard::Call(action) => tool.call_approved(call.input.clone(), action),
            Guard::Free | Guard::Tool => tool.call(call.input.clone()),
        };
        let ended = AssertUnwindSafe(work).catch_unwind().await;
        ended
            .unwrap_or_else(|_| Err(ToolError::Exception("it panicked".into())))
            .map_err(Failure::Tool)
    }

    async fn explain(&self, call: &ToolCall, failure: Failure) -> (ToolOutcome, String) {
        use ToolFailureKind::{ApprovalRejected, ToolException, ToolNotFound};

        let (kind, error, default) = match failure {
            Failure::Cancelled => return (ToolOutcome::Cancelled, Self::CANCELLED.into()),
            Failure::Tool(ToolError::BadRequest(why)) => return (ToolOutcome::BadRequest, why),
            Failure::NotFound => {
                (ToolNotFound, None, format!("There is no tool named '{}'.", call.name))
            }
            Failure::Rejected => {
                let default = "This call was not approved, so the tool did not run.";
                (ApprovalRejected, None, default.into())
            }
            Failure::Tool(error) => {
                tracing::warn!(tool = call.name, %error, "a tool failed");
                (ToolException, Some(error), "The tool failed with an internal error.".into())
            }
        };
        let error = error.as_ref();
        let own = error.and_then(|error| self.tool(call)?.explain(error));
        let wording = match (own, &self.policy.error_formatter) {
            (None, Some(formatter)) => formatter.format(&ToolFailure { kind, call, error }).await,
            (own, _) => own,
        };
        (ToolOutcome::Failed(kind), wording.unwrap_or(default))
    }
}
