//! Tests of the public interface.

#[cfg(feature = "files")]
mod containers;
#[cfg(all(feature = "devices", feature = "files", target_os = "linux"))]
mod devices;
#[cfg(feature = "files")]
mod files;
mod line;
mod resample;
#[cfg(all(feature = "devices", feature = "files", target_os = "linux"))]
mod rig;

use std::{f64::consts::TAU, time::Duration};

use papercup_audio::{Audio, SampleRate};

fn ms(milliseconds: u64) -> Duration {
    Duration::from_millis(milliseconds)
}

fn rate(hz: u32) -> SampleRate {
    SampleRate::new(hz).expect("a valid rate")
}

/// A sine wave at half of full scale.
fn tone(pitch: f64, duration: Duration, rate: SampleRate) -> Audio {
    let sample = |i| (0.5 * (TAU * pitch * i as f64 / f64::from(rate.hz())).sin()) as f32;
    Audio { samples: (0..rate.samples_in(duration)).map(sample).collect(), rate }
}

fn largest_difference(a: &[f32], b: &[f32]) -> f32 {
    a.iter().zip(b).map(|(a, b)| (a - b).abs()).fold(0.0, f32::max)
}
