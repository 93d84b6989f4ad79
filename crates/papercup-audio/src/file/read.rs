use std::{
    fs::File,
    io::{self, ErrorKind, Read, Seek, SeekFrom},
    panic,
    path::Path,
    time::Duration,
};

use symphonia::core::{errors::Error, formats::TrackType};

use super::{
    container::{self, Part, Parts},
    converter::{Converter, Overlap},
    decoder::Decoder,
};
use crate::{Audio, AudioError, SampleRate};

/// The longest file that [`read`] takes: two hours, which are 460 MB at 16 kHz.
pub const LENGTH_LIMIT: Duration = Duration::from_secs(2 * 3600);
/// Lossy formats may count their encoder's lead-in and padding in the length that they state.
const LENGTH_TOLERANCE: Duration = Duration::from_millis(60);
const TOO_LONG: &str = "too long";
/// How much of a pipe is looked at before the rest is taken.
const PIPE_HEAD: u64 = 64 * 1024;
const PIPE_LIMIT: u64 = 4 << 30;

/// Reads a whole file as mono at `rate`. Blocks.
///
/// WAV, AIFF, FLAC, MP3, AAC, Ogg (Vorbis, Opus, FLAC), MP4 (AAC, ALAC), WebM and Matroska are
/// recognised by content, at any rate and channel count, also if several files were joined end to
/// end. Memory use follows the result, not the file.
pub fn read(path: impl AsRef<Path>, rate: SampleRate) -> Result<Audio, AudioError> {
    read_with(path.as_ref(), rate, Overlap::Mixed)
}

/// The same as [`read`], for a listener who follows one voice at a time: where different people
/// speak at once on different channels, they come one after the other. Blocks.
pub fn read_speech(path: impl AsRef<Path>, rate: SampleRate) -> Result<Audio, AudioError> {
    read_with(path.as_ref(), rate, Overlap::InTurn)
}

fn read_with(path: &Path, rate: SampleRate, overlap: Overlap) -> Result<Audio, AudioError> {
    // The demuxers trust some of a file's numbers, and a bad file must not end a bot or a batch.
    let decoded = panic::catch_unwind(|| decode(path, rate, overlap));
    match decoded.unwrap_or(Err(Error::DecodeError("the decoder failed on it"))) {
        Ok(samples) if samples.is_empty() => Err(AudioError::Empty { path: path.into() }),
        Ok(samples) => Ok(Audio { samples, rate }),
        Err(error) => Err(explain(path, error)),
    }
}

fn decode(path: &Path, rate: SampleRate, overlap: Overlap) -> Result<Vec<f32>, Error> {
    let file = open_seekable(path)?;
    let mut parts = Parts::new(&file)?;
    let mut samples = Vec::new();
    while let Some(part) = parts.next_part()? {
        decode_part(&file, &part, rate, overlap, &mut samples)?;
    }
    samples.shrink_to_fit();
    Ok(samples)
}

/// Opens a file, or copies a pipe to a temporary one that has no name.
fn open_seekable(path: &Path) -> io::Result<File> {
    let input = File::open(path)?;
    if input.metadata()?.is_file() {
        return Ok(input);
    }
    let mut copy = tempfile::tempfile()?;
    io::copy(&mut (&input).take(PIPE_HEAD), &mut copy)?;
    if container::may_be_audio(&copy)? {
        copy.seek(SeekFrom::End(0))?;
        if io::copy(&mut input.take(PIPE_LIMIT), &mut copy)? == PIPE_LIMIT {
            return Err(io::Error::other(
                "more than 4 GB came through the pipe; save it as a file",
            ));
        }
    }
    Ok(copy)
}

/// Appends the default sound track of `part` to `samples`.
fn decode_part(
    file: &File,
    part: &Part,
    rate: SampleRate,
    overlap: Overlap,
    samples: &mut Vec<f32>,
) -> Result<(), Error> {
    let mut demuxer = part.demuxer(file)?;
    let no_sound = || Error::Unsupported("no sound track");
    let track = demuxer.default_track(TrackType::Audio).ok_or_else(no_sound)?;
    let parameters = track.codec_params.as_ref().and_then(|p| p.audio());
    let parameters = parameters.ok_or_else(no_sound)?;
    let frames = track.num_frames.filter(|_| !part.is_streamed).unwrap_or(0);
    let frames = frames.saturating_sub(track.start_ts.get().max(0).cast_unsigned());
    let hz = parameters.sample_rate.unwrap_or(0);
    let stated = Duration::from_secs(frames).checked_div(hz).unwrap_or_default();
    if stated > LENGTH_LIMIT {
        return Err(Error::LimitError(TOO_LONG));
    }

    let (id, mut length, mut packet_bytes) = (track.id, Duration::ZERO, 0);
    let mut decoder = Decoder::new(parameters)?;
    let mut converter = Converter::new(1, rate, rate, overlap);
    loop {
        let packet = match demuxer.next_packet() {
            Ok(Some(packet)) if packet.track_id == id => packet,
            Ok(Some(_)) => continue,
            Ok(None) => break,
            Err(Error::IoError(e)) if part.is_streamed && e.kind() == ErrorKind::UnexpectedEof => {
                break;
            }
            Err(error) => return Err(error),
        };
        packet_bytes += packet.data.len() as u64;
        let decoded = decoder.decode(&packet)?;
        length += decoded.rate.duration_of(decoded.interleaved.len() / decoded.channels);
        converter.push(decoded, samples);
        if rate.duration_of(samples.len()) > LENGTH_LIMIT {
            return Err(Error::LimitError(TOO_LONG));
        }
    }
    converter.finish(samples);
    // Demuxers skip what they cannot parse, so only the totals show that something is missing.
    if length + LENGTH_TOLERANCE < stated
        || part.packet_bytes.is_some_and(|expected| packet_bytes < expected)
    {
        return Err(container::MISSING_SOUND);
    }
    decoder.verify()
}

fn explain(path: &Path, error: Error) -> AudioError {
    let path = path.to_owned();
    match error {
        Error::IoError(error) if error.kind() == ErrorKind::UnexpectedEof => {
            let reason = "it ends too early".into();
            AudioError::Damaged { path, reason }
        }
        Error::IoError(error) => AudioError::Read { path, error },
        Error::LimitError(TOO_LONG) => AudioError::TooLong { path, limit: LENGTH_LIMIT },
        Error::Unsupported(reason) => {
            // The part before the colon names a module of the decoding library.
            let reason = reason.rsplit(": ").next().unwrap_or(reason).into();
            AudioError::Unsupported { path, reason }
        }
        Error::DecodeError(reason) => AudioError::Damaged { path, reason: reason.into() },
        other => AudioError::Damaged { path, reason: other.to_string() },
    }
}
