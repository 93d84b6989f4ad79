//! A new command-line agent: `ollama run`, which reads a prompt and prints the reply.
//!
//! The base finds the program, withholds keys from it, cancels it and cleans up after it.

use papercup_backend::{
    BackendConfig, BackendError, BackendInfo, Capability, Mode, Prompt, Result, SessionOptions,
    StopReason, TurnContext, async_trait,
};
use papercup_cli_backends::{BaseCliBackend, CliAgent, Launch, Lifetime, Pipes, Program, Session};
use papercup_examples::print_turn;

const OLLAMA: BackendInfo =
    BackendInfo::new("ollama-cli", "A local model, with no memory", |config| {
        BaseCliBackend::boxed(Ollama, config)
    })
    .with_capabilities(Capability::TOOLLESS);

struct Ollama;

#[async_trait]
impl CliAgent for Ollama {
    type Connection = Pipes;
    const LIFETIME: Lifetime = Lifetime::PerTurn;

    fn program(&self) -> Program {
        Program::new("ollama", "brew install ollama")
    }

    fn launch(&mut self, session: &Session, launch: &mut Launch) -> Result<()> {
        let model = session.options.model.as_deref();
        let model = model.ok_or_else(|| BackendError::Failed("choose a model".into()))?;
        // It would wrap lines by moving the cursor, even in a pipe.
        launch.args(["run", "--nowordwrap", "--", model]);
        Ok(())
    }

    async fn connect(&mut self, pipes: Pipes, _: &mut Session) -> Result<Pipes> {
        Ok(pipes)
    }

    async fn run_turn(
        &mut self,
        pipes: &mut Pipes,
        _: &mut Session,
        prompt: &Prompt,
        turn: &TurnContext,
    ) -> Result<StopReason> {
        // On standard input, since every user of the machine can read a command line.
        pipes.send_text(&prompt.full_text());
        pipes.close_input();
        while let Some(text) = pipes.next_text().await? {
            turn.text(text).await;
        }
        match pipes.finish().await {
            exit if exit.success() => Ok(StopReason::Finished),
            exit => Err(self.program().error(None, &exit.to_string())),
        }
    }
}

#[tokio::main(flavor = "current_thread")]
async fn main() -> anyhow::Result<()> {
    let args: Vec<_> = std::env::args().skip(1).collect();
    let [model, prompt] = &args[..] else { anyhow::bail!("usage: cli-agent MODEL PROMPT") };

    let mut backend = OLLAMA.create(&BackendConfig::from_environment(std::env::vars_os()))?;
    let mut options = SessionOptions::new(Mode::Text);
    options.model = Some(model.clone());
    backend.start(options, None).await?;
    let outcome = print_turn(&mut backend, prompt).await;
    backend.stop().await;
    outcome
}
