//! Matroska and WebM (RFC 9559): nested elements, each with an id and a size. A recorder that
//! cannot go back leaves the sizes of the segment and its clusters unknown.

use symphonia::core::errors::Result;

use super::{CUT_SHORT, Format, MISSING_SOUND, Part, is_boundary};
use crate::file::source::Bytes;

const SEGMENT: u64 = 0x1853_8067;
const CLUSTER: u64 = 0x1f43_b675;
const VOID: u64 = 0xec;
/// The other children of a segment and of a cluster.
const CHILDREN: [u64; 16] = [
    0x114d_9b74, // SeekHead
    0x1549_a966, // Info
    0x1654_ae6b, // Tracks
    0x1c53_bb6b, // Cues
    0x1941_a469, // Attachments
    0x1043_a770, // Chapters
    0x1254_c367, // Tags
    0xe7,        // Timestamp
    0x5854,      // SilentTracks
    0xa7,        // Position
    0xab,        // PrevSize
    0xa3,        // SimpleBlock
    0xa0,        // BlockGroup
    0xaf,        // EncryptedBlock
    0xbf,        // CRC-32
    VOID,
];

struct Element {
    id: u64,
    content: u64,
    /// `None` if the size is unknown.
    end: Option<u64>,
}

pub(super) fn part(bytes: &mut Bytes<'_>, start: u64) -> Result<Part> {
    let mut segment = read_element(bytes, start)?;
    while segment.id != SEGMENT {
        segment = read_element(bytes, segment.end.ok_or(MISSING_SOUND)?)?;
    }
    let (mut position, mut cluster_end) = (segment.content, 0);
    loop {
        let is_over = match segment.end {
            Some(end) => position >= end,
            None => position >= cluster_end && is_boundary(bytes, position)?,
        };
        if is_over {
            // The demuxer reports the end of an element of unknown size as an error.
            return Ok(Part { is_streamed: true, ..Part::new(Format::Matroska, start..position) });
        }
        let Element { id, content, end } = read_element(bytes, position)?;
        let is_in_cluster = position < cluster_end;
        position = match end {
            _ if id == CLUSTER && !is_in_cluster => {
                cluster_end = end.unwrap_or(0);
                content
            }
            Some(end) if CHILDREN.contains(&id) && (!is_in_cluster || end <= cluster_end) => end,
            _ => return Err(MISSING_SOUND),
        };
    }
}

fn read_element(bytes: &mut Bytes<'_>, start: u64) -> Result<Element> {
    let (id, id_len) = read_number(bytes, start)?;
    let (size, size_len) = read_number(bytes, start + id_len)?;
    let content = start + id_len + size_len;
    // A size drops the bit that marks its length, and all ones mean that it is unknown.
    let unknown = (1 << (7 * size_len)) - 1;
    let end = Some(size & unknown).filter(|&size| size != unknown).map(|size| content + size);
    if end.is_some_and(|end| end > bytes.len()) {
        return Err(CUT_SHORT);
    }
    Ok(Element { id, content, end })
}

/// A number whose leading zeros tell its length, and that length.
fn read_number(bytes: &mut Bytes<'_>, start: u64) -> Result<(u64, u64)> {
    let [first] = bytes.array(start)?;
    if first == 0 {
        return Err(MISSING_SOUND);
    }
    let len = first.leading_zeros() as usize + 1;
    let digits = bytes.get(start, len)?.get(..len).ok_or(CUT_SHORT)?;
    Ok((digits.iter().fold(0, |number, &byte| number << 8 | u64::from(byte)), len as u64))
}
