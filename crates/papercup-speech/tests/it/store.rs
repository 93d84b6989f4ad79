use std::fs;
use std::path::Path;
use std::sync::{Arc, Mutex};

use papercup_speech::{ModelStore, Step, VoiceOptions, Voices, Whisper};
use tempfile::TempDir;
use tokio::sync::Notify;

use crate::hub::{Fault, Hub, checkpoint};
use crate::support::{models, offline, options};

const ONLY_THE_MODEL: [&str; 2] = ["whisper-tiny.int8", "whisper-tiny.lock"];

async fn fresh() -> (Hub, TempDir, ModelStore) {
    let (hub, folder) = (Hub::start().await, TempDir::new().expect("a folder"));
    let store = ModelStore::new(folder.path()).with_endpoint(&hub.url);
    (hub, folder, store)
}

async fn load(store: &ModelStore, model: &str) -> Result<(), String> {
    let loaded = Whisper::load(store, options(model)).await;
    loaded.map(drop).map_err(|error| error.to_string())
}

async fn assert_fails(store: &ModelStore, model: &str, expected: &str) {
    let error = load(store, model).await.expect_err(expected);
    assert!(error.contains(expected), "{error}");
}

fn names(folder: &Path) -> Vec<String> {
    let entries = fs::read_dir(folder).expect("a folder").flatten();
    let mut names: Vec<_> = entries.map(|entry| entry.file_name().display().to_string()).collect();
    names.sort();
    names
}

#[tokio::test]
async fn a_model_is_fetched_once_and_only_its_conversion_kept() {
    let (hub, folder, store) = fresh().await;
    let finished = Arc::new(Mutex::new(Vec::new()));
    let log = Arc::clone(&finished);
    let store = store.with_progress(move |progress| {
        if progress.total == Some(progress.done) {
            log.lock().expect("no panic").push(progress.step);
        }
    });
    let both = tokio::join!(load(&store, "tiny"), load(&store, "openai/whisper-tiny"));
    assert_eq!(both, (Ok(()), Ok(())));
    assert_eq!(load(&store, "tiny").await, Ok(()));
    assert_eq!(hub.state().requests, 3);
    assert_eq!(names(folder.path()), ONLY_THE_MODEL);
    let steps = [Step::Download, Step::Download, Step::Download, Step::Convert];
    assert_eq!(*finished.lock().expect("no panic"), steps);
}

#[tokio::test]
async fn a_broken_or_abandoned_download_leaves_no_part_behind() {
    let (hub, folder, store) = fresh().await;
    let download = folder.path().join("whisper-tiny.download");
    hub.state().fault = Some(Fault::Disconnect);
    assert_fails(&store, "tiny", "check the network").await;
    assert_eq!(names(&download), ["config.json", "tokenizer.json"]);

    hub.state().fault = Some(Fault::Stall);
    let begun = Arc::new(Notify::new());
    let signal = Arc::clone(&begun);
    let watched = store.clone().with_progress(move |_| signal.notify_one());
    tokio::select! {
        ended = load(&watched, "tiny") => panic!("{ended:?}"),
        () = begun.notified() => {}
    }
    assert_eq!(names(&download), ["config.json", "tokenizer.json"]);

    // What a killed process would have left.
    fs::write(download.join("model.safetensors.part"), "half").expect("a file");
    fs::write(folder.path().join("whisper-tiny.int8.part"), "half").expect("a file");
    hub.state().fault = None;
    assert_eq!(load(&store, "tiny").await, Ok(()));
    assert_eq!(names(folder.path()), ONLY_THE_MODEL);
}

#[tokio::test]
async fn a_download_that_is_no_model_is_not_kept() {
    let (hub, folder, store) = fresh().await;
    for file in hub.state().files.values_mut() {
        *file = b"<html>Sign in to this network</html>".into();
    }
    assert_fails(&store, "tiny", "not a safetensors file").await;
    assert_eq!(names(folder.path()), ["whisper-tiny.lock"]);
}

#[tokio::test]
async fn a_damaged_cache_is_rebuilt() {
    let (_hub, folder, store) = fresh().await;
    assert_eq!(load(&store, "tiny").await, Ok(()));
    let path = folder.path().join("whisper-tiny.int8");
    let good = fs::read(&path).expect("the cache");
    let mut flipped = good.clone();
    flipped[good.len() / 2] ^= 1;
    for damaged in [&flipped, &good[..good.len() - 1], &[0xff; 64], &[]] {
        fs::write(&path, damaged).expect("a file");
        assert_eq!(load(&store, "tiny").await, Ok(()));
        assert!(fs::read(&path).expect("the cache") == good);
    }
}

#[tokio::test]
async fn a_folder_is_converted_and_noticed_when_it_changes() {
    let (cache, model) = (TempDir::new().expect("a folder"), TempDir::new().expect("a folder"));
    let (store, name) = (offline(cache.path()), model.path().display().to_string());
    for (file, bytes) in checkpoint() {
        assert_fails(&store, &name, &format!("cannot use {name}/{file}")).await;
        fs::write(model.path().join(file), bytes).expect("a file");
    }
    assert_eq!(load(&store, &name).await, Ok(()));
    fs::write(model.path().join("config.json"), "{}").expect("a file");
    assert_fails(&store, &name, "config.json: missing field").await;
    assert_eq!(names(model.path()).len(), 3);
}

#[tokio::test]
async fn wrong_names_are_explained() {
    let (_hub, _folder, store) = fresh().await;
    assert_fails(&store, "smol", "use one of tiny, base, small").await;
    assert_fails(&store, "base", "404 Not Found; check the model's name").await;
}

#[tokio::test]
async fn a_damaged_voice_is_fetched_again_and_then_loads_by_path() {
    let (hub, folder, store) = fresh().await;
    let name = VoiceOptions::default().voice;
    for file in [format!("{name}.onnx"), format!("{name}.onnx.json")] {
        let bytes = fs::read(models().join(&file)).expect("run `cargo xtask setup`");
        let kept = if file.ends_with("json") { bytes.len() } else { bytes.len() / 2 };
        fs::write(folder.path().join(&file), &bytes[..kept]).expect("a file");
        let path = format!("/rhasspy/piper-voices/resolve/main/en/en_US/ljspeech/medium/{file}");
        hub.state().files.insert(path, bytes);
    }
    let mut by_path = VoiceOptions::default();
    by_path.voice = format!("{}/{name}.onnx", folder.path().display());
    let error = Voices::load(&store, by_path.clone()).await.expect_err("half a voice").to_string();
    assert!(error.starts_with(&format!("cannot use {}: it is damaged", by_path.voice)), "{error}");
    Voices::load(&store, VoiceOptions::default()).await.expect("the voice");
    Voices::load(&store, by_path).await.expect("the voice");
    assert_eq!(hub.state().requests, 2);
}
