//! `/voice settings`: a menu of pickers.

use std::sync::Arc;

use anyhow::{Result, ensure};
use papercup_agent::{Desk, Engine};
use papercup_audio::device::{self, Device};
use papercup_realtime::Voice;
use tokio::sync::watch;

use super::{Phone, previews::Previews};
use crate::{
    call_choices::{self, CallChoices},
    screen::ui::Kind,
    settings::{LOCAL_VOICE, OPENAI_KEY, REALTIME_VOICE, SPEECH_URL},
};

const ENGINES: [Engine; 2] = [Engine::Local, Engine::Realtime];

impl Phone {
    pub(super) async fn edit_settings(self: &Arc<Self>, desk: &Desk) -> Result<String> {
        let (agent, store) = (desk.agent()?, desk.switchboard().store());
        let engine = || agent.session().settings.engine.unwrap_or_default();
        let mut choices = CallChoices::load(store).await?;
        let (before, mut row) = ((engine(), choices.clone()), 0);
        loop {
            let listed = device::list().await?;
            let voice = choices.voices(&self.calls, &self.settings).voice_and_model(engine()).0;
            let menu = vec![
                format!("Voice        {voice}"),
                format!(
                    "Microphone   {}",
                    call_choices::name_of(&listed.microphones, choices.microphone.as_deref())
                ),
                format!(
                    "Loudspeaker  {}",
                    call_choices::name_of(&listed.loudspeakers, choices.loudspeaker.as_deref())
                ),
                format!("Engine       {}", engine()),
            ];
            let Some(chosen) = self.pick("Call settings", menu, row).await else { break };
            row = chosen;
            let outcome = match row {
                0 => self.pick_voice(desk, engine(), &voice, &mut choices).await,
                1 => {
                    self.pick_device("Microphone", &listed.microphones, &mut choices.microphone)
                        .await
                }
                2 => {
                    self.pick_device("Loudspeaker", &listed.loudspeakers, &mut choices.loudspeaker)
                        .await
                }
                _ => self.pick_engine(desk, engine()).await,
            };
            if let Err(error) = outcome {
                self.outbox.line(Kind::Problem, format!("{error:#}")).await;
            }
            choices.save(store).await?;
        }
        if (engine(), choices) == before {
            return Ok("Nothing changed.".into());
        }
        // Starting the call anew would cancel a turn.
        if self.call().is_none() || agent.status().unfinished_turns > 0 {
            return Ok("Saved, for the next call.".into());
        }
        self.start(&agent).await?;
        Ok("Saved, and in use now.".into())
    }

    async fn pick(&self, title: &str, items: Vec<String>, first: usize) -> Option<usize> {
        self.outbox.pick(title, items, watch::Sender::new(first)).await
    }

    async fn pick_engine(&self, desk: &Desk, current: Engine) -> Result<()> {
        let first = ENGINES.iter().position(|engine| *engine == current).unwrap_or_default();
        let picked = self.pick("Engine", ENGINES.map(|it| it.to_string()).into(), first).await;
        if let Some(index) = picked.filter(|index| *index != first) {
            for notice in
                desk.change(move |settings| settings.engine = Some(ENGINES[index])).await?
            {
                self.outbox.line(Kind::Note, notice).await;
            }
        }
        Ok(())
    }

    async fn pick_device(
        &self,
        title: &str,
        devices: &[Device],
        id: &mut Option<String>,
    ) -> Result<()> {
        ensure!(!devices.is_empty(), "no {} is connected", title.to_lowercase());
        let ids: Vec<_> =
            [None].into_iter().chain(devices.iter().map(|it| Some(it.id.clone()))).collect();
        let names = ids.iter().map(|id| call_choices::name_of(devices, id.as_deref())).collect();
        let first = ids.iter().position(|it| *it == *id).unwrap_or_default();
        if let Some(index) = self.pick(title, names, first).await {
            id.clone_from(&ids[index]);
        }
        Ok(())
    }

    async fn pick_voice(
        &self,
        desk: &Desk,
        engine: Engine,
        current: &str,
        choices: &mut CallChoices,
    ) -> Result<()> {
        let (setting, mut names) = match engine {
            Engine::Realtime => {
                ensure!(self.calls.realtime.is_some(), "{} is not set", OPENAI_KEY.name);
                (REALTIME_VOICE, Voice::ALL.iter().map(Voice::to_string).collect())
            }
            _ if self.calls.speech.served_by().is_some() => (SPEECH_URL, Vec::new()),
            _ => (LOCAL_VOICE, self.calls.models.voices_at_hand().await?),
        };
        let is_fixed = self.settings.get(&setting).is_some();
        ensure!(
            !is_fixed,
            "{} sets the voice; remove that setting to choose one here",
            setting.name
        );
        let first = names.iter().position(|name| name == current).unwrap_or_else(|| {
            names.insert(0, current.into());
            0
        });

        let (playback, hangup) =
            device::loudspeaker(choices.devices(false).await?.loudspeaker).await?;
        // A preview is not part of the call, so its echo would not be cancelled.
        let unmuted = self.call().filter(|call| !call.is_muted());
        unmuted.iter().for_each(|call| call.set_muted(true));
        let (selected, moves) = watch::channel(first);
        let previews = Previews { phone: self, budget: desk.switchboard().budget(), engine };
        let picked = tokio::select! {
            picked = self.outbox.pick("Voice: move to hear one", names.clone(), selected) => picked,
            never = previews.follow(moves, &names, &playback) => match never {},
        };
        let closed = hangup.close().await;
        unmuted.iter().for_each(|call| call.set_muted(false));
        if let Some(index) = picked {
            choices.set_voice(engine, names.swap_remove(index));
        }
        Ok(closed?)
    }
}
