//! Two views of an open file: bytes at any position, and a range that passes for a whole file.

use std::{
    fs::File,
    io::{self, Read, Seek, SeekFrom},
    ops::Range,
};

use symphonia::core::io::MediaSource;

const BUFFER: usize = 64 * 1024;

/// Buffered reads at any position.
pub(super) struct Bytes<'a> {
    file: &'a File,
    len: u64,
    buffer: Vec<u8>,
    buffer_start: u64,
}

impl<'a> Bytes<'a> {
    pub(super) fn new(file: &'a File) -> io::Result<Self> {
        Ok(Self { file, len: file.metadata()?.len(), buffer: Vec::new(), buffer_start: 0 })
    }

    pub(super) fn len(&self) -> u64 {
        self.len
    }

    /// The `count` bytes from `start`, or fewer at the end of the file.
    pub(super) fn get(&mut self, start: u64, count: usize) -> io::Result<&[u8]> {
        let count = self.len.saturating_sub(start).min(count as u64);
        if count == 0 {
            return Ok(&[]);
        }
        let buffer_end = self.buffer_start + self.buffer.len() as u64;
        if start < self.buffer_start || start + count > buffer_end {
            self.buffer.resize((self.len - start).min(count.max(BUFFER as u64)) as usize, 0);
            self.buffer_start = start;
            self.file.seek(SeekFrom::Start(start))?;
            self.file.read_exact(&mut self.buffer)?;
        }
        Ok(&self.buffer[(start - self.buffer_start) as usize..][..count as usize])
    }

    /// The `N` bytes from `start`. Fails if the file ends before them.
    pub(super) fn array<const N: usize>(&mut self, start: u64) -> io::Result<[u8; N]> {
        self.get(start, N)?.try_into().map_err(|_| io::ErrorKind::UnexpectedEof.into())
    }

    /// The first position from `start` whose next `count` bytes pass `test`.
    pub(super) fn find(
        &mut self,
        start: u64,
        count: usize,
        test: impl Fn(&[u8]) -> bool,
    ) -> io::Result<Option<u64>> {
        for start in (start..self.len).step_by(BUFFER) {
            let bytes = self.get(start, BUFFER + count)?;
            let passes = |&index: &usize| test(&bytes[index..bytes.len().min(index + count)]);
            if let Some(index) = (0..bytes.len().min(BUFFER)).find(passes) {
                return Ok(Some(start + index as u64));
            }
        }
        Ok(None)
    }
}

/// Four bytes to read in place of those at a position in the file.
pub(super) type Patch = (u64, [u8; 4]);

/// A range of a file, as a demuxer's whole input.
pub(super) struct Section<'a> {
    pub(super) file: &'a File,
    pub(super) range: Range<u64>,
    pub(super) patches: &'a [Patch],
    pub(super) is_seekable: bool,
    /// Counted from the start of the file.
    pub(super) position: u64,
}

impl Read for Section<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let left = self.range.end.saturating_sub(self.position);
        if left == 0 {
            return Ok(0);
        }
        self.file.seek(SeekFrom::Start(self.position))?;
        let count = self.file.take(left).read(buffer)?;
        let read = self.position..self.position + count as u64;
        let patched = self.patches.iter().flat_map(|&(start, bytes)| (start..).zip(bytes));
        for (position, byte) in patched.filter(|(position, _)| read.contains(position)) {
            buffer[(position - read.start) as usize] = byte;
        }
        self.position = read.end;
        Ok(count)
    }
}

impl Seek for Section<'_> {
    fn seek(&mut self, target: SeekFrom) -> io::Result<u64> {
        let position = match target {
            SeekFrom::Start(offset) => self.range.start.checked_add(offset),
            SeekFrom::End(offset) => self.range.end.checked_add_signed(offset),
            SeekFrom::Current(offset) => self.position.checked_add_signed(offset),
        };
        let position = position.filter(|&position| position >= self.range.start);
        self.position = position.ok_or(io::ErrorKind::InvalidInput)?;
        Ok(self.position - self.range.start)
    }
}

impl MediaSource for Section<'_> {
    fn is_seekable(&self) -> bool {
        self.is_seekable
    }

    fn byte_len(&self) -> Option<u64> {
        self.is_seekable.then_some(self.range.end - self.range.start)
    }
}
