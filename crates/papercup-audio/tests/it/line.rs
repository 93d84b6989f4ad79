use std::time::Duration;

use papercup_audio::{Audio, AudioError, Capture, Loudspeaker, Playback, SampleRate};
use tokio::time::{advance, timeout};

use crate::{largest_difference, ms, rate, tone};

const RATE: SampleRate = SampleRate::SPEECH;

fn take(loudspeaker: &mut Loudspeaker, duration: Duration) -> Vec<f32> {
    let mut out = vec![9.0; RATE.samples_in(duration)];
    loudspeaker.render(&mut out, Duration::ZERO);
    out
}

fn steady(level: f32, duration: Duration) -> Audio {
    Audio { samples: vec![level; RATE.samples_in(duration)], rate: RATE }
}

#[tokio::test(start_paused = true)]
async fn sound_counts_as_played_only_after_the_latency() {
    let (playback, mut loudspeaker) = Playback::new(RATE);
    let span = playback.enqueue(tone(440.0, ms(100), rate(22_050))).await.unwrap();
    assert_eq!(loudspeaker.render(&mut [0.0; 3200], ms(50)), 1600);
    for (wait, played) in [(50, 0), (30, 30), (500, 100)] {
        advance(ms(wait)).await;
        assert_eq!(playback.played() - span.start, ms(played));
    }
    assert!(playback.reached(span.end).await.unwrap());
}

#[tokio::test]
async fn pieces_join_without_a_seam_and_rates_may_change() {
    let (playback, mut loudspeaker) = Playback::new(RATE);
    let (first, second) = (tone(440.0, ms(200), rate(24_000)), tone(300.0, ms(100), rate(8_000)));
    for piece in first.samples.chunks(333) {
        playback.enqueue(Audio { samples: piece.to_vec(), rate: first.rate }).await.unwrap();
    }
    playback.enqueue(second.clone()).await.unwrap();
    let out: Vec<f32> = (0..30).flat_map(|_| take(&mut loudspeaker, ms(10))).collect();
    assert_eq!(out, [first.resampled(RATE).samples, second.resampled(RATE).samples].concat());
    playback.drained().await.unwrap();
}

#[tokio::test(start_paused = true)]
async fn clear_fades_out_and_what_was_dropped_is_never_played() {
    let (playback, mut loudspeaker) = Playback::new(RATE);
    let span = playback.enqueue(steady(0.8, ms(1000))).await.unwrap();
    let waiting = playback.reached(span.end);
    let mut out = take(&mut loudspeaker, ms(100));
    let cut = playback.clear();
    assert_eq!(cut - span.start, ms(100));
    out.extend(take(&mut loudspeaker, ms(100)));
    assert!(largest_difference(&out, &out[1..]) < 0.02);
    assert!(out[RATE.samples_in(ms(105))..].iter().all(|&s| s == 0.0));
    advance(ms(5000)).await;
    assert_eq!(playback.played(), cut);

    assert_eq!(playback.enqueue(steady(0.1, ms(2000))).await.unwrap().start, cut);
    assert_eq!(take(&mut loudspeaker, ms(2000)), steady(0.1, ms(2000)).samples);
    advance(ms(5000)).await;
    assert!(!waiting.await.unwrap());
}

#[tokio::test(start_paused = true)]
async fn a_pause_is_smooth_and_loses_nothing() {
    let (playback, mut loudspeaker) = Playback::new(RATE);
    let sound = tone(52.5, ms(300), RATE);
    let span = playback.enqueue(sound.clone()).await.unwrap();
    let mut out = take(&mut loudspeaker, ms(100));
    playback.pause();
    out.extend(take(&mut loudspeaker, ms(100)));
    advance(ms(1000)).await;
    assert_eq!(playback.played() - span.start, ms(100));
    playback.resume();
    out.extend(take(&mut loudspeaker, ms(200)));
    assert!(largest_difference(&out, &out[1..]) < 0.02);
    // The two fades add up to the sound itself.
    let rejoined: Vec<f32> =
        (0..3200).map(|i| out[3200 + i] + if i < 1600 { out[1600 + i] } else { 0.0 }).collect();
    assert!(largest_difference(&rejoined, &sound.samples[1600..]) < 1e-5);
}

#[tokio::test(start_paused = true)]
async fn a_full_queue_holds_enqueue_back_until_played_or_cleared() {
    let (playback, mut loudspeaker) = Playback::new(RATE);
    playback.enqueue(steady(0.1, ms(30_000))).await.unwrap();
    let mut waiting = Box::pin(playback.enqueue(steady(0.1, ms(1000))));
    assert!(timeout(ms(10), &mut waiting).await.is_err());
    take(&mut loudspeaker, ms(10));
    waiting.await.unwrap();

    let mut waiting = Box::pin(playback.enqueue(steady(0.1, ms(1000))));
    assert!(timeout(ms(10), &mut waiting).await.is_err());
    let cut = playback.clear();
    assert_eq!(waiting.await.unwrap().end, cut);
}

#[tokio::test]
async fn a_failed_loudspeaker_wakes_its_waiters() {
    let (playback, loudspeaker) = Playback::new(RATE);
    playback.enqueue(steady(0.1, ms(100))).await.unwrap();
    let (drained, ()) = tokio::join!(playback.drained(), async { loudspeaker.fail("unplugged") });
    assert!(drained.unwrap_err().to_string().contains("unplugged"));
    assert!(playback.enqueue(steady(0.1, ms(100))).await.is_err());
}

#[tokio::test]
async fn capture_gives_all_of_the_input_in_small_frames() {
    let (mut capture, mut microphone) = Capture::new(SampleRate::FULL, RATE);
    let sound = tone(440.0, ms(500), SampleRate::FULL);
    sound.samples.chunks(7000).for_each(|piece| microphone.push(piece));
    microphone.finish();
    let mut heard = Vec::new();
    while let Some(frame) = capture.next().await.transpose().unwrap() {
        assert!(frame.duration() <= ms(20));
        heard.extend(frame.samples);
    }
    assert_eq!(heard, sound.resampled(RATE).samples);
}

#[tokio::test]
async fn an_overrun_is_reported_and_capture_goes_on() {
    let (mut capture, mut microphone) = Capture::new(RATE, RATE);
    microphone.push(&steady(0.1, ms(100_000)).samples);
    let mut accounted = capture.next().await.unwrap().unwrap().duration();
    microphone.push(&steady(0.2, ms(20)).samples);
    let error = loop {
        match capture.next().await.unwrap() {
            Ok(frame) => accounted += frame.duration(),
            Err(error) => break error,
        }
    };
    assert!(matches!(error, AudioError::Overrun { lost } if accounted + lost == ms(100_000)));
    assert!(!error.is_fatal());
    assert_eq!(capture.next().await.unwrap().unwrap(), steady(0.2, ms(20)));
}

#[tokio::test(start_paused = true)]
async fn a_process_that_was_held_up_does_not_blame_the_microphone() {
    let (mut capture, mut microphone) = Capture::new(RATE, RATE);
    for _ in 0..2 {
        tokio::time::advance(ms(60_000)).await;
        let catch_up = async {
            tokio::time::sleep(ms(10)).await;
            microphone.push(&steady(0.2, ms(20)).samples);
        };
        assert!(tokio::join!(capture.next(), catch_up).0.unwrap().is_ok());
    }
}

#[tokio::test(start_paused = true)]
async fn a_silent_or_vanished_microphone_is_an_error() {
    let (mut capture, _microphone) = Capture::new(RATE, RATE);
    // Being cancelled again and again must not put the deadline off.
    let mut error = None;
    for _ in 0..100 {
        error = error.or(timeout(ms(100), capture.next()).await.ok().flatten());
    }
    assert!(matches!(error, Some(Err(AudioError::Stalled(_)))));

    let (mut capture, _) = Capture::new(RATE, RATE);
    assert!(matches!(capture.next().await, Some(Err(AudioError::Lost(_)))));
    assert!(capture.next().await.is_none());
}
