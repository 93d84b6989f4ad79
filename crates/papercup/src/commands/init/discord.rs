//! The bot's token and its invite link.

use anyhow::Result;
use papercup_bot::{BotError, Checkup};

use super::{config_file::save, question};
use crate::{
    commands::{
        discord::{account, guild},
        doctor::report::patiently,
    },
    context::Context,
    settings::DISCORD_TOKEN,
    terminal,
};

pub(super) async fn set_up(context: &Context) -> Result<()> {
    terminal::prompt(
        "For Discord, make an application at https://discord.com/developers/applications.\n\
         Under Bot, turn on Message Content Intent, and press Reset Token.\n",
    )
    .await?;
    let known = context.settings.get(&DISCORD_TOKEN);
    let enter = if known.is_some() { "keeps the one that is set" } else { "skips Discord" };
    let question = format!("Bot token (it is not shown; Enter {enter}):");
    while let Some(token) = question::ask_secret(&question).await? {
        match check(context, &token).await {
            Ok(checkup) => {
                save(context, &DISCORD_TOKEN, token.into()).await?;
                return tell(checkup).await;
            }
            Err(error) => question::refuse(error).await?,
        }
    }
    match known {
        Some(token) => tell(check(context, token).await?).await,
        None => Ok(()),
    }
}

async fn check(context: &Context, token: &str) -> Result<Checkup> {
    let account = account(&context.settings, token)?;
    Ok(patiently("discord", account.check(guild(&context.settings)?)).await?)
}

async fn tell(checkup: Checkup) -> Result<()> {
    terminal::print(format!(
        "The token is {}'s. Add the bot to your server, then run `papercup discord`:\n{}\n",
        checkup.name, checkup.invite_link
    ))
    .await?;
    for problem in checkup.problems {
        if !matches!(problem, BotError::NotInvited { .. }) {
            terminal::print(format!("Still to do: {problem}\n")).await?;
        }
    }
    Ok(())
}
