//! The two calls. Each lasts the whole run, and its replies are numbered.

use std::{
    sync::atomic::{AtomicUsize, Ordering::Relaxed},
    time::Duration,
};

use papercup_testkit::{
    discord::{Discord, Network},
    model::{Reply, Request},
    room::{Room, Side},
};

use super::Soak;
use crate::{
    app::{PATIENCE, Process},
    on_discord::{call, recording},
    voices::{AMIABLE, Voice, YOUNG_MAN},
};

/// Tells the room's requests from the bot's.
pub(super) const ROOM_MODEL: &str = "room";
/// Neither pauses long enough to be taken for two turns.
const VOICES: [Voice; 2] = [YOUNG_MAN, AMIABLE];
const BETWEEN_TURNS: Duration = Duration::from_secs(15);
const QUIET: Duration = Duration::from_secs(2);
const ANSWER: &str = "This is answer number ";

/// How often each caller has spoken.
#[derive(Default)]
pub(super) struct Numbers {
    on_discord: AtomicUsize,
    in_room: AtomicUsize,
}

impl Numbers {
    pub(super) fn reply(&self, request: &Request) -> Reply {
        let number = if request.model() == ROOM_MODEL { &self.in_room } else { &self.on_discord };
        Reply::text(answer(number.load(Relaxed)))
    }
}

fn answer(number: usize) -> String {
    format!("{ANSWER}{number}.")
}

/// Returns the number of turns.
pub(super) async fn on_discord(soak: &Soak<'_>, numbers: &Numbers) -> usize {
    let (caller, recordings) = (soak.discord.owner(), VOICES.map(recording));
    call(soak.discord, &caller, "call").await;
    while soak.pause(BETWEEN_TURNS).await {
        let number = numbers.on_discord.fetch_add(1, Relaxed) + 1;
        caller.speak(&recordings[number % VOICES.len()], Network::poor(number as u64)).await;
        soak.await_text(Discord::TEXT, &answer(number)).await;
        soak.discord.bot_speech(QUIET).await;
    }
    numbers.on_discord.load(Relaxed)
}

/// Gives back what it was given, with the number of turns.
pub(super) async fn in_room(
    soak: &Soak<'_>,
    numbers: &Numbers,
    mut room: Room,
    mut talk: Process,
) -> (Room, Process, usize) {
    while soak.pause(BETWEEN_TURNS).await {
        let number = numbers.in_room.fetch_add(1, Relaxed) + 1;
        let turn = tokio::task::spawn_blocking(move || {
            let said = room.say(&VOICES[number % VOICES.len()].samples());
            talk.expect(&answer(number));
            room.await_sound(Side::Loudspeaker, said.start, PATIENCE).expect("a spoken reply");
            assert!(room.await_quiet(Side::Loudspeaker, QUIET, PATIENCE));
            (room, talk)
        });
        (room, talk) = turn.await.unwrap();
    }
    (room, talk, numbers.in_room.load(Relaxed))
}

/// A call's transcript must hold each answer, in order, and at most one after each mark that the
/// caller was `heard`. An utterance that a pause or lost packets split gets its answer twice.
pub(super) fn check(transcript: &str, heard: &str, turns: usize) {
    let is_doubled = transcript.split(heard).any(|turn| turn.matches(ANSWER).count() > 1);
    let numbers = transcript.split(ANSWER).skip(1).map(|rest| rest.split('.').next()?.parse().ok());
    let mut numbers: Vec<_> = numbers.collect();
    numbers.dedup();
    assert!(
        !is_doubled && numbers.into_iter().eq((1..=turns).map(Some)),
        "{turns} turns were answered with:\n{transcript}"
    );
}
