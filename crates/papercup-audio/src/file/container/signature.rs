//! Recognises the start of a recording or a tag.

use std::io;

use symphonia::core::errors::Result;

use super::{CUT_SHORT, frames};
use crate::file::source::Bytes;

/// How many bytes it takes to recognise a header.
pub(super) const HEAD: usize = 64;
pub(super) const ID3V1_LEN: u64 = 128;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Signature {
    Aiff,
    Flac,
    /// MP3 or ADTS frames, which need no header.
    Frames,
    /// An ID3v2 tag.
    Id3,
    Matroska,
    Mp4,
    Ogg,
    Wav,
}

impl Signature {
    pub(super) fn at(bytes: &mut Bytes<'_>, position: u64) -> io::Result<Option<Self>> {
        match Self::of_header(bytes.get(position, HEAD)?) {
            None => Ok(frames::begin_at(bytes, position)?.then_some(Self::Frames)),
            found => Ok(found),
        }
    }

    /// Each is matched beyond its magic number, since four bytes also occur by chance in sound.
    #[inline]
    pub(super) fn of_header(head: &[u8]) -> Option<Self> {
        let has = |word: &[u8]| head.windows(word.len()).any(|window| window == word);
        Some(match head {
            [b'R', b'I', b'F', b'F', _, _, _, _, b'W', b'A', b'V', b'E', ..] => Self::Wav,
            [b'F', b'O', b'R', b'M', _, _, _, _, b'A', b'I', b'F', b'F' | b'C', ..] => Self::Aiff,
            [b'f', b'L', b'a', b'C', 0 | 0x80, 0, 0, 34, ..] => Self::Flac,
            [b'O', b'g', b'g', b'S', 0, 2, ..] => Self::Ogg,
            [0x1a, 0x45, 0xdf, 0xa3, ..] if has(b"webm") || has(b"matroska") => Self::Matroska,
            [0, 0, _, _, b'f', b't', b'y', b'p', ..] => Self::Mp4,
            [b'I', b'D', b'3', 2..=4, 0, flags, ..0x80, ..0x80, ..0x80, ..0x80, ..]
                if flags & 0x0f == 0 =>
            {
                Self::Id3
            }
            _ => return None,
        })
    }
}

/// Whether `head` is a header, or comes from a recording that has lost its header: an Ogg page,
/// a Matroska cluster or an MP4 box.
pub(super) fn is_remnant(head: &[u8]) -> bool {
    let marks: [&[u8]; 5] = [b"OggS\0", b"\x1f\x43\xb6\x75", b"moov", b"moof", b"mdat"];
    marks.iter().any(|mark| head.starts_with(mark)) || Signature::of_header(head).is_some()
}

/// If an ID3 or APE tag begins at `start`, where it and its padding end.
pub(super) fn tag_end(bytes: &mut Bytes<'_>, start: u64) -> Result<Option<u64>> {
    let head = bytes.get(start, HEAD)?;
    let len = if Signature::of_header(head) == Some(Signature::Id3) {
        let size = head[6..10].iter().fold(0, |size, &byte| size << 7 | u64::from(byte));
        let has_footer = head[5] & 0x10 != 0;
        size + if has_footer { 20 } else { 10 }
    } else if head.starts_with(b"APETAGEX") {
        32 + u64::from(u32::from_le_bytes(bytes.array(start + 12)?))
    } else if head.starts_with(b"TAG") {
        ID3V1_LEN
    } else {
        return Ok(None);
    };
    let end = start + len;
    if end > bytes.len() {
        return Err(CUT_SHORT);
    }
    // An MP4 file begins with zeros too.
    let is_content = |head: &[u8]| head[0] != 0 || Signature::of_header(head).is_some();
    Ok(Some(bytes.find(end, HEAD, is_content)?.unwrap_or(bytes.len())))
}
