//! Slash commands, autocomplete and buttons. Each is acknowledged before anything else is done.

use std::{
    panic::AssertUnwindSafe,
    sync::Arc,
    time::{Duration, Instant},
};

use futures_util::FutureExt;
use papercup_agent::{AgentError, Args, Output, Result};
use serde_json::{Value, json};
use twilight_http::request::Method;
use twilight_model::application::interaction::{
    Interaction, InteractionData, InteractionType,
    application_command::{CommandData, CommandOptionValue},
};

use crate::{
    UserId,
    error::BotError,
    hub::Hub,
    news,
    place::{Place, Seat},
    post::Post,
    rest::Request,
    slash::{self, BIND, UNBIND},
};

/// Discord waits for 3 seconds.
const TIME_TO_SUGGEST: Duration = Duration::from_secs(2);
/// An interaction's token lasts for 15 minutes.
const TIME_TO_ANSWER: Duration = Duration::from_secs(14 * 60);

#[derive(Clone, Copy)]
enum Callback {
    Message = 4,
    Thinking = 5,
    Nothing = 6,
    Choices = 8,
}

enum Order<'a> {
    Slash(&'a CommandData),
    Button(&'a str),
}

struct Exchange {
    hub: Arc<Hub>,
    interaction: Interaction,
    user: UserId,
}

pub(crate) async fn handle(hub: Arc<Hub>, interaction: Interaction) {
    let Some(user) = interaction.author_id() else { return };
    if let Err(error) = (Exchange { hub, interaction, user }).answer().await {
        tracing::warn!("cannot answer an interaction: {error}");
    }
}

impl Exchange {
    async fn answer(&self) -> Result<(), BotError> {
        let Self { hub, interaction, user } = self;
        let is_typing = interaction.kind == InteractionType::ApplicationCommandAutocomplete;
        if !hub.access.admits(*user, interaction.guild_id) {
            tracing::info!(%user, "refused a user who is not allowed");
            let refusal = format!(
                "You may not use this bot here. Its owner can add your id, {user}, to BOT_ALLOWED_USERS."
            );
            return match is_typing {
                true => self.acknowledge(Callback::Choices, json!({"choices": []})).await,
                false => self.whisper(refusal).await,
            };
        }
        let Some(channel) = &interaction.channel else { return Ok(()) };
        let place = hub.place(channel.id);
        match &interaction.data {
            Some(InteractionData::ApplicationCommand(data)) if is_typing => {
                let found = tokio::time::timeout(TIME_TO_SUGGEST, self.suggest(&place, data)).await;
                let values = found.ok().and_then(Result::ok).unwrap_or_default();
                let usable = values.iter().filter(|value| value.chars().count() <= 100);
                let choices: Value = usable.map(|value| slash::choice(value)).collect();
                self.acknowledge(Callback::Choices, json!({"choices": choices})).await
            }
            Some(InteractionData::ApplicationCommand(data)) => {
                self.carry_out(&place, Order::Slash(data)).await
            }
            Some(InteractionData::MessageComponent(button)) => {
                match hub.consents.answer(&button.custom_id) {
                    Some(true) => self.acknowledge(Callback::Nothing, Value::Null).await,
                    Some(false) => {
                        self.whisper("That question has lapsed; try again.".into()).await
                    }
                    None => self.carry_out(&place, Order::Button(&button.custom_id)).await,
                }
            }
            _ => Ok(()),
        }
    }

    async fn suggest(&self, place: &Arc<Place>, data: &CommandData) -> Result<Vec<String>> {
        let desk = place.desk(self.seat(place)).await?;
        let params = &desk.command(&data.name)?.spec().params;
        let focused = data.options.iter().find_map(|option| match &option.value {
            CommandOptionValue::Focused(typed, _) => {
                Some((params.iter().find(|param| param.name == option.name)?.kind, typed))
            }
            _ => None,
        });
        match focused {
            Some((kind, typed)) => desk.complete(kind, typed).await,
            None => Ok(Vec::new()),
        }
    }

    async fn carry_out(&self, place: &Arc<Place>, order: Order<'_>) -> Result<(), BotError> {
        let began = Instant::now();
        self.acknowledge(Callback::Thinking, Value::Null).await?;
        let post = match AssertUnwindSafe(self.run(place, order)).catch_unwind().await {
            Ok(Ok(output)) => output.into(),
            Ok(Err(error)) => Post::warning(error),
            Err(_) => Post::warning("the command crashed"),
        };
        let Interaction { application_id, token, .. } = &self.interaction;
        let path = format!("webhooks/{application_id}/{token}/messages/@original");
        for (index, page) in place.outbox.pages(post).iter().enumerate() {
            let request = page.attach_to(Request::new(Method::Patch, &path).json(page.body()));
            let is_response = index == 0 && began.elapsed() < TIME_TO_ANSWER;
            if !(is_response && self.hub.rest.send(request).await.is_ok()) {
                place.outbox.create(page).await?;
            }
        }
        Ok(())
    }

    async fn run(&self, here: &Arc<Place>, order: Order<'_>) -> Result<Output> {
        if self.hub.stopping.is_cancelled() {
            return Err(AgentError::refused("papercup is stopping; try again when it is back"));
        }
        let place = &self.place_of_approval().await?.unwrap_or_else(|| here.clone());
        let name = match order {
            Order::Slash(data) => data.name.as_str(),
            Order::Button(line) => line.trim_start_matches('/').split(' ').next().unwrap_or(line),
        };
        let woken = match name {
            BIND => return self.bind(place).await,
            UNBIND => return unbind(place).await,
            // None of these is worth starting an agent for, or may fail because that does.
            "hangup" if place.agent().is_none() && place.record().session.is_some() => {
                place.close().await?;
                self.hub.board.store().sync().await?;
                return Ok("Hung up.".into());
            }
            "pickup" | "resume" | "help" => Ok(()),
            _ => place.wake().await.map(drop),
        };
        let desk = place.desk(self.seat(place)).await?;
        let outcome = match order {
            Order::Slash(data) => desk.run(name, arguments(data)).await,
            Order::Button(line) => desk.run_line(line).await,
        };
        let mut output = match (outcome, woken) {
            (Err(AgentError::NoSession), Err(why)) => return Err(why),
            (outcome, _) => outcome?,
        };
        if name == "help" {
            let lines = slash::own_commands().map(|spec| format!("\n- `{spec}`: {}", spec.about));
            output.text.extend(lines);
        }
        if let Some(prompt) = output.prompt.take() {
            let agent = desk.agent()?;
            let holder = self.hub.records.holder(agent.id()).unwrap_or(place.id);
            self.hub.place(holder).submit(&agent, prompt.into()).await?;
        }
        Ok(output)
    }

    /// Where the session is held whose approval the clicked message asks for.
    async fn place_of_approval(&self) -> Result<Option<Arc<Place>>> {
        let Some(message) = &self.interaction.message else { return Ok(None) };
        let session = news::session_asking_in(&self.hub, message.id).await?;
        let holder = session.and_then(|session| self.hub.records.holder(session));
        Ok(holder.map(|channel| self.hub.place(channel)))
    }

    async fn bind(&self, place: &Place) -> Result<Output> {
        let now = self.interaction.id.cast();
        place
            .update(|record| {
                record.listen_from(now);
                record.is_bound = true;
            })
            .await?;
        self.hub.board.store().sync().await?;
        Ok("Bound. What allowed users write here goes to the agent, until /unbind.".into())
    }

    fn seat(&self, place: &Arc<Place>) -> Seat {
        Seat { place: place.clone(), user: Some((self.user, self.interaction.id.cast())) }
    }

    /// Answers for the user's eyes alone.
    async fn whisper(&self, text: String) -> Result<(), BotError> {
        let page = Post::from(text).pages(&self.hub.redactor).pop().unwrap_or_default();
        self.acknowledge(Callback::Message, page.private_body()).await
    }

    async fn acknowledge(&self, callback: Callback, data: Value) -> Result<(), BotError> {
        let Interaction { id, token, .. } = &self.interaction;
        let mut body = json!({"type": callback as u8});
        if !data.is_null() {
            body["data"] = data;
        }
        let request = Request::new(Method::Post, format!("interactions/{id}/{token}/callback"));
        match self.hub.rest.send(request.json(body)).await {
            // The answer to an earlier try was lost.
            Err(error) if error.has_code(BotError::ALREADY_ACKNOWLEDGED) => Ok(()),
            outcome => outcome.map(drop),
        }
    }
}

async fn unbind(place: &Place) -> Result<Output> {
    if !place.record().is_bound {
        return Err(AgentError::refused("this channel is not bound; /hangup closes a session"));
    }
    place.update(|record| record.is_bound = false).await?;
    place.close().await?;
    place.hub.board.store().sync().await?;
    Ok("Unbound. Mention me or use /pickup to start a session.".into())
}

fn arguments(data: &CommandData) -> Args {
    let given = data.options.iter().filter_map(|option| match &option.value {
        CommandOptionValue::String(value) => Some((option.name.as_str(), value.as_str())),
        _ => None,
    });
    given.collect()
}
