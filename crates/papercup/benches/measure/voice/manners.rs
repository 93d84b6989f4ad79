//! How a call behaves when the caller talks over it, pauses, talks for long, or is silent.

use std::{thread::sleep, time::Duration};

use papercup_testkit::{
    model::Reply,
    room::{RATE, Side},
};

use super::{Talk, said_by_papercup};
use crate::{
    app::PATIENCE,
    figures::Figures,
    usage,
    voices::{self, words},
};

const SECOND: Duration = Duration::from_secs(1);
/// Each is said with 0.9 s of silence between its halves.
const HALVES: [(&str, &str); 6] = [
    ("Rename the second module to", "something shorter."),
    ("Could you run the tests with", "the coverage report?"),
    ("Open the settings page and", "remove the banner."),
    ("I think we should move the", "timeout into the client."),
    ("What would happen if", "the server restarts?"),
    ("Compare this branch with the one that", "we merged on Monday."),
];

pub(super) fn talk_over(talk: &mut Talk) {
    let mut stops = Figures::default();
    talk.app.model.otherwise(Reply::text(
        "There is a great deal more to tell about this module. ".repeat(20),
    ));
    let mut asked = talk.room.say(&voices::YOUNG_MAN.samples());
    for voice in voices::ALL {
        let reply = talk.room.await_sound(Side::Loudspeaker, asked.end, PATIENCE).unwrap();
        talk.room.await_time(reply + SECOND);
        asked = talk.room.say(&voice.samples());
        let overlap = talk.room.sounds(Side::Loudspeaker, asked.start..asked.end);
        // The caller may have begun between two sentences.
        overlap.last().into_iter().for_each(|sound| stops.add(sound.end - asked.start));
    }
    stops.print("caller's first sound to the reply's last");
    talk.turn(0, &voices::YOUNG_MAN.samples());
}

pub(super) fn pause(talk: &mut Talk) {
    let mut waited = 0;
    // The second half alone would be a prompt without the first's opening.
    let opening = |half| words(half).split(' ').nth(1).unwrap().to_owned();
    for (turn, (before, after)) in HALVES.into_iter().enumerate() {
        let [before, rest] = [before, after].map(|half| said_by_papercup(&talk.app, half));
        let start = talk.room.now();
        let (said, _) =
            talk.turn(turn, &[before, vec![0.0; RATE as usize * 9 / 10], rest].concat());
        let kept_quiet = talk.room.sounds(Side::Loudspeaker, start..said.end).is_empty();
        let prompt = words(&talk.app.model.last_request().prompt());
        waited += usize::from(kept_quiet && prompt.contains(&opening(HALVES[turn].0)));
    }
    println!("answered the whole sentence after {waited} of {} pauses in its middle", HALVES.len());
}

pub(super) fn long_utterance(talk: &mut Talk) {
    let (short, long) = (voices::YOUNG_MAN, voices::monologue(30 * SECOND));
    for (name, samples) in
        [("reply after 3 s of speech", short.samples()), ("reply after 30 s of speech", long)]
    {
        let gaps: Figures = (0..3).map(|turn| talk.turn(turn, &samples).1).collect();
        assert!(words(&talk.app.model.last_request().prompt()).contains(short.says));
        gaps.print(name);
    }
}

pub(super) fn silence(talk: &mut Talk) {
    let (pid, length) = (talk.process.child.id(), 20 * SECOND);
    let before = usage::cpu_time(pid);
    sleep(length);
    let share = (usage::cpu_time(pid) - before).div_duration_f64(length);
    println!("CPU on a silent line: {:.1}% of a core", share * 100.0);
}

/// `talk` is in a room with echo.
pub(super) fn echo(talk: &mut Talk) {
    let turns = &voices::ALL[..4];
    let mut answered_itself = 0;
    for (turn, voice) in turns.iter().enumerate() {
        super::script(&talk.app, turn);
        let said = talk.room.say(&voice.samples());
        talk.room.await_sound(Side::Loudspeaker, said.end, PATIENCE).unwrap();
        let asked = talk.app.model.requests().len();
        assert!(talk.room.await_quiet(Side::Loudspeaker, 3 * SECOND, PATIENCE));
        answered_itself += usize::from(talk.app.model.requests().len() > asked);
    }
    println!("answered its own echo in {answered_itself} of {} turns", turns.len());
}
