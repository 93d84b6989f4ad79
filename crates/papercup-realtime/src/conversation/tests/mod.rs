mod world;

use std::time::Duration;

use proptest::{prelude::*, test_runner::RngSeed};
use tokio::time::Instant;
use world::{Step, World};

use super::{prompts, uplink::Uplink};
use crate::{RATE, client::pcm::FRAME};

fn step() -> impl Strategy<Value = Step> {
    prop_oneof![
        8 => (1..8_usize).prop_map(Step::Download),
        6 => Just(Step::Upload),
        8 => (0..6_u8).prop_map(Step::Generate),
        5 => (1..900_u64).prop_map(Step::Wait),
        3 => Just(Step::Speak),
        2 => Just(Step::FinishTurn),
        1 => Just(Step::Progress),
        1 => Just(Step::Type),
        1 => Just(Step::Drop),
    ]
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 128,
        rng_seed: RngSeed::Fixed(6),
        failure_persistence: None,
        max_shrink_iters: 200,
        ..ProptestConfig::default()
    })]

    /// The world checks the server's rules at every step, and the totals at the end.
    #[test]
    fn any_interleaving_answers_every_call_and_tells_every_result_once(
        steps in prop::collection::vec(step(), 0..200),
    ) {
        let mut world = World::new();
        steps.into_iter().for_each(|step| world.take(step));
        world.finish();
    }

    #[test]
    fn nothing_breaks_out_of_the_envelope(input in "[<>&a한]{0,3000}", said in "[<>&a한]{1,3000}") {
        let envelope = prompts::envelope(&input, &said);
        prop_assert_eq!(envelope.matches(['<', '>']).count(), 12);
        prop_assert!(envelope.split(['<', '>']).nth(8).is_some_and(|delta| delta.len() <= 4096));
    }
}

#[test]
fn the_envelope_keeps_the_whole_input_and_the_end_of_the_transcript() {
    let expected =
        "<realtime_delegation>\n  <input>a &lt;b&gt; &amp;lt;</input>\n</realtime_delegation>";
    assert_eq!(prompts::envelope("a <b> &lt;", ""), expected);
    let long = format!("first {} last", "한".repeat(2000));
    let envelope = prompts::envelope(&long, &long);
    assert!(envelope.contains(&format!("<input>{long}</input>")));
    assert!(envelope.contains("<transcript_delta>…한") && envelope.contains("한 last</"));
}

#[test]
fn steady_noise_is_left_out_and_speech_over_it_keeps_its_start_and_its_time() {
    let (mut uplink, mut now) = (Uplink::default(), Instant::now());
    let mut feed = |uplink: &mut Uplink, level: f32, frames: usize| {
        for _ in 0..frames {
            now += FRAME;
            uplink.push(&vec![level; RATE.samples_in(FRAME)], false, now);
        }
        (std::iter::from_fn(|| uplink.next_frame()).map(|frame| frame[0]).collect::<Vec<_>>(), now)
    };
    let (learning, _) = feed(&mut uplink, 0.005, 400);
    let (noise, onset) = feed(&mut uplink, 0.005, 3000);
    assert!(noise.is_empty());
    let (speech, _) = feed(&mut uplink, 0.02, 10);
    assert_eq!(speech, [[0.005; 25].as_slice(), &[0.02; 10]].concat());
    assert_eq!(uplink.time_of(FRAME * (learning.len() as u32 + 25)), Some(onset));
    let (trailing, _) = feed(&mut uplink, 0.005, 3000);
    assert!(
        (Duration::from_secs(1)..Duration::from_secs(3)).contains(&(FRAME * trailing.len() as u32))
    );
}
