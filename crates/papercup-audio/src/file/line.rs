use std::{
    fs, io,
    path::Path,
    sync::mpsc::{self, RecvTimeoutError},
    thread,
    time::{Duration, Instant},
};

use super::{
    read_speech,
    write::{WavFile, unwritable},
};
use crate::{
    Audio, AudioError, Capture, Hangup, Line, Loudspeaker, Microphone, Playback, SampleRate,
    blocking,
};

const TICK: Duration = Duration::from_millis(10);
/// Follows the input, so that its last utterance ends as any other does.
const TRAILING_SILENCE: Duration = Duration::from_secs(2);
const OUTPUT_RATE: SampleRate = SampleRate::FULL;

/// A line that hears the file `input` at `rate`, and records its playback to the WAV file `output`.
///
/// The input is read with [`read_speech`] and [levelled as a whole](Audio::level_loudest_speech).
///
/// The line starts at once and runs in real time. Capture ends after the input and 2 s of silence;
/// playback goes on until the line is closed, which is when `output` appears. Both files start at
/// the same moment. An output that cannot be written, or that is the input, is refused here.
pub async fn line(
    input: impl AsRef<Path>,
    output: Option<&Path>,
    rate: SampleRate,
) -> Result<Line, AudioError> {
    let (input, output) = (input.as_ref().to_owned(), output.map(Path::to_owned));
    let (mut heard, tape) = blocking(move || {
        let tape = output.map(|output| create_tape(&input, &output)).transpose()?;
        let mut heard = read_speech(input, rate)?;
        heard.level_loudest_speech();
        Ok((heard, tape))
    })
    .await?;
    heard.samples.extend(Audio::silence(TRAILING_SILENCE, rate).samples);

    let (capture, microphone) = Capture::new(rate, rate);
    let (playback, loudspeaker) = Playback::new(OUTPUT_RATE);
    let (close, closed) = mpsc::sync_channel(1);
    let running = thread::spawn(move || run(&heard, microphone, loudspeaker, tape, &closed));
    let hangup = Hangup::new(blocking(move || {
        let _ = close.send(());
        running.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))
    }));
    Ok(Line { capture, playback, hangup })
}

fn create_tape(input: &Path, output: &Path) -> Result<WavFile, AudioError> {
    if let (Ok(a), Ok(b)) = (fs::canonicalize(input), fs::canonicalize(output))
        && a == b
    {
        let error = io::Error::other("it is the input file; choose another name");
        return Err(unwritable(output, error));
    }
    WavFile::create(output, OUTPUT_RATE)
}

fn run(
    input: &Audio,
    microphone: Microphone,
    mut loudspeaker: Loudspeaker,
    mut tape: Option<WavFile>,
    closed: &mpsc::Receiver<()>,
) -> Result<(), AudioError> {
    let mut microphone = Some(microphone);
    let mut block = vec![0.0; OUTPUT_RATE.samples_in(TICK)];
    let (start, mut elapsed, mut delivered) = (Instant::now(), Duration::ZERO, 0);
    loop {
        // As with a device, a block is played from its start and captured by its end.
        loudspeaker.render(&mut block, Duration::ZERO);
        if let Some(Err(error)) = tape.as_mut().map(|tape| tape.write(&block)) {
            loudspeaker.fail(error.to_string());
            return Err(error);
        }
        elapsed += TICK;
        match closed.recv_timeout(elapsed.saturating_sub(start.elapsed())) {
            Err(RecvTimeoutError::Timeout) => {}
            Err(RecvTimeoutError::Disconnected) => return Ok(()),
            Ok(()) => break,
        }
        let due = input.rate.samples_in(elapsed).min(input.samples.len());
        if let Some(microphone) = &mut microphone {
            microphone.push(&input.samples[delivered..due]);
        }
        delivered = due;
        if let Some(microphone) = microphone.take_if(|_| due == input.samples.len()) {
            microphone.finish();
        }
    }
    if let Some(microphone) = microphone {
        microphone.finish();
    }
    tape.map_or(Ok(()), WavFile::commit)
}
