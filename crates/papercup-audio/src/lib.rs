#![doc = include_str!("../README.md")]

mod audio;
mod capture;
#[cfg(feature = "devices")]
pub mod device;
mod error;
#[cfg(feature = "files")]
pub mod file;
mod helper;
mod level;
mod line;
mod playback;
mod queue;
mod resample;
mod voice_band;

pub use audio::{Audio, SampleRate, loudness};
pub use capture::{Capture, Microphone};
pub use error::AudioError;
pub use helper::helper_command;
pub use line::{Hangup, Line};
pub use playback::{Loudspeaker, Playback, Position, Span};
pub use resample::Resampler;

/// Runs `work` off the async threads, starting when first polled.
#[cfg(any(feature = "devices", feature = "files"))]
async fn blocking<T: Send + 'static>(
    work: impl FnOnce() -> Result<T, AudioError> + Send + 'static,
) -> Result<T, AudioError> {
    match tokio::task::spawn_blocking(work).await {
        Ok(result) => result,
        Err(error) => Err(AudioError::Lost(error.to_string())),
    }
}
