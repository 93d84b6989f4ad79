use proptest::{prelude::*, test_runner::RngSeed};

use super::*;

#[derive(Default)]
struct Scene {
    floor: Floor,
    tries: Vec<Range<u64>>,
}

impl Scene {
    fn with_drafts() -> Self {
        Self { floor: Floor { drafts: true, ..Floor::default() }, ..Self::default() }
    }

    fn start(&mut self, at: u64) -> Vec<Order> {
        self.floor.advance(ms(at + 100), [Activity::Started { at: ms(at) }], None);
        self.orders()
    }

    fn stop(&mut self, at: u64) -> Vec<Order> {
        self.floor.advance(ms(at + 200), [Activity::Stopped { at: ms(at) }], None);
        self.orders()
    }

    fn waver(&mut self, sound: Range<u64>) -> Vec<Order> {
        self.floor.advance(ms(sound.end), [], Some(ms(sound.start)));
        self.orders()
    }

    fn until(&mut self, now: u64) -> Vec<Order> {
        self.floor.advance(ms(now), [], None);
        self.orders()
    }

    /// The result of the transcription that was ordered `index`th.
    fn words(&mut self, index: usize, text: &str) -> Vec<Order> {
        self.floor.transcribed(&self.tries[index], words(text));
        self.orders()
    }

    fn orders(&mut self) -> Vec<Order> {
        let orders: Vec<_> = std::iter::from_fn(|| self.floor.next_order()).collect();
        for order in &orders {
            if let Order::Transcribe { audio, .. } = order {
                self.tries.push(audio.clone());
            }
        }
        orders
    }
}

fn words(text: &str) -> Words {
    let ending = if text.ends_with('…') { Ending::Unfinished } else { Ending::Finished };
    Words { text: text.into(), language: None, ending }
}

fn transcribe(from: u64, to: u64) -> Order {
    Order::Transcribe { audio: ms(from)..ms(to), is_draft: false }
}

fn guess(text: &str, ended_at: u64) -> Order {
    Order::Guess { words: words(text), ended_at: ms(ended_at) }
}

fn answer(text: &str, ended_at: u64) -> Order {
    Order::Answer { words: words(text), ended_at: ms(ended_at) }
}

#[test]
fn guesses_during_the_pause_and_answers_when_it_has_lasted() {
    let mut scene = Scene::default();
    assert_eq!(scene.start(1000), [Order::Hold { since: ms(1000) }]);
    assert_eq!(scene.waver(3000..3100), []);
    assert_eq!(scene.stop(3000), [transcribe(700, 3200)]);
    assert_eq!(scene.words(0, "run the tests"), [guess("run the tests", 3000)]);
    assert_eq!(scene.until(3490), []);
    assert_eq!(scene.until(3500), [answer("run the tests", 3000)]);
    assert!(scene.floor.is_quiet());
}

#[test]
fn drafts_follow_the_speech_one_at_a_time_and_the_last_try_begins_early() {
    let draft = |to| Order::Transcribe { audio: ms(700)..ms(to), is_draft: true };
    let mut scene = Scene::with_drafts();
    scene.start(1000);
    assert_eq!(scene.until(1690), []);
    assert_eq!(scene.until(1700), [draft(1700)]);
    assert_eq!(scene.until(2500), []);
    scene.words(0, "run");
    assert_eq!(scene.until(2600), [draft(2600)]);
    assert_eq!(scene.waver(3000..3100), [transcribe(700, 3100)]);
    assert_eq!(scene.words(2, "run the tests"), [guess("run the tests", 3000)]);
    assert_eq!(scene.words(1, "run the"), []);
    assert_eq!(scene.stop(3000), []);
}

#[test]
fn over_a_background_a_guess_waits_for_the_pause_and_noise_is_let_go_at_once() {
    let mut scene = Scene::with_drafts();
    scene.floor.has_background = true;
    scene.start(1000);
    assert_eq!(scene.waver(1400..1450), []);
    assert_eq!(scene.waver(1400..1500), [transcribe(400, 1500)]);
    assert_eq!(scene.words(0, "run it"), []);
    assert_eq!(scene.stop(1400), [guess("run it", 1400)]);
    scene.until(2000);

    scene.start(5000);
    scene.stop(5200);
    assert_eq!(scene.words(1, ""), [Order::Release]);
}

#[test]
fn a_sound_after_the_early_try_gets_a_new_one() {
    let mut scene = Scene::with_drafts();
    scene.start(1000);
    scene.waver(1300..1400);
    scene.words(0, "mill");
    scene.until(1420);
    assert_eq!(scene.stop(1450), [transcribe(700, 1650)]);
    assert_eq!(scene.words(1, "milk"), [Order::Retract, guess("milk", 1450)]);
}

#[test]
fn a_slow_transcription_is_answered_the_moment_it_is_done() {
    let mut scene = Scene::default();
    scene.start(1000);
    scene.stop(3000);
    assert_eq!(scene.until(5000), []);
    assert_eq!(scene.words(0, "run the tests"), [answer("run the tests", 3000)]);
}

#[test]
fn going_on_takes_the_guess_back_and_transcribes_the_sentence_whole() {
    let mut scene = Scene::default();
    scene.start(1000);
    scene.stop(2000);
    assert_eq!(scene.words(0, "rename it"), [guess("rename it", 2000)]);
    assert_eq!(scene.waver(2450..2520), []);
    assert_eq!(scene.start(2450), [Order::Retract]);
    assert_eq!(scene.floor.needs_audio_from(), ms(550));
    assert_eq!(scene.stop(4000), [transcribe(700, 4200)]);
    scene.until(4500);
    assert_eq!(scene.words(1, "rename it now"), [answer("rename it now", 4000)]);
}

#[test]
fn a_sound_that_adds_no_words_leaves_the_guess_standing() {
    let mut scene = Scene::default();
    scene.start(1000);
    scene.stop(2000);
    assert_eq!(scene.words(0, "Run it."), [guess("Run it.", 2000)]);
    scene.start(2250);
    scene.stop(2400);
    assert_eq!(scene.words(1, "run it"), []);
    assert_eq!(scene.until(2900), [answer("Run it.", 2400)]);
}

#[test]
fn a_draft_that_closes_the_turn_is_answered_although_the_sound_goes_on() {
    let mut scene = Scene::with_drafts();
    scene.start(1000);
    scene.until(3000);
    scene.until(3200);
    scene.floor.end_turn_with(&scene.tries[0]);
    assert_eq!(scene.words(0, "run it"), [answer("run it", 3000)]);
    assert_eq!(scene.stop(6000), [transcribe(3000, 6200)]);
    assert_eq!(scene.words(1, "stop")[0], Order::Hold { since: ms(3000) });
}

#[test]
fn the_talk_key_drops_the_sound_before_it_and_holds_the_reply_whenever_it_is_pushed() {
    let hold = |since| Order::Hold { since: ms(since) };
    let mut scene = Scene::default();
    scene.start(1000);
    scene.until(3000);
    scene.floor.push_key();
    assert_eq!(scene.until(5000), [hold(3000)]);
    scene.floor.release_key();
    assert_eq!(scene.until(5100), [transcribe(3000, 5000)]);
    scene.floor.push_key();
    assert_eq!(scene.words(0, "run it"), [hold(5100), answer("run it", 5000), hold(5000)]);
    scene.until(6000);
    scene.floor.release_key();
    assert_eq!(scene.orders(), [transcribe(5100, 6000)]);
    assert_eq!(scene.words(1, "now"), [answer("now", 6000)]);
    assert!(scene.floor.is_quiet());
}

#[test]
fn someone_who_stops_in_mid_sentence_gets_time_to_think() {
    let mut scene = Scene::default();
    scene.start(1000);
    scene.stop(2000);
    assert_eq!(scene.words(0, "rename it to…"), []);
    assert_eq!(scene.until(3390), []);
    assert_eq!(scene.until(3990), [guess("rename it to…", 2000)]);
    assert_eq!(scene.until(4000), [answer("rename it to…", 2000)]);
}

#[test]
fn a_click_or_a_cough_ducks_the_reply_and_asks_nothing() {
    let mut scene = Scene::default();
    assert_eq!(scene.waver(500..530), []);
    assert_eq!(scene.waver(500..550), [Order::Duck]);
    assert_eq!(scene.until(570), [Order::Release]);
    scene.start(1000);
    scene.stop(1200);
    scene.words(0, "");
    assert_eq!(scene.until(1700), [Order::Release]);
}

#[test]
fn a_long_utterance_is_transcribed_in_parts_and_joined_in_order() {
    let mut scene = Scene::default();
    scene.start(300);
    assert_eq!(scene.stop(12_000), [transcribe(0, 12_200)]);
    assert_eq!(scene.start(12_300), []);
    assert_eq!(scene.until(37_200), [transcribe(12_200, 37_200)]);
    assert_eq!(scene.stop(40_000), [transcribe(37_200, 40_200)]);
    scene.until(41_000);
    scene.words(2, "three");
    scene.words(0, "one");
    assert_eq!(scene.words(1, "two"), [answer("one two three", 40_000)]);
}

#[test]
fn endless_noise_does_not_keep_a_question_from_being_answered() {
    let mut scene = Scene::default();
    scene.start(300);
    scene.until(25_000);
    assert_eq!(scene.words(0, "are you there"), []);
    scene.until(50_000);
    assert_eq!(scene.words(1, ""), [answer("are you there", 25_000)]);
    scene.until(75_000);
    assert_eq!(scene.words(2, "stop"), [Order::Hold { since: ms(50_000) }]);
}

#[test]
fn silence_after_a_cut_is_not_transcribed() {
    let mut scene = Scene::with_drafts();
    scene.start(300);
    assert_eq!(scene.waver(20_000..20_100), [transcribe(0, 20_100)]);
    assert_eq!(scene.waver(20_000..20_150), []);
    assert_eq!(scene.stop(20_000), []);
    assert_eq!(scene.words(0, "all of it"), [guess("all of it", 20_000)]);
}

#[test]
fn endless_talk_is_handed_over_after_ten_minutes() {
    let mut scene = Scene::default();
    scene.start(0);
    let handed_over = (1..100).find(|&part| {
        scene.until(25_000 * part);
        !scene.words(part as usize - 1, "news").is_empty()
    });
    assert_eq!(handed_over, Some(24));
}

#[test]
fn input_that_ends_in_mid_word_is_still_answered() {
    let mut scene = Scene::default();
    scene.start(300);
    scene.until(2000);
    scene.floor.input_ended();
    assert_eq!(scene.orders(), [transcribe(0, 2000)]);
    assert_eq!(scene.words(0, "hello"), [answer("hello", 2000)]);
}

/// Hears the sign of each 10 ms.
struct Level;

impl papercup_speech::VoiceDetector for Level {
    fn frame_len(&self) -> usize {
        ms(10) as usize
    }

    fn probability(&mut self, frame: &[f32]) -> f32 {
        frame[0]
    }
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 64,
        rng_seed: RngSeed::Fixed(7),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    /// Each 100 ms of speech is a word, named by where it is.
    #[test]
    fn every_word_is_answered_once_and_in_order_however_it_is_chunked_or_delayed(
        script in prop::collection::vec((1..300_u64, 1..250_u64), 1..8),
        chunk in 1..2_000_usize,
        delay in 0..ms(1_500),
        drafts: bool,
    ) {
        let (mut sound, mut spoken) = (Vec::new(), Vec::new());
        for (tenths, silence) in script {
            let start = sound.len() as u64;
            spoken.extend((0..tenths).map(|word| start + ms(100) * word + ms(50)));
            sound.resize(sound.len() + ms(100 * tenths) as usize, 1.0);
            sound.resize(sound.len() + ms(10 * silence) as usize, 0.0);
        }
        sound.resize(sound.len() + ms(6_000) as usize, 0.0);

        let mut gate = papercup_speech::SpeechGate::new(Level, Default::default());
        let (mut floor, mut now) = (Floor { drafts, ..Floor::default() }, 0);
        let (mut running, mut guessed, mut answered) = (VecDeque::new(), None, Vec::new());
        for samples in sound.chunks(chunk) {
            let kept_from = floor.needs_audio_from();
            now += samples.len() as u64;
            floor.advance(now, gate.push(samples), gate.wavering_since());
            while let Some(audio) = running.pop_front_if(|audio: &mut Range<u64>| audio.end + delay < now) {
                let heard = spoken.iter().filter(|word| audio.contains(word)).map(u64::to_string);
                floor.transcribed(&audio, words(&heard.collect::<Vec<_>>().join(" ")));
            }
            while let Some(order) = floor.next_order() {
                match order {
                    Order::Transcribe { audio, .. } => {
                        prop_assert!(audio.start >= kept_from && audio.end - audio.start <= ms(30_000));
                        running.push_back(audio);
                    }
                    Order::Guess { words, .. } => prop_assert_eq!(guessed.replace(words), None),
                    Order::Retract => prop_assert!(guessed.take().is_some()),
                    Order::Answer { words, .. } => {
                        prop_assert!(guessed.take().is_none_or(|guess| guess == words));
                        answered.extend(words.text.split(' ').flat_map(str::parse::<u64>));
                    }
                    Order::Duck | Order::Hold { .. } | Order::Release => {}
                }
            }
        }
        prop_assert!(floor.is_quiet());
        prop_assert_eq!(answered, spoken);
    }
}
