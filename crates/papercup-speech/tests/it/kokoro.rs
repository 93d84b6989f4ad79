use std::fs;

use papercup_speech::{ModelStore, Synthesizer, Transcriber, VoiceOptions, Voices};
use tempfile::TempDir;

use crate::hub::Hub;
use crate::support::{kokoro_voice, models, small, words};

#[tokio::test]
async fn it_speaks_english_and_the_languages_that_piper_lacks() {
    let (hub, folder) = (Hub::start().await, TempDir::new().expect("a folder"));
    for voice in ["jf_alpha", "zf_xiaoxiao"] {
        let path = format!("/onnx-community/Kokoro-82M-v1.0-ONNX/resolve/main/voices/{voice}.bin");
        hub.state().files.insert(path, fs::read(kokoro_voice(voice)).expect("a voice"));
    }
    for file in ["kokoro.onnx", "kokoro.json"] {
        assert!(models().join(file).exists(), "run `cargo xtask setup`");
        std::os::unix::fs::symlink(models().join(file), folder.path().join(file)).expect("a link");
    }
    let mut options = VoiceOptions::default();
    options.voice = kokoro_voice("af_heart");
    options.waits_for_downloads = true;
    let store = ModelStore::new(folder.path()).with_endpoint(&hub.url);
    let voices = Voices::load(&store, options).await.expect("Kokoro");

    for (text, expected) in [
        ("The change is ready for review.", "the change is ready for review"),
        ("問題を修正しました。", "問題を修正しました"),
        ("我明天去北京。", "我明天去北京"),
    ] {
        let audio = voices.synthesize(text).await.expect("speech");
        assert_eq!(audio.rate.hz(), 24_000);
        let heard = small().await.transcribe(audio).await.expect("a transcript");
        assert_eq!(words(&heard.text), expected);
    }
}
