//! Splits a file into the recordings that were joined to make it, and accounts for every byte.
//!
//! The demuxers stop at the end of the first recording, and skip damage without a word. So each
//! container's outer structure is walked here first, and a demuxer gets one intact part at a time.

mod flac;
mod frames;
mod matroska;
mod mp4;
mod ogg;
mod riff;
mod signature;

use std::{fs::File, io, ops::Range};

use symphonia::{
    core::{
        errors::{Error, Result},
        formats::{FormatOptions, FormatReader},
        io::MediaSourceStream,
    },
    default::formats,
};

use self::signature::{HEAD, Signature};
use super::source::{Bytes, Patch, Section};

pub(super) const MISSING_SOUND: Error = Error::DecodeError("part of its sound is missing");
const CUT_SHORT: Error = Error::DecodeError("it ends too early");
const UNKNOWN_FORMAT: Error = Error::Unsupported("its format is not known");

/// So many stray bytes are passed over: an unknown tag, or the partial frame with which a
/// recording of a stream begins.
const STRAY_BYTES: u64 = 1536;

#[derive(Clone, Copy, PartialEq, Eq)]
enum Format {
    Adts,
    Aiff,
    Flac,
    Matroska,
    Mp3,
    Mp4,
    Ogg,
    Wav,
}

/// One recording.
pub(super) struct Part {
    format: Format,
    range: Range<u64>,
    /// How many bytes after `range` belong to it, and hold nothing that can be decoded.
    unused_len: u64,
    patches: Vec<Patch>,
    /// It ends where its bytes do, whatever length the demuxer reports.
    pub(super) is_streamed: bool,
    /// Nothing marks its end, so bytes after it may be its own damaged frames.
    is_open_ended: bool,
    /// How many bytes its packets add up to, if that is known.
    pub(super) packet_bytes: Option<u64>,
}

impl Part {
    fn new(format: Format, range: Range<u64>) -> Self {
        Self {
            format,
            range,
            unused_len: 0,
            patches: Vec::new(),
            is_streamed: false,
            is_open_ended: false,
            packet_bytes: None,
        }
    }

    pub(super) fn demuxer<'a>(&'a self, file: &'a File) -> Result<Box<dyn FormatReader + 'a>> {
        // MP3 and ADTS must not seek: their demuxers would guess a length from the bit rate.
        let is_seekable = matches!(self.format, Format::Matroska | Format::Mp4 | Format::Ogg);
        let (range, position) = (self.range.clone(), self.range.start);
        let section = Section { file, range, patches: &self.patches, is_seekable, position };
        let stream = MediaSourceStream::new(Box::new(section), Default::default());
        let options = FormatOptions::default();
        Ok(match self.format {
            Format::Adts => Box::new(formats::AdtsReader::try_new(stream, options)?),
            Format::Aiff => Box::new(formats::AiffReader::try_new(stream, options)?),
            Format::Flac => Box::new(formats::FlacReader::try_new(stream, options)?),
            Format::Matroska => Box::new(formats::MkvReader::try_new(stream, options)?),
            Format::Mp3 => Box::new(formats::MpaReader::try_new(stream, options)?),
            Format::Mp4 => Box::new(formats::IsoMp4Reader::try_new(stream, options)?),
            Format::Ogg => Box::new(formats::OggReader::try_new(stream, options)?),
            Format::Wav => Box::new(formats::WavReader::try_new(stream, options)?),
        })
    }
}

/// The recordings in a file, in order.
pub(super) struct Parts<'a> {
    bytes: Bytes<'a>,
    position: u64,
    has_found_part: bool,
    follows_open_end: bool,
}

impl<'a> Parts<'a> {
    pub(super) fn new(file: &'a File) -> io::Result<Self> {
        let bytes = Bytes::new(file)?;
        Ok(Self { bytes, position: 0, has_found_part: false, follows_open_end: false })
    }

    pub(super) fn next_part(&mut self) -> Result<Option<Part>> {
        while self.position < self.bytes.len() {
            if let Some(end) = signature::tag_end(&mut self.bytes, self.position)? {
                (self.position, self.follows_open_end) = (end, false);
                continue;
            }
            let Some((start, signature)) = find_nearby(&mut self.bytes, self.position)? else {
                self.check_tail()?;
                break;
            };
            let bytes = &mut self.bytes;
            let part = match signature {
                Signature::Id3 => {
                    self.position = start;
                    continue;
                }
                Signature::Frames if self.follows_open_end && start > self.position => {
                    return Err(MISSING_SOUND);
                }
                Signature::Frames => frames::part(bytes, start)?,
                Signature::Aiff => riff::part(bytes, start, Format::Aiff)?,
                Signature::Flac => flac::part(bytes, start)?,
                Signature::Matroska => matroska::part(bytes, start)?,
                Signature::Mp4 => mp4::part(bytes, start)?,
                Signature::Ogg => ogg::part(bytes, start)?,
                Signature::Wav => riff::part(bytes, start, Format::Wav)?,
            };
            self.position = part.range.end + part.unused_len;
            self.follows_open_end = part.is_open_ended;
            self.has_found_part = true;
            return Ok(Some(part));
        }
        Ok(None)
    }

    /// Fails unless the rest of the file can be left out with no loss of sound.
    fn check_tail(&mut self) -> Result<()> {
        if !self.has_found_part {
            return Err(UNKNOWN_FORMAT);
        }
        let (bytes, start) = (&mut self.bytes, self.position);
        if self.follows_open_end && bytes.len() - start > STRAY_BYTES
            || bytes.find(start, HEAD, signature::is_remnant)?.is_some()
            || frames::find(bytes, start)?.is_some()
        {
            return Err(MISSING_SOUND);
        }
        Ok(())
    }
}

/// Whether a file begins with a recording or its tag.
pub(super) fn may_be_audio(file: &File) -> io::Result<bool> {
    Ok(find_nearby(&mut Bytes::new(file)?, 0)?.is_some())
}

/// The first recording or ID3 tag at `start`, or after some stray bytes.
fn find_nearby(bytes: &mut Bytes<'_>, start: u64) -> io::Result<Option<(u64, Signature)>> {
    for position in start..=start + STRAY_BYTES {
        if let Some(signature) = Signature::at(bytes, position)? {
            return Ok(Some((position, signature)));
        }
    }
    Ok(None)
}

/// Whether the file ends at `position`, or another recording or a tag begins there.
fn is_boundary(bytes: &mut Bytes<'_>, position: u64) -> Result<bool> {
    Ok(position == bytes.len()
        || Signature::at(bytes, position)?.is_some()
        || signature::tag_end(bytes, position)?.is_some())
}

/// Where sound of unknown length that runs on from `start` ends: at the next header, if any.
fn next_header(bytes: &mut Bytes<'_>, start: u64) -> io::Result<u64> {
    let found = bytes.find(start, HEAD, |head| Signature::of_header(head).is_some())?;
    Ok(found.unwrap_or(bytes.len()))
}

/// Whether four bytes can name a chunk or a box.
fn is_name(name: [u8; 4]) -> bool {
    name.iter().all(|byte| (b' '..=b'~').contains(byte))
}
