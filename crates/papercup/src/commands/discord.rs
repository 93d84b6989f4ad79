use std::process::ExitCode;

use anyhow::{Context as _, Result, anyhow};
use papercup_agent::Switchboard;
use papercup_bot::{Account, Bot, GuildId, UserId};

use crate::{
    context::Context,
    settings::{self, ALLOWED_USERS, Settings},
    signals, terminal,
};

pub(super) async fn run(context: &Context) -> Result<ExitCode> {
    let stop = signals::stop_requested()?;
    let token = context.settings.get(&settings::DISCORD_TOKEN);
    let token = token.context("DISCORD_TOKEN is not set; run `papercup init`")?;
    let bot = bot(context, account(&context.settings, token)?, context.switchboard().await?)?;
    if bot.switchboard().config().defaults.directories.is_empty() {
        terminal::note(
            "the agent has no project: start in a project's folder, or set PROJECT_DIRS",
        )
        .await;
    }
    terminal::note("starting the Discord bot; Ctrl-C stops it").await;
    bot.run(stop).await?;
    Ok(ExitCode::SUCCESS)
}

pub(super) fn account(settings: &Settings, token: &str) -> Result<Account> {
    let account = Account::new(token);
    match settings.get(&settings::DISCORD_API_URL) {
        Some(url) => account.with_api_url(url).context(settings::DISCORD_API_URL.name),
        None => Ok(account),
    }
}

pub(super) fn guild(settings: &Settings) -> Result<Option<GuildId>> {
    settings.parse(&settings::DISCORD_GUILD)
}

pub(super) fn allowed_users(settings: &Settings) -> Result<Vec<UserId>> {
    let invalid = |id| {
        anyhow!("{} cannot hold `{id}`; set it to {}", ALLOWED_USERS.name, ALLOWED_USERS.about)
    };
    settings.list(&ALLOWED_USERS).map(|id| id.parse().map_err(|_| invalid(id))).collect()
}

fn bot(context: &Context, account: Account, board: Switchboard) -> Result<Bot> {
    let mut bot = Bot::new(account, board).with_allowed_users(allowed_users(&context.settings)?);
    if let Some(guild) = guild(&context.settings)? {
        bot = bot.with_guild(guild);
    }
    #[cfg(feature = "voice")]
    {
        let calls = crate::calls::Calls::new(context)?;
        bot = bot.with_transcriber(calls.ears.transcriber.clone()).with_calls(move |agent| {
            let calls = calls.clone();
            async move {
                let call = calls.prepare(&agent).await?;
                // Discord has a mute button of its own, and nothing there could undo this one.
                call.handle().set_muted(false);
                anyhow::Ok(call)
            }
        });
    }
    Ok(bot)
}
