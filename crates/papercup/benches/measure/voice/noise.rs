//! The same six turns in a quiet room and in noisy ones.

use std::time::Duration;

use papercup_audio::SampleRate;
use papercup_testkit::room::{Side, rms};

use super::{
    Talk,
    scene::{SECOND, Scene, babble, bystander},
    script,
};
use crate::figures::Figures;

pub(super) fn run(start: impl Fn() -> Talk) {
    let quiet = Scene::of_six_turns();
    let noisy = |noise: Vec<f32>, decibels_below| {
        // Beginning after the first sentence leaves that one to mark the time on the tape.
        Scene::of_six_turns().with_noise(&noise, decibels_below, 4 * SECOND)
    };
    for (name, scene) in [
        ("In quiet", &quiet),
        ("In babble 10 dB below the caller", &noisy(babble(), 10.0)),
        ("Beside a talker 20 dB below the caller", &noisy(bystander(), 20.0)),
    ] {
        let talk = start();
        script(&talk.app, 1);
        let began = talk.room.say(&scene.samples).start - sounds(&quiet.samples)[0];
        let at = |position| began + SampleRate::SPEECH.duration_of(position);
        let next_starts = quiet.sentences.iter().skip(1).map(|it| it.start);
        let gaps: Vec<_> = (quiet.sentences.iter().zip(next_starts.chain([quiet.samples.len()])))
            .filter_map(|(sentence, next)| {
                let end = at(sentence.start) + *sounds(&quiet.samples[sentence.clone()]).last()?;
                Some(talk.room.sounds(Side::Loudspeaker, end..at(next)).first()?.start - end)
            })
            .collect();
        Figures::print_header(name);
        if !gaps.is_empty() {
            let figures: Figures = gaps.iter().copied().collect();
            figures.print("caller's last sound to the reply's first");
        }
        let (turns, requests) = (quiet.sentences.len(), talk.app.model.requests().len());
        println!("answered {} of {turns} turns, with {requests} requests", gaps.len());
    }
}

/// When there is sound as the room counts it: each 10 ms above -40 dB.
fn sounds(samples: &[f32]) -> Vec<Duration> {
    let windows = (0..).zip(samples.chunks(SECOND / 100));
    let audible = windows.filter(|(_, window)| rms(window) > 0.01);
    audible.map(|(index, _)| Duration::from_millis(10) * index).collect()
}
