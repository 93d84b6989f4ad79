//! Ogg (RFC 3533): pages with checksums. In a chain, each recording opens with first pages.

use std::collections::HashMap;

use symphonia::core::{checksum::Crc32, errors::Result, io::Monitor};

use super::{CUT_SHORT, Format, MISSING_SOUND, Part};
use crate::file::source::Bytes;

const HEADER_LEN: usize = 27;
const FIRST_PAGE: u8 = 2;

struct Page {
    len: u64,
    is_first: bool,
    stream: u32,
    number: u32,
    /// Pages of codec headers have a position of zero.
    has_sound: bool,
}

pub(super) fn part(bytes: &mut Bytes<'_>, start: u64) -> Result<Part> {
    let (mut end, mut is_past_first_pages) = (start, false);
    // Only pages of sound: a recording of a broadcast skips from the headers to where it joined.
    let mut last_numbers = HashMap::new();
    while bytes.get(end, 4)? == b"OggS" {
        let page = read_page(bytes, end)?;
        if page.is_first && is_past_first_pages {
            break;
        }
        if page.has_sound || last_numbers.contains_key(&page.stream) {
            let last = last_numbers.insert(page.stream, page.number);
            if last.is_some_and(|last| page.number != last.wrapping_add(1)) {
                return Err(MISSING_SOUND);
            }
        }
        is_past_first_pages |= !page.is_first;
        end += page.len;
    }
    // The demuxer fails if the last of these pages does not end the stream.
    Ok(Part::new(Format::Ogg, start..end))
}

fn read_page(bytes: &mut Bytes<'_>, start: u64) -> Result<Page> {
    let header: [u8; HEADER_LEN] = bytes.array(start)?;
    let number_at = |at: usize| u32::from_le_bytes([0, 1, 2, 3].map(|byte| header[at + byte]));
    let segments = usize::from(header[26]);
    let table = bytes.get(start + HEADER_LEN as u64, segments)?;
    let len = HEADER_LEN + segments + table.iter().map(|&len| usize::from(len)).sum::<usize>();
    let page = bytes.get(start, len)?;
    if page.len() < len {
        return Err(CUT_SHORT);
    }
    let mut checksum = Crc32::new(0);
    for piece in [&page[..22], &[0; 4], &page[26..]] {
        checksum.process_buf_bytes(piece);
    }
    if checksum.crc() != number_at(22) {
        return Err(MISSING_SOUND);
    }
    Ok(Page {
        len: len as u64,
        is_first: header[5] & FIRST_PAGE != 0,
        stream: number_at(14),
        number: number_at(18),
        has_sound: !matches!(number_at(6), 0 | u32::MAX),
    })
}
