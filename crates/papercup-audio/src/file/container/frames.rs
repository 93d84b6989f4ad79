//! MP3 and ADTS: frames in a row, each with its own length and format.

use std::{io, ops::Range};

use symphonia::core::errors::Result;

use super::{
    CUT_SHORT, Format, Part, is_boundary,
    signature::{HEAD, ID3V1_LEN, Signature},
};
use crate::file::source::Bytes;

/// Enough of a frame for its header and a Xing or VBRI count.
const FRAME_HEAD: usize = 54;
/// So many frames in a row do not occur by chance.
const CONVINCING_FRAMES: usize = 3;

/// Layer III, in kbit/s, from index 1.
const MPEG1_BIT_RATES: [u64; 14] = [32, 40, 48, 56, 64, 80, 96, 112, 128, 160, 192, 224, 256, 320];
const MPEG2_BIT_RATES: [u64; 14] = [8, 16, 24, 32, 40, 48, 56, 64, 80, 96, 112, 128, 144, 160];

struct Frame {
    len: u64,
    /// The header's bits for the codec, rate and channels, which a decoder needs to stay the same.
    layout: (Format, [u8; 2]),
    /// In a frame that opens an MP3 and has no sound, how many follow it. Zero if unknown.
    count: Option<u32>,
}

impl Frame {
    fn at(bytes: &mut Bytes<'_>, position: u64) -> io::Result<Option<Self>> {
        let head = bytes.get(position, FRAME_HEAD)?;
        Ok(Self::mp3(head).or_else(|| Self::adts(head)))
    }

    fn mp3(head: &[u8]) -> Option<Self> {
        let &[0xff, kind, rates, mode] = head.first_chunk()? else {
            return None;
        };
        // The sync word and version, with the bits for Layer III.
        let (bit_rates, samples, rate_divisor) = match kind & 0xfe {
            0xfa => (MPEG1_BIT_RATES, 1152, 1),
            0xf2 => (MPEG2_BIT_RATES, 576, 2),
            0xe2 => (MPEG2_BIT_RATES, 576, 4),
            _ => return None,
        };
        let bit_rate = 1000 * bit_rates.get(usize::from(rates >> 4).checked_sub(1)?)?;
        let hz = [44_100, 48_000, 32_000].get(usize::from(rates >> 2 & 3))? / rate_divisor;
        let len = samples / 8 * bit_rate / hz + u64::from(rates >> 1 & 1);
        let is_mono = mode >> 6 == 3;
        let side_info = match (rate_divisor, is_mono) {
            (1, false) => 32,
            (1, true) | (_, false) => 17,
            (_, true) => 9,
        };
        let layout = (Format::Mp3, [kind & 0x18 | rates >> 2 & 3, is_mono.into()]);
        Some(Self { len, layout, count: stated_count(head, 4 + side_info) })
    }

    fn adts(head: &[u8]) -> Option<Self> {
        let &[0xff, 0xf0 | 0xf1 | 0xf8 | 0xf9, a, b, c, d] = head.first_chunk()? else {
            return None;
        };
        let len = u64::from(u32::from_be_bytes([0, b, c, d]) >> 5 & 0x1fff);
        let layout = (Format::Adts, [a & 0xfd, b & 0xc0]);
        (len > 7 && a >> 2 & 0xf < 13).then_some(Self { len, layout, count: None })
    }
}

fn stated_count(head: &[u8], xing: usize) -> Option<u32> {
    let number = |at: usize| Some(u32::from_be_bytes(*head.get(at..)?.first_chunk()?));
    if matches!(head.get(xing..xing + 4)?, b"Xing" | b"Info") {
        return if number(xing + 4)? & 1 == 1 { number(xing + 8) } else { Some(0) };
    }
    if head.get(36..40)? == b"VBRI" { number(50) } else { None }
}

/// Whether a run of frames begins at `start`.
pub(super) fn begin_at(bytes: &mut Bytes<'_>, start: u64) -> io::Result<bool> {
    let Some(first) = Frame::at(bytes, start)? else {
        return Ok(false);
    };
    let mut position = start + first.len;
    for _ in 1..CONVINCING_FRAMES {
        match Frame::at(bytes, position)? {
            Some(frame) if frame.layout == first.layout => position += frame.len,
            _ => return Ok(first.count.is_some() || position == bytes.len()),
        }
    }
    Ok(true)
}

/// The first run of frames from `start` on.
pub(super) fn find(bytes: &mut Bytes<'_>, mut start: u64) -> io::Result<Option<u64>> {
    while start < bytes.len() && !begin_at(bytes, start)? {
        start += 1;
    }
    Ok((start < bytes.len()).then_some(start))
}

/// The frames from `start`, up to their stated count, a change of layout or another file's count.
pub(super) fn part(bytes: &mut Bytes<'_>, start: u64) -> Result<Part> {
    let first = Frame::at(bytes, start)?.ok_or(CUT_SHORT)?;
    let mut left = first.count.filter(|&count| count > 0);
    let (mut last, mut end) = (start, start + first.len);
    // An encoder that could not go back leaves a count of zero, which the demuxer would believe.
    let start = if first.count == Some(0) { end } else { start };
    while left != Some(0)
        && let Some(frame) = Frame::at(bytes, end)?
        && (frame.layout == first.layout && frame.count.is_none())
    {
        (last, end) = (end, end + frame.len);
        left = left.map(|left| left - 1);
    }
    let is_open_ended = left != Some(0);
    let Some(next) = interruption(bytes, last..end)? else {
        return Ok(Part { is_open_ended, ..Part::new(first.layout.0, start..end) });
    };
    // A recording of a stream states no count, and stops wherever the listener did.
    if left.is_some() || last <= start {
        return Err(CUT_SHORT);
    }
    Ok(Part { unused_len: next - last, ..Part::new(first.layout.0, start..last) })
}

/// Where the file ends, or a tag or another recording begins, if that is inside `frame`.
fn interruption(bytes: &mut Bytes<'_>, frame: Range<u64>) -> Result<Option<u64>> {
    let len = bytes.len();
    if frame.end <= len && is_boundary(bytes, frame.end)? {
        return Ok(None);
    }
    for position in frame.start + 1..frame.end.min(len) {
        let head = bytes.get(position, HEAD)?;
        let is_last_tag = position + ID3V1_LEN == len && head.starts_with(b"TAG");
        if is_last_tag || Signature::of_header(head).is_some() {
            return Ok(Some(position));
        }
    }
    Ok((frame.end > len).then_some(len))
}
