//! WAV and AIFF: chunks with a name and a size, one of which holds the samples.

use symphonia::core::errors::{Error, Result};

use super::{CUT_SHORT, Format, Part, STRAY_BYTES, is_boundary, is_name, next_header};
use crate::file::source::{Bytes, Patch};

/// sox, espeak-ng and arecord claim about 2 GB when they write to a pipe, and ffmpeg 4 GB or none.
const PLACEHOLDER_SIZE: u64 = 0x7e00_0000;
/// The demuxer keeps a bit for each channel in a 32-bit mask, and overflows beyond it.
const MOST_CHANNELS: u16 = 31;
const WAVE_FORMAT_EXTENSIBLE: u16 = 0xfffe;

struct Chunk {
    name: [u8; 4],
    size: u64,
    start: u64,
}

impl Chunk {
    fn read(bytes: &mut Bytes<'_>, start: u64, format: Format) -> Result<Self> {
        let [name @ .., a, b, c, d]: [u8; 8] = bytes.array(start)?;
        let decode = if format == Format::Wav { u32::from_le_bytes } else { u32::from_be_bytes };
        Ok(Self { name, size: decode([a, b, c, d]).into(), start })
    }

    fn content(&self) -> u64 {
        self.start + 8
    }

    fn end(&self) -> u64 {
        self.content() + self.size
    }

    fn padded_end(&self) -> u64 {
        self.end() + self.size % 2
    }
}

pub(super) fn part(bytes: &mut Bytes<'_>, start: u64, format: Format) -> Result<Part> {
    let name = if format == Format::Wav { b"data" } else { b"SSND" };
    let mut sound = Chunk::read(bytes, start + 12, format)?;
    // The size of the whole is often wrong, and the chunks' own sizes say all that it does.
    let mut patches = vec![(start + 4, [0xff; 4])];
    while sound.name != *name {
        patches.extend(check_channels(bytes, &sound)?);
        sound = Chunk::read(bytes, sound.padded_end(), format)?;
    }
    if let Some(end) = stated_end(bytes, &sound, format)? {
        return Ok(Part { patches, ..Part::new(format, start..end) });
    }
    let end = next_header(bytes, sound.content())?;
    if end < sound.end() && sound.size < PLACEHOLDER_SIZE {
        // It is cut short, which the demuxer will find.
        return Ok(Part { patches, ..Part::new(format, start..end) });
    }
    // The size is a placeholder, or the recorder stopped before it had brought it up to date.
    let size = match format {
        Format::Wav => [0xff; 4],
        _ if end - start > u32::MAX.into() => return Err(Error::Unsupported("AIFF of over 4 GB")),
        _ => (end.checked_sub(sound.content()).ok_or(CUT_SHORT)? as u32).to_be_bytes(),
    };
    patches.push((sound.start + 4, size));
    Ok(Part { patches, is_streamed: true, ..Part::new(format, start..end) })
}

/// If `chunk` describes the sound, refuses a channel count that the demuxer cannot take, and
/// clears the channels' positions, which a downmix does not need.
fn check_channels(bytes: &mut Bytes<'_>, chunk: &Chunk) -> Result<Option<Patch>> {
    let (channels, has_positions) = match &chunk.name {
        b"fmt " => {
            let [a, b, c, d] = bytes.array(chunk.content())?;
            (u16::from_le_bytes([c, d]), u16::from_le_bytes([a, b]) == WAVE_FORMAT_EXTENSIBLE)
        }
        b"COMM" => (u16::from_be_bytes(bytes.array(chunk.content())?), false),
        _ => return Ok(None),
    };
    match channels {
        0 => Err(Error::DecodeError("it has no channels")),
        1..=MOST_CHANNELS => Ok(has_positions.then_some((chunk.content() + 20, [0; 4]))),
        _ => Err(Error::Unsupported("too many channels")),
    }
}

/// The end of the recording, if what follows `sound` bears out its size.
fn stated_end(bytes: &mut Bytes<'_>, sound: &Chunk, format: Format) -> Result<Option<u64>> {
    if sound.end() > bytes.len() {
        return Ok(None);
    }
    // Not every writer pads the last chunk.
    if is_boundary(bytes, sound.end())? {
        return Ok(Some(sound.end()));
    }
    let mut end = sound.padded_end();
    while end + 8 <= bytes.len() && !is_boundary(bytes, end)? {
        let chunk = Chunk::read(bytes, end, format)?;
        if !is_name(chunk.name) || chunk.end() > bytes.len() {
            break;
        }
        end = if is_boundary(bytes, chunk.end())? { chunk.end() } else { chunk.padded_end() };
    }
    let is_nearly_over = sound.size > 0 && bytes.len() - end <= STRAY_BYTES;
    let is_borne_out = end > sound.padded_end() || is_nearly_over || is_boundary(bytes, end)?;
    Ok(is_borne_out.then_some(end))
}
