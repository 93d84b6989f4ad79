//! The base, under an agent that is a shell and runs each prompt as a script.

mod cleanup;
mod framing;
mod io;

use std::{path::Path, time::Duration};

use papercup_backend::{
    Backend, BackendConfig, BackendInfo, Capability, Mode, NativeId, Prompt, Result,
    SessionOptions, StopReason, Turn, TurnContext, TurnEvent, async_trait,
};
use papercup_cli_backends::{
    BaseCliBackend, CliAgent, Keys, Launch, Lifetime, Pipes, Program, Session,
};
use serde_json::json;
use sysinfo::{Pid, ProcessStatus, ProcessesToUpdate, System};
use tempfile::TempDir;

const SCRIPT: &str = r#"
    resumed=$1
    say() { printf '{"text":"%s"}\n' "$*"; }
    end() { echo '{"end":true}'; }
    detach() { perl -MPOSIX -e 'setsid; exec @ARGV' "$@"; }
    end
    while IFS= read -r line; do eval "$line"; done
"#;

const SHELL: BackendInfo =
    BackendInfo::new("shell", "", |config| BaseCliBackend::boxed(Shell, config))
        .with_capabilities(Capability::TOOLLESS);

struct Shell;

#[async_trait]
impl CliAgent for Shell {
    type Connection = Pipes;
    const LIFETIME: Lifetime = Lifetime::Warm;

    fn program(&self) -> Program {
        Program::new("sh", "apt install dash").with_keys(Keys::Only(&["OPENAI_"]))
    }

    fn launch(&mut self, session: &Session, launch: &mut Launch) -> Result<()> {
        let script = launch.private_file("agent.sh", SCRIPT);
        launch.arg(script).args(session.id().map(NativeId::as_str));
        Ok(())
    }

    async fn connect(&mut self, mut pipes: Pipes, _: &mut Session) -> Result<Pipes> {
        pipes.next_json().await?;
        Ok(pipes)
    }

    async fn run_turn(
        &mut self,
        pipes: &mut Pipes,
        session: &mut Session,
        prompt: &Prompt,
        turn: &TurnContext,
    ) -> Result<StopReason> {
        session.set_id(NativeId::new("the-id"), turn).await;
        pipes.send_text(&format!("{}\n", prompt.text));
        let mut interrupt = Some(json!("end"));
        loop {
            let event = pipes.next_json_or_interrupt(turn, &mut interrupt).await?;
            turn.text(event["text"].as_str().unwrap_or_default()).await;
            if event["end"] == true {
                return Ok(if turn.is_cancelled() {
                    StopReason::Cancelled
                } else {
                    StopReason::Finished
                });
            }
        }
    }
}

fn config(state: &Path) -> BackendConfig {
    BackendConfig::default().with_environment([("PATH", "/usr/bin:/bin")]).with_state_dir(state)
}

async fn start(config: &BackendConfig, mode: Mode) -> Backend {
    let mut backend = SHELL.create(config).unwrap();
    backend.start(SessionOptions::new(mode), None).await.unwrap();
    backend
}

async fn shell() -> (TempDir, Backend) {
    let state = TempDir::new().unwrap();
    let backend = start(&config(state.path()), Mode::Text).await;
    (state, backend)
}

async fn run(backend: &mut Backend, script: &str) -> Result<String> {
    finish(backend.turn(script)).await.map(|(text, _)| text)
}

async fn finish(mut turn: Turn<'_>) -> Result<(String, StopReason)> {
    let mut text = String::new();
    loop {
        match turn.next().await.unwrap() {
            TurnEvent::Text(delta) => text.push_str(&delta),
            TurnEvent::End(outcome) => return outcome.map(|reason| (text, reason)),
            _ => {}
        }
    }
}

fn pids(text: &str) -> Vec<Pid> {
    text.split_whitespace().map(|pid| pid.parse().unwrap()).collect()
}

fn living(pids: &[Pid]) -> Vec<Pid> {
    let mut system = System::new().unwrap();
    system.refresh_processes(ProcessesToUpdate::Some(pids), true);
    let is_alive =
        |pid: &Pid| system.process(*pid).is_some_and(|p| p.status() != ProcessStatus::Zombie);
    pids.iter().copied().filter(is_alive).collect()
}

async fn until_dead(pids: &[Pid]) {
    for _ in 0..1200 {
        if living(pids).is_empty() {
            return;
        }
        tokio::time::sleep(Duration::from_millis(50)).await;
    }
    panic!("still alive: {:?}", living(pids));
}
