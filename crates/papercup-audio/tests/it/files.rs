use std::{
    fs,
    path::{Path, PathBuf},
    process::Command,
    time::Instant,
};

use papercup_audio::{AudioError, SampleRate, file};
use papercup_testkit::room::rms;

use crate::{largest_difference, ms, rate, tone};

const RATE: SampleRate = SampleRate::SPEECH;

/// Three seconds of a 200 Hz tone as ffmpeg writes it, in a file with a misleading name.
fn encode(folder: &Path, options: &str) -> PathBuf {
    let (source, path) = (folder.join("source.wav"), folder.join("sound.txt"));
    file::write_wav(&source, &tone(200.0, ms(3000), SampleRate::FULL)).expect("a source");
    let status = Command::new("ffmpeg")
        .args(["-nostdin", "-y", "-loglevel", "error", "-i"])
        .arg(source)
        .args(options.split(' '))
        .arg(&path)
        .status();
    assert!(status.expect("ffmpeg, which `cargo xtask setup` installs").success());
    path
}

fn change(path: &Path, change: impl FnOnce(&mut Vec<u8>)) {
    let mut bytes = fs::read(path).expect("a file");
    change(&mut bytes);
    fs::write(path, bytes).expect("a file");
}

#[test]
fn reads_every_ordinary_format_by_content() {
    let folder = tempfile::tempdir().unwrap();
    // With how many ms longer the result may be, for formats that do not mark their padding.
    for (options, padding) in [
        ("-f wav -c:a pcm_u8 -ar 8000", 0),
        ("-f wav -c:a pcm_s24le -ar 96000 -ac 6", 0),
        ("-f wav -c:a pcm_s32le", 0),
        ("-f wav -c:a pcm_f32le -ar 44100 -ac 2", 0),
        ("-f wav -c:a pcm_f64le", 0),
        ("-f wav -c:a pcm_mulaw -ar 8000", 0),
        ("-f wav -c:a adpcm_ima_wav", 60),
        ("-f aiff", 0),
        ("-f flac -ar 44100 -ac 2", 0),
        ("-f mp3 -ar 22050", 0),
        ("-f mp3 -q:a 2 -write_xing 0 -id3v2_version 0", 60),
        ("-f ogg -c:a libvorbis -ac 2", 0),
        ("-f ogg -c:a libopus -b:a 12k -application voip", 0),
        ("-f ogg -c:a libopus -ac 2", 0),
        ("-f ogg -c:a libopus -ac 6", 0),
        ("-f webm -c:a libopus", 20),
        ("-f ipod -c:a aac", 60),
        ("-f ipod -c:a alac", 0),
    ] {
        let audio = file::read(encode(folder.path(), options), RATE);
        let audio = audio.unwrap_or_else(|error| panic!("{options}: {error}"));
        let lengths = ms(2999)..=ms(3001 + padding);
        assert!(lengths.contains(&audio.duration()), "{options}: {audio:?}");
        let middle = &audio.samples[8000..40_000];
        let cycles = middle.windows(2).filter(|pair| pair[0] < 0.0 && pair[1] >= 0.0).count();
        assert!(cycles.abs_diff(400) <= 1 && rms(middle) > 0.05, "{options}: {cycles}");
    }
}

#[test]
fn reads_a_streamed_wav_to_its_end() {
    let folder = tempfile::tempdir().unwrap();
    let (path, sound) = (folder.path().join("a.wav"), tone(200.0, ms(777), RATE));
    for (whole, data) in [(u32::MAX, u32::MAX), (0x7fff_f024, 0x7fff_f000), (0, 0), (36, 0)] {
        file::write_wav(&path, &sound).unwrap();
        change(&path, |bytes| {
            bytes[4..8].copy_from_slice(&whole.to_le_bytes());
            bytes[40..44].copy_from_slice(&data.to_le_bytes());
        });
        let read = file::read(&path, RATE).unwrap();
        assert_eq!(read.samples.len(), sound.samples.len());
        assert!(largest_difference(&read.samples, &sound.samples) < 1e-4);
    }
}

#[test]
fn a_damaged_file_is_an_error_and_not_a_part_of_the_sound() {
    let folder = tempfile::tempdir().unwrap();
    let cut: fn(&mut Vec<u8>) = |bytes| bytes.truncate(bytes.len() * 3 / 4);
    let holed: fn(&mut Vec<u8>) = |bytes| {
        let middle = bytes.len() / 2;
        bytes[middle..middle + 2000].fill(0);
    };
    for (options, damage) in [
        ("-f wav", cut),
        ("-f flac", cut),
        ("-f flac", holed),
        ("-f mp3", cut),
        ("-f mp3", holed),
        ("-f ogg -c:a libvorbis", cut),
        ("-f ogg -c:a libopus", cut),
        ("-f ogg -c:a libopus", holed),
        ("-f ipod -movflags faststart", cut),
        ("-f mp4 -c:a libopus", holed),
    ] {
        let path = encode(folder.path(), options);
        change(&path, damage);
        let result = file::read(&path, RATE);
        assert!(matches!(result, Err(AudioError::Damaged { .. })), "{options}: {result:?}");
    }
}

#[test]
fn says_what_is_wrong_with_a_file_that_is_not_sound() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("a.wav");
    let read = || file::read(&path, RATE).unwrap_err();
    assert!(matches!(read(), AudioError::Read { .. }));
    assert!(matches!(file::read(folder.path(), RATE), Err(AudioError::Read { .. })));
    fs::write(&path, "").unwrap();
    assert!(matches!(read(), AudioError::Empty { .. }));
    fs::write(&path, "some notes\n".repeat(100)).unwrap();
    assert!(matches!(read(), AudioError::Unsupported { .. }), "{}", read());
    file::write_wav(&path, &tone(200.0, ms(0), RATE)).unwrap();
    assert!(matches!(read(), AudioError::Empty { .. }));
    change(&path, |bytes| {
        let length = 2 * RATE.samples_in(file::LENGTH_LIMIT + ms(1000)) as u32;
        bytes[4..8].copy_from_slice(&(length + 36).to_le_bytes());
        bytes[40..44].copy_from_slice(&length.to_le_bytes());
    });
    assert!(matches!(read(), AudioError::TooLong { .. }));
    assert!(read().to_string().contains("a.wav"));
}

#[cfg(unix)]
#[test]
fn writing_follows_a_link_and_keeps_the_permissions() {
    use std::os::unix::fs::{PermissionsExt, symlink};

    let folder = tempfile::tempdir().unwrap();
    let (real, link) = (folder.path().join("real"), folder.path().join("link"));
    fs::write(&real, "old").unwrap();
    fs::set_permissions(&real, fs::Permissions::from_mode(0o640)).unwrap();
    symlink(&real, &link).unwrap();
    file::write_wav(&link, &tone(200.0, ms(100), RATE)).unwrap();
    assert_eq!(file::read(&real, RATE).unwrap().duration(), ms(100));
    assert_eq!(fs::metadata(&real).unwrap().permissions().mode() & 0o777, 0o640);
    assert_eq!(fs::read_dir(folder.path()).unwrap().count(), 2);
}

#[tokio::test]
async fn a_file_line_runs_in_real_time_and_its_output_lines_up() {
    let folder = tempfile::tempdir().unwrap();
    let (input, output) = (folder.path().join("in.wav"), folder.path().join("out.wav"));
    file::write_wav(&input, &tone(200.0, ms(500), RATE)).unwrap();
    let start = Instant::now();
    let mut line = file::line(&input, Some(&output), RATE).await.unwrap();
    let mut heard = Vec::new();
    while let Some(frame) = line.capture.next().await {
        heard.extend(frame.unwrap().samples);
    }
    assert!(start.elapsed() >= ms(2500));
    assert_eq!(heard, [file::read(&input, RATE).unwrap().samples, vec![0.0; 32_000]].concat());

    line.playback.enqueue(tone(400.0, ms(300), rate(22_050))).await.unwrap();
    line.playback.drained().await.unwrap();
    let replied = start.elapsed();
    assert!(!output.exists());
    line.close().await.unwrap();
    let taped = file::read(&output, RATE).unwrap().samples;
    let first = taped.iter().position(|s| s.abs() > 0.1).unwrap();
    let last = taped.iter().rposition(|s| s.abs() > 0.1).unwrap();
    assert!((ms(2499)..replied).contains(&RATE.duration_of(first)));
    assert!(RATE.duration_of(last - first).abs_diff(ms(300)) < ms(2));
}

#[tokio::test]
async fn a_file_line_refuses_a_bad_output_before_it_starts() {
    let folder = tempfile::tempdir().unwrap();
    let input = folder.path().join("in.wav");
    file::write_wav(&input, &tone(200.0, ms(500), RATE)).unwrap();
    for output in ["./in.wav", "missing/out.wav", "."] {
        let result = file::line(&input, Some(&folder.path().join(output)), RATE).await;
        assert!(matches!(result, Err(AudioError::Write { .. })), "{output}");
    }
    assert_eq!(file::read(&input, RATE).unwrap().duration(), ms(500));
    assert_eq!(fs::read_dir(folder.path()).unwrap().count(), 1);
}
