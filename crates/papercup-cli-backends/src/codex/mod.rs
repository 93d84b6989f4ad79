//! Codex, as one warm `codex app-server`.

mod allowance;
mod items;
mod rights;
mod rpc;
mod turn;

use std::path::Path;

use papercup_backend::{
    BackendError, BackendInfo, Billing, Capability, Effort, Model, Prompt, Readiness, Result,
    StopReason, ToolServer, TurnContext, async_trait, register_backend,
};
use serde_json::{Value, json};

use self::{allowance::Allowance, rpc::Rpc, turn::RunningTurn};
use crate::{
    BaseCliBackend, Cli, CliAgent, IDLE_TIMEOUT, Keys, Launch, Lifetime, Pipes, Process, Program,
    Session,
    grants::Grants,
    json::{list, text},
    reset::with_reset,
};

/// OpenAI's Codex.
pub const CODEX: BackendInfo =
    BackendInfo::new("codex", "Codex", |config| BaseCliBackend::boxed(Codex::default(), config))
        .with_capabilities(&[
            Capability::Edits,
            Capability::Deltas,
            Capability::Resume,
            Capability::Warm,
            Capability::Approvals,
            Capability::ReadOnly,
            Capability::Effort,
            Capability::Mcp,
            Capability::Images,
            Capability::Steer,
            Capability::Usage,
        ])
        .with_settings(&[IDLE_TIMEOUT])
        .with_providers(&["openai"])
        .with_detection_rank(11);

register_backend!(CODEX);

fn program() -> Program {
    Program::new("codex", "npm install -g @openai/codex")
        .with_keys(Keys::Only(&["AWS_", "AZURE_", "CODEX_", "OPENAI_"]))
        .with_login("run `codex login`")
}

#[derive(Default)]
struct Codex {
    grants: Grants,
    billing: Billing,
}

/// A server with one open conversation.
struct Thread {
    rpc: Rpc,
    id: String,
    model: String,
    effort: Option<Effort>,
    instructions: Option<String>,
    allowance: Allowance,
    total_tokens: Value,
}

#[async_trait]
impl CliAgent for Codex {
    type Connection = Thread;
    const LIFETIME: Lifetime = Lifetime::Warm;

    fn program(&self) -> Program {
        program()
    }

    async fn prepare(&mut self, _cli: &Cli, session: &mut Session) -> Result<()> {
        self.grants.forget_unless_resumed(session);
        session.uuid().map(drop)
    }

    fn launch(&mut self, _session: &Session, launch: &mut Launch) -> Result<()> {
        launch.arg("app-server");
        Ok(())
    }

    async fn connect(&mut self, pipes: Pipes, session: &mut Session) -> Result<Thread> {
        let (mut rpc, greeting) = Rpc::open(pipes).await?;
        let allowance = Allowance::new(login(&mut rpc).await?.as_deref());
        let home = Path::new(text(&greeting["codexHome"]));
        let settings = rights::settings(&mut rpc, home, session).await?;
        let opened = open_thread(&mut rpc, settings, session).await?;
        let (id, model) = (text(&opened["thread"]["id"]).into(), text(&opened["model"]).to_owned());
        let effort = supported_effort(&mut rpc, &model, session).await?;
        let instructions = session.instructions();
        self.billing = allowance.billing(&model);
        Ok(Thread { rpc, id, model, effort, instructions, allowance, total_tokens: Value::Null })
    }

    async fn run_turn(
        &mut self,
        thread: &mut Thread,
        session: &mut Session,
        prompt: &Prompt,
        turn: &TurnContext,
    ) -> Result<StopReason> {
        let outcome = RunningTurn::new(thread, &mut self.grants, session, turn).run(prompt).await;
        self.billing = thread.allowance.billing(&thread.model);
        outcome.map_err(|error| with_reset(error, thread.allowance.reset))
    }

    fn billing(&self) -> Billing {
        self.billing.clone()
    }

    async fn models(&self, cli: &Cli) -> Result<Vec<Model>> {
        let (process, mut rpc) = serve(cli).await?;
        let models = catalog(&mut rpc).await;
        process.stop().await;
        Ok(models?.iter().map(|model| Model::new(text(&model["model"]))).collect())
    }

    async fn probe(&self, cli: &Cli) -> Result<Readiness> {
        let (version, (process, mut rpc)) = tokio::try_join!(cli.version(), serve(cli))?;
        let login = login(&mut rpc).await;
        process.stop().await;
        Ok(Readiness::new(match login? {
            Some(kind) => format!("{version}, logged in by {kind}"),
            None => version,
        }))
    }
}

/// A server for questions outside a session.
async fn serve(cli: &Cli) -> Result<(Process, Rpc)> {
    let mut launch = cli.launch();
    launch.arg("app-server");
    let (process, pipes) = cli.spawn(launch).await?;
    Ok((process, Rpc::open(pipes).await?.0))
}

/// The kind of login; `None` if the configured provider needs none.
async fn login(rpc: &mut Rpc) -> Result<Option<String>> {
    let status = rpc.call("account/read", json!({})).await?;
    match status["account"]["type"].as_str() {
        None if status["requiresOpenaiAuth"] == true => {
            Err(program().error(Some(401), "Codex is not logged in"))
        }
        kind => Ok(kind.map(Into::into)),
    }
}

async fn open_thread(rpc: &mut Rpc, mut params: Value, session: &Session) -> Result<Value> {
    params["model"] = json!(session.options.model);
    if let Some(server) = &session.options.tool_server {
        params["config"]["mcp_servers"][ToolServer::NAME] = json!({
            "url": server.url,
            "http_headers": {"Authorization": server.authorization()},
            // Otherwise the first turn can begin without it.
            "required": true,
            "default_tools_approval_mode": "approve",
            // Otherwise the model has to search for the tools first.
            "omit_tools_from": ["deferred"],
            // A call can be waiting for the user.
            "tool_timeout_sec": session.options.turn_timeout.as_secs(),
        });
    }
    // Told a `cwd`, `thread/start` marks that folder as trusted in the user's config.
    let Some(id) = session.id() else { return rpc.call("thread/start", params).await };
    params["threadId"] = json!(id);
    params["cwd"] = json!(session.working_dir().to_string_lossy());
    params["excludeTurns"] = true.into();
    let request = rpc.send("thread/resume", params);
    rpc.answer_to(request).await?.map_err(|problem| {
        if ["no rollout found", "is archived", "not found"].iter().any(|it| problem.contains(it)) {
            BackendError::SessionLost(problem)
        } else {
            program().error(None, &problem)
        }
    })
}

/// Only the newer models go above `high`, and the service refuses a level that a model lacks.
async fn supported_effort(
    rpc: &mut Rpc,
    model: &str,
    session: &mut Session,
) -> Result<Option<Effort>> {
    let is_uncommon = |effort: &Effort| !(Effort::Low..=Effort::High).contains(effort);
    let Some(asked) = session.options.effort.filter(is_uncommon) else {
        return Ok(session.options.effort);
    };
    let models = catalog(rpc).await?;
    let entries = models.iter().filter(|entry| entry["model"] == model);
    let levels = entries.flat_map(|entry| list(&entry["supportedReasoningEfforts"]));
    let levels = levels.filter_map(|level| text(&level["reasoningEffort"]).parse::<Effort>().ok());
    if asked.is_least() {
        return Ok(levels.filter(|level| *level >= asked).min().or(Some(Effort::Low)));
    }
    let effort = levels.filter(|level| *level <= asked).max().unwrap_or(asked);
    if effort != asked {
        session.notify(format!("{model} has no effort {asked}, and uses {effort}"));
    }
    Ok(Some(effort))
}

async fn catalog(rpc: &mut Rpc) -> Result<Vec<Value>> {
    let (mut models, mut cursor) = (Vec::new(), Value::Null);
    loop {
        let page = rpc.call("model/list", json!({"cursor": cursor})).await?;
        models.extend(list(&page["data"]).cloned());
        cursor = page["nextCursor"].clone();
        if cursor.is_null() {
            return Ok(models);
        }
    }
}
