use std::fs;
use std::time::Duration;

use papercup_speech::{
    Clauses, ModelStore, ReplyLanguage, SpeechError, Synthesizer, VoiceOptions, Voices, Whisper,
};
use tempfile::TempDir;

use crate::hub::{Fault, Hub};
use crate::support::{models, offline, options, piper};

/// The languages of a reply's clauses, with repeats left out.
fn languages(caller: &str, reply: &str) -> String {
    let mut language = ReplyLanguage::new(Some(caller));
    let clauses = Clauses::split(reply);
    let mut codes: Vec<_> = clauses.iter().filter_map(|clause| language.follow(clause)).collect();
    codes.dedup();
    codes.join(" ")
}

#[track_caller]
fn check(cases: &[(&str, &str, &str)]) {
    let wrong = cases
        .iter()
        .map(|&(caller, reply, expected)| (languages(caller, reply), expected, caller, reply));
    let wrong: Vec<_> = wrong.filter(|(found, expected, ..)| found != expected).collect();
    assert!(wrong.is_empty(), "{wrong:#?}");
}

const ENGLISH: [&str; 12] = [
    "Sure, I can do that. Running tests. Two failed.",
    "Done. Updated configuration, documentation, integration tests, dependencies.",
    "Yes. Parser error in module `core`: invalid UTF-8 sequence.",
    "I found the bug. Null pointer dereference in session initialization code.",
    "Let me check. No merge conflicts on main. Commit message: remove deprecated API endpoints.",
    "Here's the list:\n- Cargo.toml\n- docker compose\n- Latte macchiato\n- Rust analyzer",
    "The word 안녕 means hello. So does привет.",
    "Your order: large double espresso, medium cappuccino, triple mocha, extra vanilla.",
    "I pushed three commits to origin. Minor version bump. Continuous integration passes.",
    "That depends on José's café module. Data migration scripts require manual verification.",
    "Looks fine to me. Optional parameters default to zero. Environment variables take precedence.",
    "All tests pass. Performance regression in JSON serialization remains under investigation.",
];

#[test]
fn english_gets_the_english_voice_whoever_asked() {
    let callers = ["en", "de", "es", "fr", "nl", "ko", "ja", "ru"];
    let cases = callers.iter().flat_map(|&caller| ENGLISH.map(|reply| (caller, reply, "en")));
    check(&cases.collect::<Vec<_>>());
}

#[test]
fn a_reply_in_the_callers_language_keeps_its_voice() {
    let replies = [
        (
            "de",
            "Ja, klar. Okay. Der Build ist grün. Ich habe den Pull Request in `main` gemergt. Fertig.",
        ),
        (
            "de",
            "Also, die Tests laufen. Das Feature Flag war falsch. Cargo test und cargo clippy sind sauber.",
        ),
        (
            "es",
            "Sí, claro. No. El error está en `parse_config`. He hecho un commit y un push. Listo.",
        ),
        (
            "pt",
            "Claro, vou verificar. Os testes passaram. O problema estava no arquivo de configuração.",
        ),
        (
            "fr",
            "Oui, bien sûr. Tests OK. La configuration est correcte. J'ai fait un commit sur main.",
        ),
        ("it", "Certo, controllo subito. I test passano. Ho aggiornato il file README."),
        ("nl", "Ja, dat is goed. De build is groen. Ik heb de branch gemerged of gesloten."),
        ("no", "Ja, det kan jeg gjøre. Testene er ferdige, og alt ser bra ut."),
        ("pl", "To nie problem. No i gotowe. Testy przeszły, a build jest zielony."),
        ("sv", "Ja, det är klart. Jag har kört testerna i main och de går igenom."),
        ("ca", "Sí, és clar. Les proves han passat i els canvis ja són a la branca principal."),
        ("ms", "Baik, saya akan periksa. Semua ujian telah lulus dengan jayanya."),
        (
            "ko",
            "네, `parse_config` 함수를 고쳤습니다. cargo test --workspace를 실행하세요.\n- main.rs\n- cargo build\n\nPull Request 완료.",
        ),
        ("ja", "了解。main.rsを修正しました。全部成功。"),
        ("zh", "好的，我修改了 main.rs 文件。cargo test 通过了。"),
        ("uk", "Так, звісно. Я виправив main.rs. Тести пройшли успішно, помилок немає."),
        ("ru", "Да, конечно. Тесты прошли. Я сделал git push в ветку main."),
        ("fa", "بله، حتما. همه آزمون‌ها با موفقیت انجام شد."),
    ];
    check(&replies.map(|(caller, reply)| (caller, reply, caller)));
}

#[test]
fn another_language_is_followed_there_and_back() {
    check(&[
        (
            "en",
            "Here it is. Die Änderungen wurden erfolgreich in den Hauptzweig übernommen. Anything else?",
            "en de en",
        ),
        (
            "en",
            "Sure. Todas las pruebas han pasado y los cambios ya están en la rama principal.",
            "en es",
        ),
        (
            "en",
            "Sure. Tous les tests sont passés et les modifications sont déjà dans la branche principale.",
            "en fr",
        ),
        (
            "en",
            "Sure. Wszystkie testy przeszły pomyślnie i zmiany są już w głównej gałęzi.",
            "en pl",
        ),
        ("sw", "Sure, I can do that. Running tests.", "en"),
        ("en", "Sure. 테스트가 모두 통과했습니다.", "en ko"),
        ("en", "テストは成功しました。完了。", "ja"),
        ("en", "Усі тести пройшли успішно і зміни вже є в головній гілці.", "uk"),
        (
            "de",
            "Die Meldung lautet so. The file could not be found. Ich schaue mir das gleich an.",
            "de en de",
        ),
        ("ko", "오류는 이렇습니다. The file was not found. 확인해 볼게요.", "ko en ko"),
    ]);
}

#[tokio::test]
async fn every_language_that_whisper_hears_has_a_voice() {
    let mut wrong = options("tiny");
    wrong.language = Some("?".into());
    let Err(SpeechError::UnknownLanguage { known, .. }) =
        Whisper::load(&offline(models()), wrong).await
    else {
        panic!("run `cargo xtask setup`");
    };
    let codes: Vec<_> = known.split([',', ' ']).filter(|code| !code.is_empty()).collect();
    assert_eq!(codes.len(), 99);
    let voices = english_alone(&offline).await.0;
    for code in codes {
        assert_eq!(ReplyLanguage::new(Some(code)).follow("papercup"), Some(code));
        let audio = voices.synthesize_in("papercup", Some(code)).await.expect(code);
        assert!(audio.duration() > Duration::from_millis(300), "{code}");
    }
    for text in ["안녕하세요", "你好世界", "こんにちは", "ជំរាបសួរ", "ສະບາຍດີ", "བཀྲ་ཤིས་", "ᚠᚢᚦᚨᚱ"]
    {
        let audio = voices.synthesize(text).await.expect(text);
        assert!(audio.duration() > Duration::from_millis(300), "{text}");
    }
}

/// With a store of its own, which has only the default voice.
async fn english_alone(store: &dyn Fn(std::path::PathBuf) -> ModelStore) -> (Voices, TempDir) {
    let folder = TempDir::new().expect("a folder");
    let mut options = VoiceOptions::default();
    options.voice = format!("{}/{}.onnx", models().display(), options.voice);
    let voices = Voices::load(&store(folder.path().into()), options).await;
    (voices.expect("run `cargo xtask setup`"), folder)
}

/// Only the stand-in German voice has this rate.
const GERMAN_RATE: u32 = 16_000;
const GERMAN: &str = "Guten Tag.";

/// Serves the English voice's weights as the German default.
async fn hub_with_german() -> Hub {
    let hub = Hub::start().await;
    let read = |ending| fs::read(models().join(format!("en_US-ljspeech-medium.{ending}")));
    let mut config: serde_json::Value =
        serde_json::from_slice(&read("onnx.json").expect("run `cargo xtask setup`")).expect("JSON");
    config["espeak"]["voice"] = "de".into();
    config["audio"]["sample_rate"] = GERMAN_RATE.into();
    let path = "/rhasspy/piper-voices/resolve/main/de/de_DE/thorsten/medium/de_DE-thorsten-medium";
    hub.state().files.insert(format!("{path}.onnx"), read("onnx").expect("the voice"));
    hub.state().files.insert(format!("{path}.onnx.json"), config.to_string().into());
    hub
}

async fn is_neural(voices: &Voices) -> bool {
    let audio = voices.synthesize_in(GERMAN, Some("de")).await.expect("speech");
    assert!(audio.duration() > Duration::from_millis(500));
    audio.rate.hz() == GERMAN_RATE
}

#[tokio::test]
async fn espeak_speaks_while_a_download_hangs() {
    let hub = hub_with_german().await;
    hub.state().fault = Some(Fault::Stall);
    let (voices, _folder) = english_alone(&|it| ModelStore::new(it).with_endpoint(&hub.url)).await;
    while hub.state().requests < 2 {
        assert!(!is_neural(&voices).await);
    }
    assert!(!is_neural(&voices).await);
    assert_eq!(hub.state().requests, 2);
}

#[tokio::test]
async fn a_languages_voice_takes_over_once_it_is_here() {
    let hub = hub_with_german().await;
    let (voices, folder) = english_alone(&|it| ModelStore::new(it).with_endpoint(&hub.url)).await;
    assert!(!is_neural(&voices).await);
    let arrived = async {
        while !is_neural(&voices).await {
            tokio::time::sleep(Duration::from_millis(100)).await;
        }
    };
    tokio::time::timeout(Duration::from_secs(120), arrived).await.expect("the voice");

    let english = voices.synthesize_in("Yes.", Some("de")).await.expect("speech");
    assert!(english.samples == piper().await.synthesize("Yes.").await.expect("speech").samples);
    // From the cache it has the first word.
    assert!(is_neural(&english_alone(&|_| offline(folder.path())).await.0).await);
}
