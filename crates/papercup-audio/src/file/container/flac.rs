//! FLAC (RFC 9639): metadata blocks, then frames that do not state their lengths.

use symphonia::core::errors::Result;

use super::{CUT_SHORT, Format, Part, next_header, signature::ID3V1_LEN};
use crate::file::source::Bytes;

pub(super) fn part(bytes: &mut Bytes<'_>, start: u64) -> Result<Part> {
    let (mut frames, mut is_last) = (start + 4, false);
    while !is_last {
        let header = u32::from_be_bytes(bytes.array(frames)?);
        frames += 4 + u64::from(header & 0x00ff_ffff);
        is_last = header >> 31 == 1;
    }
    let mut end = next_header(bytes, frames)?;
    // The demuxer would take a tag for a part of the last frame, and drop both.
    if end >= frames + ID3V1_LEN && bytes.get(end - ID3V1_LEN, 3)? == b"TAG" {
        end -= ID3V1_LEN;
    }
    let packet_bytes = Some(end.checked_sub(frames).ok_or(CUT_SHORT)?);
    Ok(Part { packet_bytes, ..Part::new(Format::Flac, start..end) })
}
