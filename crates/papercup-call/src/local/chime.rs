//! A soft sound that tells the caller that the line is alive while the agent works.

use std::{f32::consts::TAU, time::Duration};

use papercup_audio::{Audio, SampleRate};
use tokio::time::Instant;

const FIRST_AFTER: Duration = Duration::from_secs(2);
const AGAIN_AFTER: Duration = Duration::from_secs(8);

/// When the chime is due. No I/O.
#[derive(Default)]
pub(super) struct Chime {
    due: Option<Instant>,
}

impl Chime {
    /// Something was heard, or nothing is awaited.
    pub(super) fn reset(&mut self) {
        self.due = None;
    }

    /// The caller is waiting in silence. Gives the sound if it is time for it.
    pub(super) fn wait(&mut self, now: Instant) -> Option<Audio> {
        let due = self.due.get_or_insert(now + FIRST_AFTER);
        (now >= *due).then(|| {
            *due = now + AGAIN_AFTER;
            sound()
        })
    }
}

/// Two rising notes: no language, and nothing that its own echo could be taken to say.
fn sound() -> Audio {
    let rate = SampleRate::SPEECH;
    let len = rate.samples_in(Duration::from_millis(110));
    let note = |pitch: f32| {
        (0..len).map(move |index| {
            let swell = (TAU / 2.0 * index as f32 / len as f32).sin();
            0.06 * swell * swell * (TAU * pitch * index as f32 / rate.hz() as f32).sin()
        })
    };
    Audio { samples: note(523.0).chain(note(659.0)).collect(), rate }
}
