//! papercup's own file tools, served to an agent in a call.
//!
//! No agent's own search can be kept from files that hold secrets: a glob overrides its ignore
//! rules, and a rule that hides a file also rules out reading it with approval.

use papercup_backend::{
    Action, BackendError, Decision, Result, SessionOptions, ToolServer, ToolSpec, TurnContext,
};
use papercup_tools::{HiddenFiles, McpServer, ToolRunner, file_tools_hiding};
use tokio::sync::{mpsc, oneshot};
use tokio_util::sync::CancellationToken;

type Question = (Action, oneshot::Sender<Decision>);

// Only Gemini CLI is served a tool that asks.
#[cfg_attr(not(feature = "acp"), expect(dead_code))]
pub(crate) struct FileServer {
    server: McpServer,
    pub(crate) specs: Vec<ToolSpec>,
    questions: mpsc::Receiver<Question>,
}

impl FileServer {
    /// What an agent calls it.
    pub(crate) const NAME: &str = "project";
    pub(crate) const SEARCH_TOOLS: [&str; 2] = ["Glob", "Grep"];

    /// Serves the tools in `names`, which keep out of what the user has `hidden` from the agent's
    /// own. `None` unless the session has a project and guards its secret files.
    pub(crate) async fn start(
        names: &[&str],
        hidden: Vec<HiddenFiles>,
        options: &SessionOptions,
    ) -> Result<Option<Self>> {
        if !options.guards_secret_files() || options.directories.is_empty() {
            return Ok(None);
        }
        let mut tools = file_tools_hiding(&options.directories, &options.private_paths, hidden);
        tools.retain(|tool| names.contains(&tool.spec().name.as_str()));
        let runner = ToolRunner::new(tools, options.permission_mode)
            .with_policy(options.tool_policy.clone());
        let specs = runner.specs().cloned().collect();
        let (sender, questions) = mpsc::channel(1);
        let ask = move |action, withdrawn| ask(sender.clone(), action, withdrawn);
        let server = McpServer::start(runner, ask).await.map_err(|error| {
            BackendError::Failed(format!("cannot serve the file tools on loopback: {error}"))
        })?;
        Ok(Some(Self { server, specs, questions }))
    }

    pub(crate) fn address(&self) -> &ToolServer {
        self.server.address()
    }

    /// Does a turn's `work`, and meanwhile puts the tools' requests for approval to the user.
    #[cfg_attr(not(feature = "acp"), expect(dead_code))]
    pub(crate) async fn during<T>(
        &mut self,
        turn: &TurnContext,
        work: impl Future<Output = T>,
    ) -> T {
        let relay = async {
            while let Some((action, mut answer)) = self.questions.recv().await {
                tokio::select! {
                    biased;
                    () = answer.closed() => {}
                    decision = turn.ask(action) => answer.send(decision).unwrap_or(()),
                }
            }
            std::future::pending().await
        };
        let outcome = tokio::select! {
            outcome = work => outcome,
            never = relay => never,
        };
        self.server.cancel_calls();
        outcome
    }
}

async fn ask(
    questions: mpsc::Sender<Question>,
    action: Action,
    withdrawn: CancellationToken,
) -> Decision {
    let (answer, decision) = oneshot::channel();
    let asked = async {
        questions.send((action, answer)).await.ok()?;
        decision.await.ok()
    };
    withdrawn.run_until_cancelled(asked).await.flatten().unwrap_or(Decision::Deny)
}
