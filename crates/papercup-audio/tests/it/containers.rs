//! Files that were joined, written to a pipe or damaged.

use std::{fs, path::Path, process::Command, thread};

use papercup_audio::{Audio, AudioError, SampleRate, file, loudness};

use crate::{ms, tone};

const RATE: SampleRate = SampleRate::SPEECH;
const FRAGMENTED: &str = "-f mp4 -movflags empty_moov -frag_duration 300000";
const BARE_MP3: &str = "-f mp3 -write_xing 0 -id3v2_version 0";

/// Every container that ffmpeg can write both to a file and to a pipe.
const CONTAINERS: [&str; 16] = [
    "-f wav",
    "-f wav -c:a pcm_f32le",
    "-f aiff",
    "-f flac",
    "-f mp3",
    "-f mp3 -q:a 4 -write_id3v1 1 -metadata title=Tone",
    BARE_MP3,
    "-f adts",
    "-f adts -write_id3v2 1 -write_apetag 1 -metadata title=Tone",
    "-f ogg -c:a libopus -page_duration 200000",
    "-f ogg -c:a libvorbis -page_duration 200000",
    "-f ogg -c:a flac -page_duration 200000",
    "-f webm -c:a libopus",
    "-f webm -c:a libvorbis -cluster_time_limit 300",
    "-f matroska -c:a flac",
    FRAGMENTED,
];

#[derive(Clone, Copy, Debug)]
enum Output {
    File,
    Pipe,
}

/// Two seconds of a tone as ffmpeg writes it.
fn encode(pitch: u32, options: &str, output: Output) -> Vec<u8> {
    let folder = tempfile::tempdir().expect("a folder");
    let (source, path) = (folder.path().join("source.wav"), folder.path().join("sound"));
    file::write_wav(&source, &tone(pitch.into(), ms(2000), SampleRate::FULL)).expect("a source");
    let mut ffmpeg = Command::new("ffmpeg");
    ffmpeg.args(["-nostdin", "-v", "error", "-i"]).arg(source).args(options.split(' '));
    ffmpeg.arg(if matches!(output, Output::File) { &path } else { Path::new("-") });
    let ran = ffmpeg.output().expect("ffmpeg, which `cargo xtask setup` installs");
    assert!(ran.status.success(), "{options}: {}", String::from_utf8_lossy(&ran.stderr));
    fs::read(path).unwrap_or(ran.stdout)
}

fn read(bytes: &[u8]) -> Result<Audio, AudioError> {
    let saved = tempfile::NamedTempFile::new().expect("a file");
    fs::write(saved.path(), bytes).expect("a file");
    file::read(saved.path(), RATE)
}

/// Collects the cases that fail, so that one run shows them all.
#[derive(Default)]
struct Failures(Vec<String>);

impl Failures {
    /// `bytes` must hold two seconds of each pitch, and at most some padding.
    fn expect_tones(&mut self, case: &str, bytes: &[u8], pitches: &[u32]) {
        let count = pitches.len() as u64;
        let holds_tones = |audio: &Audio| {
            let is_pitch = |(piece, pitch): (&[f32], &u32)| {
                let second = &piece[8000..24_000];
                let cycles = second.windows(2).filter(|pair| pair[0] < 0.0 && pair[1] >= 0.0);
                (cycles.count() as u32).abs_diff(*pitch) <= 1 && loudness(second) > 0.05
            };
            (ms(1995 * count)..ms(2150 * count)).contains(&audio.duration())
                && audio
                    .samples
                    .chunks(audio.samples.len() / pitches.len())
                    .zip(pitches)
                    .all(is_pitch)
        };
        let result = read(bytes);
        if !result.as_ref().is_ok_and(holds_tones) {
            self.0.push(format!("{case}: {result:?}"));
        }
    }

    fn expect_damaged(&mut self, case: &str, bytes: &[u8]) {
        let result = read(bytes);
        if !matches!(result, Err(AudioError::Damaged { .. })) {
            self.0.push(format!("{case}: {result:?}"));
        }
    }

    #[track_caller]
    fn assert_none(self) {
        assert!(self.0.is_empty(), "{}", self.0.join("\n"));
    }
}

fn position(bytes: &[u8], wanted: &[u8]) -> Option<usize> {
    bytes.windows(wanted.len()).position(|window| window == wanted)
}

/// WebM as a browser records it: no cluster states its size.
fn browser_webm(pitch: u32) -> Vec<u8> {
    let mut bytes = encode(pitch, "-f webm -c:a libopus -cluster_time_limit 300", Output::Pipe);
    let mut size = 0;
    while let Some(found) = position(&bytes[size..], b"\x1f\x43\xb6\x75") {
        size += found + 4;
        let len = bytes[size].leading_zeros() as usize + 1;
        bytes.splice(size..size + len, *b"\x01\xff\xff\xff\xff\xff\xff\xff");
    }
    assert!(size > 0);
    bytes
}

#[test]
fn every_container_is_read_whole_from_a_file_or_a_pipe_and_alone_or_joined() {
    let mut failures = Failures::default();
    for options in CONTAINERS {
        let saved = encode(200, options, Output::File);
        let piped = encode(300, &format!("{options} -ar 24000 -ac 2"), Output::Pipe);
        failures.expect_tones(&format!("{options}, piped"), &piped, &[300]);
        let joined = [&saved[..], &saved, &piped, &piped, &saved].concat();
        failures.expect_tones(&format!("{options}, joined"), &joined, &[200, 200, 300, 300, 200]);
    }
    let recorded = [browser_webm(200), browser_webm(300)];
    failures.expect_tones("browser", &recorded[0], &[200]);
    failures.expect_tones("browser, joined", &recorded.concat(), &[200, 300]);
    failures.assert_none();
}

#[test]
fn files_of_different_kinds_can_be_joined() {
    let kinds = [
        "-f mp3 -id3v2_version 0",
        BARE_MP3,
        "-f mp3 -id3v2_version 0",
        "-f ipod",
        "-f mp4 -movflags faststart",
        "-f flac",
        "-f wav",
        "-f adts",
        "-f ogg -c:a libopus",
        "-f ogg -c:a libvorbis",
        "-f aiff -write_id3v2 1 -metadata title=Tone",
        "-f webm",
    ];
    let pitches: Vec<u32> = (200..).step_by(20).take(kinds.len()).collect();
    let files = kinds.iter().zip(&pitches).map(|(kind, &pitch)| encode(pitch, kind, Output::File));
    let mut failures = Failures::default();
    failures.expect_tones("all", &files.collect::<Vec<_>>().concat(), &pitches);
    failures.assert_none();
}

#[test]
fn the_sound_track_of_a_video_is_read() {
    let mut failures = Failures::default();
    for (options, output) in [
        ("-f mp4 -c:v mpeg4", Output::File),
        ("-f mov -c:v mpeg4", Output::File),
        ("-f mp4 -c:v libx264 -g 3 -movflags frag_keyframe+empty_moov", Output::Pipe),
        ("-f mp4 -c:v libx264 -g 3 -movflags frag_keyframe", Output::Pipe),
        ("-f mp4 -c:v libx264 -c:a libopus -movflags cmaf -frag_duration 300000", Output::Pipe),
        ("-f matroska -c:v mpeg4 -c:a aac", Output::File),
        ("-f webm -c:v libvpx -c:a libopus", Output::Pipe),
        ("-f ogg -c:v libtheora -c:a libvorbis", Output::File),
    ] {
        let video = format!("-f lavfi -i testsrc=d=2:s=64x48:r=10 -pix_fmt yuv420p {options}");
        failures.expect_tones(options, &encode(200, &video, output), &[200]);
    }
    failures.assert_none();
}

#[test]
fn a_length_that_the_recorder_never_brought_up_to_date_loses_nothing() {
    let mut failures = Failures::default();
    let mut wav = encode(200, "-f wav", Output::File);
    let size = position(&wav, b"data").unwrap() + 4;
    wav[size..size + 4].copy_from_slice(&48_000_u32.to_le_bytes());
    failures.expect_tones("WAV", &wav, &[200]);
    for frames in [0_u32, 10] {
        let mut mp3 = encode(200, "-f mp3", Output::File);
        let count = position(&mp3, b"Info").unwrap() + 8;
        mp3[count..count + 4].copy_from_slice(&frames.to_be_bytes());
        failures.expect_tones(&format!("MP3 of {frames} frames"), &mp3, &[200]);
    }
    failures.assert_none();
}

#[test]
fn tags_and_padding_are_not_damage() {
    let mut failures = Failures::default();
    let tag = [&b"TAG"[..], &[b' '; 125]].concat();
    for options in ["-f wav", "-f flac", "-f mp3", BARE_MP3, "-f ogg", "-f webm", "-f ipod"] {
        let sound = encode(200, options, Output::File);
        for (name, tail) in [("a tag", &tag[..]), ("padding", &[0; 1000])] {
            failures.expect_tones(&format!("{options}, {name}"), &[&sound, tail].concat(), &[200]);
        }
    }
    failures.assert_none();
}

#[test]
fn a_recording_of_a_stream_may_begin_and_end_in_mid_frame() {
    let tag = [&b"TAG"[..], &[b' '; 125]].concat();
    let next = encode(300, "-f mp3", Output::File);
    let mut failures = Vec::new();
    for options in [BARE_MP3, &format!("{BARE_MP3} -ac 2 -ar 44100 -b:a 320k"), "-f adts"] {
        let stream = encode(200, options, Output::Pipe);
        for lost in (1..stream.len() / 30).step_by(stream.len() / 400) {
            let capture = &stream[lost..stream.len() - lost];
            for (tail, length) in [(&[][..], 2000), (&tag, 2000), (&next, 4000)] {
                let result = read(&[capture, tail].concat()).map(|audio| audio.duration());
                if !result
                    .as_ref()
                    .is_ok_and(|it| (ms(length - 200)..ms(length + 100)).contains(it))
                {
                    failures.push(format!("{options}, {lost}, then {}: {result:?}", tail.len()));
                }
            }
        }
    }
    assert!(failures.is_empty(), "{}", failures.join("\n"));
}

#[test]
fn no_number_in_a_header_makes_the_decoder_panic() {
    let mut failures = Vec::new();
    for options in [
        "-f wav",
        "-f wav -c:a pcm_s24le -ac 2",
        "-f wav -c:a pcm_f32le",
        "-f wav -c:a pcm_alaw",
        "-f wav -c:a adpcm_ms",
        "-f aiff",
    ] {
        let whole = encode(200, &format!("{options} -ar 16000 -t 0.01"), Output::File);
        for start in 4..120 {
            for filling in [&[0][..], &[1], &[0x40], &[0x80], &[0xff], &[0; 4], &[0xff; 4]] {
                let mut bytes = whole.clone();
                bytes[start..][..filling.len()].copy_from_slice(filling);
                if read(&bytes).is_err_and(|error| error.to_string().contains("decoder failed")) {
                    failures.push(format!("{options}: {filling:?} at {start}"));
                }
            }
        }
    }
    assert!(failures.is_empty(), "{}", failures.join("\n"));
}

#[test]
fn damage_is_an_error_even_where_no_length_is_stated() {
    let mut failures = Failures::default();
    // Plain samples have no structure in which damage could show.
    let compressed =
        CONTAINERS.iter().filter(|kind| !kind.contains("wav") && !kind.contains("aiff"));
    let mut files = vec![("browser".to_owned(), browser_webm(200))];
    for options in compressed {
        for output in [Output::File, Output::Pipe] {
            files.push((format!("{options}, {output:?}"), encode(200, options, output)));
        }
    }
    for (name, whole) in files {
        let (late, hole) = (whole.len() * 7 / 8 + 1, whole.len() / 16 + 1);
        let early = late - 2 * hole;
        let cut = &whole[..late];
        let without = |filling: &[u8]| [&whole[..early], filling, &whole[early + hole..]].concat();
        let has_count = position(&whole, b"Info").or(position(&whole, b"Xing")).is_some();
        let may_end_anywhere = name.contains("adts") || name.contains("mp3") && !has_count;
        if !may_end_anywhere {
            failures.expect_damaged(&format!("{name}, cut"), cut);
            failures.expect_damaged(&format!("{name}, cut and joined"), &[cut, &whole].concat());
            failures.expect_damaged(&format!("{name}, joined and cut"), &[&whole, cut].concat());
        }
        failures.expect_damaged(&format!("{name}, zeroed"), &without(&vec![0; hole]));
        failures.expect_damaged(&format!("{name}, shortened"), &without(&[]));
    }
    failures.assert_none();
}

#[test]
fn a_joined_file_that_is_cut_short_or_has_lost_its_header_is_not_passed_over() {
    let mut failures = Failures::default();
    for options in ["-f wav", "-f aiff"] {
        let whole = encode(200, options, Output::File);
        failures.expect_damaged(options, &[&whole[..whole.len() / 2], &whole].concat());
    }
    for options in ["-f flac", "-f ogg -c:a libopus", "-f webm", "-f ipod"] {
        let whole = encode(200, options, Output::File);
        failures.expect_damaged(options, &[&whole, &[0; 16][..], &whole[16..]].concat());
    }
    failures.assert_none();
}

#[cfg(unix)]
#[test]
fn a_pipe_is_read_like_a_file() {
    let folder = tempfile::tempdir().unwrap();
    let pipe = folder.path().join("pipe");
    assert!(Command::new("mkfifo").arg(&pipe).status().unwrap().success());
    let bytes =
        [encode(200, "-f ipod", Output::File), encode(300, "-f wav", Output::Pipe)].concat();
    let heard = thread::scope(|scope| {
        scope.spawn(|| fs::write(&pipe, &bytes));
        file::read(&pipe, RATE)
    });
    assert_eq!(heard.unwrap(), read(&bytes).unwrap());
    assert!(matches!(file::read("/dev/zero", RATE), Err(AudioError::Unsupported { .. })));
}
