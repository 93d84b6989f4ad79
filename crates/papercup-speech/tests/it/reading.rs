//! Whether the replies of coding agents are read as a person would read them.

use papercup_speech::{Clauses, Synthesizer, Transcriber, VoiceOptions, Voices};

use crate::support::{models, offline, piper, small, words};

const REPLIES: &str = "replies.txt";
const MORE_REPLIES: &str = "more_replies.txt";
const EDGE_CASES: &str = "edge_cases.txt";

struct Reply {
    written: String,
    read: String,
    /// What its transcript must hold.
    phrases: String,
}

fn replies(list: &str) -> Vec<Reply> {
    let path = format!("{}/tests/data/{list}", env!("CARGO_MANIFEST_DIR"));
    let text = std::fs::read_to_string(path).expect("a list of replies");
    let lines = text.lines().filter(|line| !line.is_empty() && !line.starts_with("# "));
    let reply = |line: &str| {
        let mut columns = line.split(" ¦ ").map(String::from);
        let written = columns.next().expect("a reply").replace('⏎', "\n");
        let read = columns.next().expect("its reading");
        Reply { written, read, phrases: columns.next().unwrap_or_default() }
    };
    lines.map(reply).collect()
}

/// The phonemes of `text`, without what depends on where its words and phrases are divided.
async fn sounds(voices: &Voices, text: &str) -> String {
    let phonemes = voices.phonemes(text).await.expect("phonemes");
    let phonemes = phonemes.replace(|c: char| !c.is_alphabetic() || "ˈˌːɹ".contains(c), "");
    // Weak forms, as of "and" and "to".
    phonemes.replace("and", "ən").replace("ənd", "ən").replace(['ʊ', 'u', 'ɐ', 'ɒ'], "ə")
}

async fn is_heard(voices: &Voices, reply: &Reply) -> Result<(), String> {
    let mut whole = voices.synthesize("").await.expect("silence");
    for clause in Clauses::split(&reply.written) {
        let audio = voices.synthesize(&clause).await.expect("speech");
        whole.rate = audio.rate;
        whole.samples.extend(audio.samples);
    }
    let heard = small().await.transcribe(whole).await.expect("a transcript").text;
    let padded = format!(" {} ", words(&heard));
    let is_held =
        |phrase: &str| phrase.split('/').any(|it| padded.contains(&format!(" {} ", words(it))));
    if reply.phrases.split(',').all(is_held) {
        Ok(())
    } else {
        Err(format!("{} => {heard}", reply.read))
    }
}

#[tokio::test]
async fn replies_have_the_phonemes_of_their_reading() {
    let (voices, mut wrong) = (piper().await, Vec::new());
    for reply in [REPLIES, MORE_REPLIES, EDGE_CASES].into_iter().flat_map(replies) {
        let mut found = String::new();
        for clause in Clauses::split(&reply.written) {
            found += &sounds(voices, &clause).await;
        }
        let expected = sounds(voices, &reply.read).await;
        if found != expected {
            wrong.push(format!("{:?}\n  is  {found}\n  not {expected}", reply.written));
        }
    }
    assert!(wrong.is_empty(), "{} are wrong:\n{}", wrong.len(), wrong.join("\n"));
}

#[tokio::test]
async fn short_sentences_are_understood() {
    for reply in replies(REPLIES).into_iter().take(4) {
        assert_eq!(is_heard(piper().await, &reply).await, Ok(()));
    }
}

#[tokio::test]
#[ignore = "a measurement, which takes minutes"]
async fn most_replies_are_understood() {
    let mut options = VoiceOptions::default();
    options.voice = std::env::var("LOCAL_VOICE").unwrap_or(options.voice);
    let store = offline(models());
    let voices = Voices::load(&store, options).await.expect("the voice");
    for list in [REPLIES, MORE_REPLIES] {
        let (mut understood, total) = (0, replies(list).len());
        for reply in replies(list) {
            match is_heard(&voices, &reply).await {
                Ok(()) => understood += 1,
                Err(heard) => println!("{heard}"),
            }
        }
        println!("{understood} of {total} were understood");
        assert!(understood * 4 >= total * 3);
    }
}
