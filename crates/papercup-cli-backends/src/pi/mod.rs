//! pi, as one warm process in its RPC mode.

mod turn;

use papercup_backend::{
    BackendError, BackendInfo, Capability, Effort, Model, NativeId, Prompt, Readiness, Result,
    SessionOptions, StopReason, ToolServer, TurnContext, async_trait, register_backend,
};
use serde_json::{Value, json};
use uuid::Uuid;

use crate::{
    BaseCliBackend, Cli, CliAgent, ConversationFolder, IDLE_TIMEOUT, Keys, Launch, Lifetime, Pipes,
    Program, Session,
    json::{list, text},
};

/// The pi coding agent. It never asks before it acts, and its reads cannot be confined.
pub const PI: BackendInfo = BackendInfo::new("pi", "The pi coding agent", |config| {
    BaseCliBackend::boxed(Pi::default(), config)
})
.with_capabilities(&[
    Capability::Edits,
    Capability::Deltas,
    Capability::Resume,
    Capability::Warm,
    Capability::ReadOnly,
    Capability::Effort,
    Capability::Mcp,
    Capability::Images,
    Capability::Usage,
])
.with_settings(&[IDLE_TIMEOUT])
.with_detection_rank(14);

register_backend!(PI);

fn program() -> Program {
    Program::new("pi", "npm install -g @earendil-works/pi-coding-agent")
        .with_keys(Keys::Any)
        .with_login("run `pi` and type /login, or set your provider's key")
}

/// An extension is the only way to give pi an MCP server without changing the user's files.
fn registration(server: &ToolServer) -> String {
    let headers = json!({"Authorization": server.authorization()});
    // A call may wait for the user's approval.
    let config =
        json!({"url": server.url, "headers": headers, "exposure": "direct", "timeout": 3600});
    format!("export default (pi) => pi.registerMcpServer({}, {config});", json!(ToolServer::NAME))
}

/// Leaves these tools and papercup's own.
fn allow_only(tools: &[&str], options: &SessionOptions, launch: &mut Launch) {
    let served = options.tool_server.as_ref().map(|_| format!("mcp__{}__*", ToolServer::NAME));
    match [tools, served.as_deref().as_slice()].concat().join(",") {
        none if none.is_empty() => launch.arg("--no-tools"),
        tools => launch.arg("--tools").arg(tools),
    };
    launch.arg("--no-approve").args(served.is_none().then_some("--no-mcp"));
}

#[derive(Default)]
struct Pi {
    conversation: Option<ConversationFolder>,
}

struct Connection {
    pipes: Pipes,
    id: NativeId,
    sees_images: bool,
}

#[async_trait]
impl CliAgent for Pi {
    type Connection = Connection;
    const LIFETIME: Lifetime = Lifetime::Warm;

    fn program(&self) -> Program {
        program()
    }

    fn launch(&mut self, session: &Session, launch: &mut Launch) -> Result<()> {
        let options = &session.options;
        let id = session.uuid()?.unwrap_or_else(Uuid::new_v4).to_string();
        // Left to itself, it lets even an untrusted project say where conversations are written.
        let folder = session.conversation_folder(&id).map_err(|error| {
            BackendError::Failed(format!("cannot make a folder for pi's conversation: {error}"))
        })?;
        let folder = self.conversation.insert(folder).path();
        launch.args(["--mode", "rpc", "--session-id", &id, "--session-dir"]).arg(folder);
        if let Some(model) = &options.model {
            // It takes no `--model=NAME`.
            if model.starts_with('-') {
                return Err(program().error(None, &format!("`{model}` is no model's name")));
            }
            launch.args(["--model", model]);
        }
        if let Some(effort) = options.effort {
            let level = if effort == Effort::None { "off".into() } else { effort.to_string() };
            launch.arg("--thinking").arg(level);
        }
        if let Some(prompt) = session.instructions() {
            let file = launch.private_file("system-prompt.md", prompt);
            launch.arg("--append-system-prompt").arg(file);
        }
        if let Some(server) = &options.tool_server {
            let file = launch.private_file("papercup.js", registration(server));
            launch.arg("--extension").arg(file);
        }
        if options.directories.is_empty() {
            launch.arg("--no-context-files");
            allow_only(&[], options, launch);
        } else if options.read_only() {
            allow_only(&["read", "grep", "find", "ls"], options, launch);
        }
        Ok(())
    }

    async fn connect(&mut self, mut pipes: Pipes, session: &mut Session) -> Result<Connection> {
        let state = call(&mut pipes, "get_state").await?;
        // Given an id that it does not know, it begins a new conversation under that id.
        if let Some(id) = session.id().filter(|_| state["messageCount"] == 0) {
            return Err(BackendError::SessionLost(format!(
                "pi has no session {id} in this project"
            )));
        }
        let model = &state["model"];
        if session.options.insists_on_effort() && model["reasoning"] == false {
            let model = text(&model["id"]);
            session.notify(format!("pi knows of no effort for {model}, and goes on without"));
        }
        let sees_images = list(&model["input"]).any(|kind| kind == "image");
        Ok(Connection { pipes, id: NativeId::new(text(&state["sessionId"])), sees_images })
    }

    async fn run_turn(
        &mut self,
        connection: &mut Connection,
        session: &mut Session,
        prompt: &Prompt,
        turn: &TurnContext,
    ) -> Result<StopReason> {
        turn::run(connection, session, prompt, turn).await
    }

    async fn models(&self, cli: &Cli) -> Result<Vec<Model>> {
        let mut launch = cli.launch();
        launch.args(["--mode", "rpc", "--no-session", "--no-mcp"]);
        let (process, mut pipes) = cli.spawn(launch).await?;
        let available = call(&mut pipes, "get_available_models").await;
        let exit = process.stop().await;
        let available =
            available.map_err(|error| program().error(None, &format!("{error} ({exit})")))?;
        let name = |model: &Value| format!("{}/{}", text(&model["provider"]), text(&model["id"]));
        Ok(list(&available["models"]).map(name).map(Model::new).collect())
    }

    async fn probe(&self, cli: &Cli) -> Result<Readiness> {
        let (version, models) = tokio::try_join!(cli.version(), self.models(cli))?;
        // It lists only the models of providers for which it has a key or a login.
        if models.is_empty() {
            return Err(program().error(Some(401), "pi has no key or login for any provider"));
        }
        Ok(Readiness::new(version))
    }
}

/// Sends a command between turns, and waits for its answer.
async fn call(pipes: &mut Pipes, command: &str) -> Result<Value> {
    pipes.send(&json!({"type": command}));
    loop {
        let mut message = pipes.next_json().await?;
        decline_dialog(pipes, &message);
        if message["type"] == "response" && message["command"] == command {
            return match message["error"].as_str() {
                Some(error) => Err(program().error(None, error)),
                None => Ok(message["data"].take()),
            };
        }
    }
}

/// An extension's dialog would otherwise wait for ever. Returns whether `message` was one.
fn decline_dialog(pipes: &mut Pipes, message: &Value) -> bool {
    let is_dialog = message["type"] == "extension_ui_request"
        && matches!(text(&message["method"]), "select" | "confirm" | "input" | "editor");
    if is_dialog {
        let id = &message["id"];
        pipes.send(&json!({"type": "extension_ui_response", "id": id, "cancelled": true}));
    }
    is_dialog
}
