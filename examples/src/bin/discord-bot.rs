//! A Discord bot with a slash command and a tool of its own. It admits only its owner.

use std::env;

use anyhow::{Context, Result};
use papercup_agent::{Args, Command, CommandSpec, Desk, Output};
use papercup_backend::{BackendConfig, async_trait};
use papercup_bot::{Account, Bot};
use papercup_http_backends::ANTHROPIC_API;
use papercup_tools::FunctionTool;

struct Ping(CommandSpec);

#[async_trait]
impl Command for Ping {
    fn spec(&self) -> &CommandSpec {
        &self.0
    }

    async fn run(&self, _: &Desk, _: &Args) -> papercup_agent::Result<Output> {
        Ok("pong".into())
    }
}

#[derive(serde::Deserialize, schemars::JsonSchema)]
struct Text {
    /// The text to measure.
    text: String,
}

#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<()> {
    let state_folder = env::args().nth(1).context("usage: discord-bot STATE_FOLDER")?;
    let mut account = Account::new(env::var("DISCORD_TOKEN").context("DISCORD_TOKEN")?);
    if let Ok(url) = env::var("DISCORD_API_URL") {
        account = account.with_api_url(&url)?;
    }
    let count = FunctionTool::new("count_words", "Counts words", |Text { text }| async move {
        Ok(format!("{} words", text.split_whitespace().count()))
    });
    let bot = Bot::builder(account, state_folder)
        .backend(ANTHROPIC_API)
        .command(Ping(CommandSpec::new("ping", "Check the line")))
        .tool(count)
        .backend_config(BackendConfig::from_environment(env::vars_os()))
        .build()
        .await?;
    Ok(bot.run(async { _ = tokio::signal::ctrl_c().await }).await?)
}
