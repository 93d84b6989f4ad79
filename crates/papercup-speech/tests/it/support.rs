use std::f32::consts::TAU;
use std::path::PathBuf;

use papercup_audio::{Audio, SampleRate, file};
use papercup_speech::{ModelStore, VoiceOptions, Voices, Whisper, WhisperOptions};
use tokio::sync::OnceCell;

pub(crate) const SECOND: usize = 16_000;
const SETUP: &str = "run `cargo xtask setup`";

pub(crate) fn models() -> PathBuf {
    let directories = directories::BaseDirs::new().expect("a home folder");
    directories.cache_dir().join("papercup/models")
}

/// The path of a voice from the makers' npm package.
pub(crate) fn kokoro_voice(name: &str) -> String {
    let path = models().with_file_name(format!("test-tools/kokoro-voices-1.2.1/{name}.bin"));
    assert!(path.exists(), "{SETUP}");
    path.display().to_string()
}

/// A store that cannot download, since its hub has no address.
pub(crate) fn offline(folder: impl Into<PathBuf>) -> ModelStore {
    ModelStore::new(folder).with_endpoint("")
}

pub(crate) fn options(model: &str) -> WhisperOptions {
    let mut options = WhisperOptions::default();
    options.model = model.into();
    options
}

pub(crate) async fn load(options: WhisperOptions) -> Whisper {
    Whisper::load(&offline(models()), options).await.expect(SETUP)
}

pub(crate) async fn small() -> &'static Whisper {
    static MODEL: OnceCell<Whisper> = OnceCell::const_new();
    MODEL.get_or_init(|| load(WhisperOptions::default())).await
}

pub(crate) async fn piper() -> &'static Voices {
    static VOICE: OnceCell<Voices> = OnceCell::const_new();
    let load = async || Voices::load(&offline(models()), VoiceOptions::default()).await;
    VOICE.get_or_init(async || load().await.expect(SETUP)).await
}

fn recording(name: &str) -> Vec<f32> {
    let path = format!("/usr/share/pocketsphinx/test/data/{name}.wav");
    file::read(path, SampleRate::SPEECH).expect(SETUP).samples
}

/// "He was not an ill disposed young man"
pub(crate) fn young_man() -> Vec<f32> {
    recording("librivox/sense_and_sensibility_01_austen_64kb-0880")
}

/// "Unless to be rather cold hearted and rather selfish is to be ill disposed"
pub(crate) fn cold_hearted() -> Vec<f32> {
    recording("librivox/sense_and_sensibility_01_austen_64kb-0890")
}

/// "Ten of clubs"
pub(crate) fn ten_of_clubs() -> Vec<f32> {
    recording("cards/001")
}

pub(crate) fn audio(samples: Vec<f32>) -> Audio {
    let rate = SampleRate::SPEECH;
    Audio { samples, rate }
}

pub(crate) fn silence(seconds: usize) -> Vec<f32> {
    vec![0.0; seconds * SECOND]
}

/// In lower case, with a space for whatever is between words.
pub(crate) fn words(text: &str) -> String {
    let words = text.split(|c: char| !c.is_alphanumeric()).filter(|word| !word.is_empty());
    words.collect::<Vec<_>>().join(" ").to_lowercase()
}

/// Three seconds of `wave`, a function of the time.
pub(crate) fn sound(mut wave: impl FnMut(f32) -> f32) -> Vec<f32> {
    (0..3 * SECOND).map(|i| wave(i as f32 / SECOND as f32)).collect()
}

pub(crate) fn hiss(level: f32) -> Vec<f32> {
    let mut state = 1_u32;
    sound(|_| {
        state = state.wrapping_mul(1_664_525).wrapping_add(1_013_904_223);
        state.cast_signed() as f32 / i32::MAX as f32 * level
    })
}

/// A note with overtones, `cycles` periods after its start.
pub(crate) fn note(cycles: f32) -> f32 {
    let overtone = |k: u8| (TAU * f32::from(k) * cycles.fract()).sin() / f32::from(k);
    (1..10).map(overtone).sum::<f32>() * 0.1
}

pub(crate) fn noises() -> Vec<(&'static str, Vec<f32>)> {
    let tune = [262.0, 330.0, 392.0, 523.0, 440.0, 349.0];
    vec![
        ("silence", silence(3)),
        ("offset", sound(|_| 0.2)),
        ("hiss", hiss(0.1)),
        ("comfort noise", hiss(0.002)),
        ("hum", sound(|t| note(50.0 * t))),
        ("buzz", sound(|t| note(120.0 * t))),
        ("tone", sound(|t| (TAU * 440.0 * t).sin() * 0.3)),
        ("tune", sound(|t| note(tune[(t * 2.0) as usize] * t))),
        ("clicks", sound(|t| if t % 0.3 < 0.001 { 0.9 } else { 0.0 })),
    ]
}
