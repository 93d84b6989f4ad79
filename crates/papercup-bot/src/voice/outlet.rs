//! A line's playback as the input of a songbird track.

use std::{
    io::{self, Read, Seek, SeekFrom},
    sync::{Arc, Mutex, MutexGuard, Weak},
    time::Duration,
};

use papercup_audio::Loudspeaker;
use songbird::input::{Input, RawAdapter, core::io::MediaSource};

use super::{FRAME, RATE};

/// songbird mixes each frame one tick before it sends it.
const LATENCY: Duration = Duration::from_millis(20);

/// Holds the loudspeaker while a connection can be heard. Without it, the track plays silence.
#[derive(Default)]
pub(super) struct Outlet(Arc<Mutex<Option<Loudspeaker>>>);

impl Outlet {
    pub(super) fn loudspeaker(&self) -> MutexGuard<'_, Option<Loudspeaker>> {
        crate::lock(&self.0)
    }

    /// One track for the whole connection starts sooner than a track for each reply would.
    pub(super) fn input(&self) -> Input {
        let source = Source { outlet: Arc::downgrade(&self.0), frame: io::Cursor::default() };
        RawAdapter::new(source, RATE.hz(), 1).into()
    }
}

struct Source {
    outlet: Weak<Mutex<Option<Loudspeaker>>>,
    frame: io::Cursor<Vec<u8>>,
}

impl Read for Source {
    /// Never goes past one frame, or the reader would buffer sound that `clear` cannot reach.
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        if self.frame.position() == self.frame.get_ref().len() as u64 {
            let Some(outlet) = self.outlet.upgrade() else { return Ok(0) };
            let mut samples = [0.0; FRAME];
            if let Some(loudspeaker) = Outlet(outlet).loudspeaker().as_mut() {
                loudspeaker.render(&mut samples, LATENCY);
            }
            self.frame = io::Cursor::new(samples.map(f32::to_le_bytes).as_flattened().into());
        }
        self.frame.read(buffer)
    }
}

impl Seek for Source {
    fn seek(&mut self, _: SeekFrom) -> io::Result<u64> {
        Err(io::ErrorKind::Unsupported.into())
    }
}

impl MediaSource for Source {
    fn is_seekable(&self) -> bool {
        false
    }

    fn byte_len(&self) -> Option<u64> {
        None
    }
}
