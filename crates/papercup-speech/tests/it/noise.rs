//! Noisy scenes, replayed through a gate that listens for one caller.

use std::ops::Range;

use papercup_speech::{Activity, SpeechGate};

use crate::scene::{
    CALLER_LEVEL, SECOND, Scene, at_level, babble, below_caller, bystander, recording, sentence,
};

const END_OF_TURN: usize = SECOND / 2;

impl Scene {
    /// The turns that a call would take, using the gate as a call does.
    fn turns(&self) -> Vec<Range<usize>> {
        let mut gate = SpeechGate::default().for_one_caller();
        let (mut turns, mut began, mut stopped, mut now) = (Vec::new(), None, None, 0);
        for frame in self.samples.chunks(160) {
            now += frame.len();
            for activity in gate.push(frame) {
                match activity {
                    Activity::Started { at } => (began, stopped) = (began.or(Some(at)), None),
                    Activity::Stopped { at } => stopped = Some(at),
                }
            }
            let Some(end) = stopped.take_if(|at| now - *at as usize >= END_OF_TURN) else {
                continue;
            };
            let sound = began.take().unwrap()..end;
            if gate.is_caller(&sound) {
                gate.learn_caller(&sound);
                turns.push(sound.start as usize..sound.end as usize);
            } else {
                gate.set_aside(&sound);
            }
        }
        turns
    }

    /// Each sentence is heard from near its start to near its end, and nothing else is.
    #[track_caller]
    fn assert_only_the_caller_is_heard(&self) {
        self.assert_only_the_caller_is_heard_after(0);
    }

    #[track_caller]
    fn assert_only_the_caller_is_heard_after(&self, position: usize) {
        let turns = self.turns();
        let overlaps = |a: &Range<usize>, b: &Range<usize>| a.start < b.end && b.start < a.end;
        let is_real = |turn| self.sentences.iter().any(|sentence| overlaps(turn, sentence));
        assert!(
            turns.iter().filter(|turn| turn.start > position).all(is_real),
            "{turns:?} for {:?}",
            self.sentences
        );
        for sentence in &self.sentences {
            let parts: Vec<_> = turns.iter().filter(|turn| overlaps(turn, sentence)).collect();
            let (Some(first), Some(last)) = (parts.first(), parts.last()) else {
                panic!("{sentence:?} is not among {turns:?}");
            };
            assert!(first.start < sentence.start + SECOND * 3 / 4, "{parts:?} for {sentence:?}");
            assert!(last.end.abs_diff(sentence.end) < SECOND * 3 / 4, "{parts:?} for {sentence:?}");
        }
    }
}

#[test]
fn in_babble_each_turn_ends_with_the_callers_sentence() {
    for from in [0, 6 * SECOND] {
        let mut scene = Scene::of_six_turns().with_noise(&babble(), 10.0, from);
        if from == 0 {
            // The call begins in the noise, some seconds before the caller speaks.
            let lead: Vec<_> = at_level(&babble(), below_caller(10.0))[..4 * SECOND].into();
            scene.samples.splice(..0, lead);
            scene
                .sentences
                .iter_mut()
                .for_each(|it| *it = it.start + 4 * SECOND..it.end + 4 * SECOND);
        }
        scene.assert_only_the_caller_is_heard();
    }
}

/// They begin a little before the caller's second sentence.
fn with_bystander(decibels_below: f32) -> Scene {
    Scene::of_six_turns().with_noise(&bystander(), decibels_below, 9 * SECOND)
}

#[test]
fn a_distant_bystander_takes_no_turn() {
    with_bystander(22.0).assert_only_the_caller_is_heard();
    with_bystander(30.0).assert_only_the_caller_is_heard();
}

/// Until then, they cannot be told from a caller who has dropped their voice.
#[test]
fn a_near_bystander_takes_no_turn_once_the_caller_has_talked_over_them() {
    let scene = with_bystander(15.0);
    scene.assert_only_the_caller_is_heard_after(scene.sentences[1].start);
}

#[test]
fn in_a_quiet_room_a_caller_who_drops_or_says_one_word_is_heard() {
    let word = recording("cards/001", CALLER_LEVEL)[..SECOND * 2 / 5].to_vec();
    let soft = below_caller(10.0);
    let utterances = [
        sentence(0, CALLER_LEVEL),
        sentence(1, soft),
        word.clone(),
        sentence(2, CALLER_LEVEL),
        at_level(&word, soft),
        [sentence(0, CALLER_LEVEL), sentence(4, soft)].concat(),
    ];
    Scene::new(utterances).assert_only_the_caller_is_heard();
}

#[test]
fn a_sound_without_words_becomes_the_background_unless_it_is_as_loud_as_the_caller() {
    for (decibels_below, is_background) in [(12.0, true), (2.0, false)] {
        let mut gate = SpeechGate::default().for_one_caller();
        let sound = |level| [sentence(0, level), vec![0.0; SECOND]].concat();
        let len = sound(CALLER_LEVEL).len() as u64;
        gate.push(&sound(CALLER_LEVEL));
        gate.learn_caller(&(0..len));
        gate.push(&sound(below_caller(decibels_below)));
        gate.set_aside(&(len..2 * len));
        gate.push(&vec![0.0; 10 * SECOND]);
        assert_eq!(gate.has_background(), is_background, "{decibels_below}");
        gate.push(&vec![0.0; 25 * SECOND]);
        assert!(!gate.has_background());
    }
}

#[test]
fn a_gate_that_awaits_the_caller_keeps_no_crowd_out_before_their_first_turn() {
    for awaits in [false, true] {
        let mut gate = SpeechGate::default().for_one_caller();
        if awaits {
            gate.await_caller();
        }
        gate.push(&at_level(&babble(), CALLER_LEVEL)[..8 * SECOND]);
        assert_eq!(gate.has_background(), !awaits);
    }
}

#[test]
fn a_caller_who_has_moved_far_away_is_heard_again_once_their_level_is_forgotten() {
    let mut gate = SpeechGate::default().for_one_caller();
    let mut position = 0;
    let mut hear = |gate: &mut SpeechGate, level| {
        let sound = [sentence(0, level), vec![0.0; SECOND]].concat();
        gate.push(&sound);
        position += sound.len() as u64;
        position - sound.len() as u64..position
    };
    let near = hear(&mut gate, CALLER_LEVEL);
    gate.learn_caller(&near);
    let far = hear(&mut gate, below_caller(22.0));
    assert!(!gate.is_caller(&far) && gate.has_background());
    gate.forget_caller();
    let far = hear(&mut gate, below_caller(22.0));
    assert!(gate.is_caller(&far));
}
