//! WAV as programs and servers stream it, with lengths that need not be filled in.

use papercup_audio::{Audio, SampleRate};

/// A header of more bytes than this is no header.
const MAX_HEADER: usize = 1 << 16;
const NOT_WAV: &str = "its sound is not 16-bit mono WAV";

#[derive(Default)]
pub(crate) struct WavStream {
    pending: Vec<u8>,
    /// Known once the header has been read: the rate, and how many bytes of sound may follow.
    format: Option<(SampleRate, usize)>,
}

impl WavStream {
    /// The sound that `bytes` complete. `None` while the header lasts.
    pub(crate) fn push(&mut self, bytes: &[u8]) -> Result<Option<Audio>, &'static str> {
        self.pending.extend(bytes);
        if self.format.is_none() {
            self.format = self.take_header()?;
        }
        let Some((rate, left)) = &mut self.format else { return Ok(None) };
        self.pending.truncate(*left);
        let (whole, _) = self.pending.as_chunks();
        let samples: Vec<f32> =
            whole.iter().map(|&pcm| f32::from(i16::from_le_bytes(pcm)) / 32768.0).collect();
        self.pending.drain(..2 * samples.len());
        *left -= 2 * samples.len();
        Ok(Some(Audio { samples, rate: *rate }))
    }

    fn take_header(&mut self) -> Result<Option<(SampleRate, usize)>, &'static str> {
        let header = &self.pending;
        if header.len() >= 12 && !(header.starts_with(b"RIFF") && &header[8..12] == b"WAVE") {
            return Err(NOT_WAV);
        }
        let (mut at, mut rate) = (12, None);
        while let Some(&[a, b, c, d, ref len @ ..]) =
            header.get(at..).and_then(<[u8]>::first_chunk::<8>)
        {
            let len = u32::from_le_bytes(*len) as usize;
            at += 8;
            match &[a, b, c, d] {
                b"data" => {
                    self.pending.drain(..at);
                    return Ok(Some((
                        rate.ok_or(NOT_WAV)?,
                        if len == 0 { usize::MAX } else { len },
                    )));
                }
                // Any tag, one channel, the rate, two sizes, and 16 bits.
                b"fmt " => match header[at..].first_chunk::<16>() {
                    Some(&[_, _, 1, 0, a, b, c, d, _, _, _, _, _, _, 16, 0]) => {
                        rate = SampleRate::new(u32::from_le_bytes([a, b, c, d]));
                    }
                    Some(_) => return Err(NOT_WAV),
                    None => break,
                },
                _ => {}
            }
            at += len.min(MAX_HEADER).next_multiple_of(2);
        }
        if at > MAX_HEADER { Err(NOT_WAV) } else { Ok(None) }
    }
}
