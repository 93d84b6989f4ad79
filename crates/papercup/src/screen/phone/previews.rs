//! A sentence in each voice. It is made once and kept, since Realtime bills for it.

use std::{convert::Infallible, fs, future, time::Duration};

use anyhow::Result;
use papercup_agent::{Budget, Engine, Spender};
use papercup_audio::{Audio, Playback, file};
use papercup_speech::Synthesizer;
use tokio::{sync::watch, task::spawn_blocking, time::sleep};

use super::Phone;
use crate::{call_choices::CallChoices, context, screen::ui::Kind};

/// Voices that the cursor only passes over are not played.
const SETTLE: Duration = Duration::from_millis(250);
const SENTENCE: &str = "Hello. What shall we work on today?";
const IN_ANY_LANGUAGE: &str = "1, 2, 3, 4, 5.";

pub(super) struct Previews<'a> {
    pub(super) phone: &'a Phone,
    pub(super) budget: &'a Budget,
    pub(super) engine: Engine,
}

impl Previews<'_> {
    /// Plays the voice that the cursor rests on.
    pub(super) async fn follow(
        &self,
        mut cursor: watch::Receiver<usize>,
        voices: &[String],
        playback: &Playback,
    ) -> Infallible {
        while cursor.changed().await.is_ok() {
            playback.clear();
            let voice = &voices[*cursor.borrow_and_update()];
            let rests = || cursor.has_changed().is_ok_and(|moved| !moved);
            sleep(SETTLE).await;
            let play = async {
                let audio = self.sample(voice).await?;
                if rests() {
                    playback.enqueue(audio).await?;
                }
                anyhow::Ok(())
            };
            if rests()
                && let Err(error) = play.await
            {
                self.phone
                    .outbox
                    .line(Kind::Problem, format!("no preview of {voice}: {error:#}"))
                    .await;
            }
        }
        future::pending().await
    }

    async fn sample(&self, voice: &str) -> Result<Audio> {
        let mut choices = CallChoices::default();
        choices.set_voice(self.engine, voice.into());
        let calls = choices.voices(&self.phone.calls, &self.phone.settings);
        let realtime = calls.realtime.as_ref().filter(|_| self.engine == Engine::Realtime);
        let maker = realtime.map_or("local", |options| options.session.model.as_str());
        let name = format!("{maker}-{voice}.wav").replace(std::path::is_separator, "_");
        let folder = context::user_dirs()?.cache_dir().join("previews");
        let (path, same) = (folder.join(&name), folder.join(&name));
        if let Ok(kept) = spawn_blocking(move || file::read(same, papercup_realtime::RATE)).await? {
            return Ok(kept);
        }

        let (audio, spending) = match realtime {
            Some(options) => {
                self.budget.check().await?;
                let preview =
                    papercup_realtime::preview(&options.endpoint, &options.session).await?;
                (
                    preview.audio,
                    Some(papercup_call::realtime_cost(&options.session, &preview.usage)),
                )
            }
            None => {
                let voices = calls.speech.voices.load().await?;
                let text = if voices.language() == "en" { SENTENCE } else { IN_ANY_LANGUAGE };
                (voices.synthesize(text).await?, None)
            }
        };
        let kept = spawn_blocking(move || {
            fs::create_dir_all(folder)?;
            file::write_wav(path, &audio)?;
            anyhow::Ok(audio)
        });
        if let Some(spending) = spending {
            self.budget.spend(Spender::Realtime, spending).await?;
        }
        kept.await?
    }
}
