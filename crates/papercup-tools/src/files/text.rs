//! A file's content as a stream of UTF-8, whatever its size and encoding.

use std::io::{self, BufRead, Read};

use encoding_rs::{Decoder, Encoding, UTF_8, UTF_16BE, UTF_16LE, WINDOWS_1252};

use super::project::{CHUNK_BYTES, OpenFile};

/// As in git, a zero byte this early makes a file binary. A later one can be damage to a log.
const SNIFFED_BYTES: usize = 8000;

pub(super) struct Text<'a> {
    file: cap_std::fs::File,
    /// Bytes that are read but not yet decoded.
    raw: Vec<u8>,
    utf16: Option<Decoder>,
    decoded: String,
    consumed: usize,
    is_at_end: bool,
    must_stop: &'a dyn Fn() -> bool,
}

impl<'a> Text<'a> {
    /// `None` for a binary file. Reading fails once `must_stop` says so.
    pub(super) fn new(
        OpenFile { file, mut head }: OpenFile,
        must_stop: &'a dyn Fn() -> bool,
    ) -> Option<Self> {
        let is_at_end = head.len() < CHUNK_BYTES;
        let (encoding, bom_bytes) = encoding(&head[..head.len().min(SNIFFED_BYTES)])?;
        head.drain(..bom_bytes);
        let utf16 = (encoding != UTF_8).then(|| encoding.new_decoder_without_bom_handling());
        let decoded = String::new();
        let mut text = Self { file, raw: head, utf16, decoded, consumed: 0, is_at_end, must_stop };
        text.decode();
        Some(text)
    }

    fn decode(&mut self) {
        let Self { raw, decoded, .. } = self;
        decoded.clear();
        self.consumed = 0;
        let mut used = raw.len();
        if let Some(decoder) = &mut self.utf16 {
            decoded.reserve(decoder.max_utf8_buffer_length(raw.len()).unwrap_or_default());
            (_, used, _) = decoder.decode_to_string(raw, decoded, self.is_at_end);
        } else if let Ok(valid) = str::from_utf8(raw) {
            decoded.push_str(valid);
        } else {
            let mut chunks = raw.utf8_chunks().peekable();
            while let Some(chunk) = chunks.next() {
                decoded.push_str(chunk.valid());
                if chunks.peek().is_none() && !self.is_at_end {
                    // The next read may complete this character.
                    used -= chunk.invalid().len();
                } else {
                    decoded.push_str(&WINDOWS_1252.decode_without_bom_handling(chunk.invalid()).0);
                }
            }
        }
        raw.drain(..used);
    }
}

impl BufRead for Text<'_> {
    fn fill_buf(&mut self) -> io::Result<&[u8]> {
        while self.consumed == self.decoded.len() && !self.is_at_end {
            if (self.must_stop)() {
                return Err(io::ErrorKind::TimedOut.into());
            }
            let read = (&self.file).take(CHUNK_BYTES as u64).read_to_end(&mut self.raw)?;
            self.is_at_end = read < CHUNK_BYTES;
            self.decode();
        }
        Ok(&self.decoded.as_bytes()[self.consumed..])
    }

    fn consume(&mut self, amount: usize) {
        self.consumed += amount;
    }
}

impl Read for Text<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let read = self.fill_buf()?.read(buffer)?;
        self.consume(read);
        Ok(read)
    }
}

/// The encoding and the length of its byte order mark, unless `start` is binary.
fn encoding(start: &[u8]) -> Option<(&'static Encoding, usize)> {
    let marked = Encoding::for_bom(start);
    if !start.contains(&0) {
        return marked.or(Some((UTF_8, 0)));
    }
    // UTF-16 text has no zero units, and without a mark it is known by being mostly ASCII.
    let (units, _) = start.as_chunks::<2>();
    if units.contains(&[0, 0]) {
        return None;
    }
    let is_mostly_ascii = |unit: fn([u8; 2]) -> u16| {
        let is_ascii = |bytes: &&[u8; 2]| matches!(unit(**bytes), 9..=13 | 32..=126);
        units.iter().filter(is_ascii).count() * 2 > units.len()
    };
    match marked {
        Some(marked) => Some(marked),
        None if is_mostly_ascii(u16::from_le_bytes) => Some((UTF_16LE, 0)),
        None if is_mostly_ascii(u16::from_be_bytes) => Some((UTF_16BE, 0)),
        None => None,
    }
}
