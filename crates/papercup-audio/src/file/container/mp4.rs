//! MP4: boxes with a size and a type. In a fragmented file, pairs of `moof` and `mdat` go on for
//! as long as the recording did.

use symphonia::core::errors::Result;

use super::{CUT_SHORT, Format, MISSING_SOUND, Part, is_boundary, is_name};
use crate::file::source::Bytes;

pub(super) fn part(bytes: &mut Bytes<'_>, start: u64) -> Result<Part> {
    let (mut end, mut expects_fragments, mut expects_sound) = (start, false, true);
    let mut has_index = false;
    while end == start || !is_boundary(bytes, end)? {
        match read_box(bytes, end)? {
            Some((kind, box_end)) => {
                match &kind {
                    b"moov" => has_index = true,
                    b"moof" => (expects_fragments, expects_sound) = (true, true),
                    b"mdat" => expects_sound = false,
                    b"mfra" => expects_fragments = false,
                    _ => {}
                }
                end = box_end;
            }
            None if expects_fragments || end == start => return Err(MISSING_SOUND),
            None => break,
        }
    }
    if expects_sound || !has_index {
        return Err(CUT_SHORT);
    }
    Ok(Part::new(Format::Mp4, start..end))
}

/// The type and the end of the box at `start`, if a whole one is there.
fn read_box(bytes: &mut Bytes<'_>, start: u64) -> Result<Option<([u8; 4], u64)>> {
    let Ok([a, b, c, d, kind @ ..]) = <[u8; 8]>::try_from(bytes.get(start, 8)?) else {
        return Ok(None);
    };
    let left = bytes.len() - start;
    let size = match u32::from_be_bytes([a, b, c, d]) {
        0 => left,
        1 => u64::from_be_bytes(bytes.array(start + 8)?),
        size => size.into(),
    };
    let is_box = (8..=left).contains(&size) && is_name(kind);
    Ok(is_box.then(|| (kind, start + size)))
}
