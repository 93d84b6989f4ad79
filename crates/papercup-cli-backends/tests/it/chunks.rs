//! Each agent's reply comes out the same wherever the model cuts its deltas, and the pipe their bytes.
//! Aider is not among them: its reply is read from a file, once that is complete.

use std::fs;

use fastrand::Rng;
use papercup_backend::{Mode, StopReason};
use papercup_cli_backends as backends;
use papercup_testkit::{
    conformance::{Rig, Subject},
    model::Reply,
    pins,
};

pub(crate) const CHOP: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/it/chop.pl");

/// Much of it takes several bytes a character, or ends a line or a string to a careless reader.
pub(crate) fn awkward_text(random: &mut Rng) -> String {
    const PARTS: [&str; 9] = ["word", " ", "\n", "\"}\n", "é", "한글", "😀", "\\", "\u{2028}"];
    let parts = (0..random.usize(1..80)).map(|_| PARTS[random.usize(..PARTS.len())]);
    format!("From {} to here.", parts.collect::<String>())
}

async fn any_cuts_give_the_same_reply(subject: Subject, program: &str) {
    let mut rig = Rig::new(&subject).await;
    let bin = rig.sandbox.root().join("bin");
    fs::rename(bin.join(program), bin.join("unchopped")).unwrap();
    rig.sandbox.script(program, &format!("#!/bin/sh\nexec perl '{CHOP}' 1 unchopped \"$@\"\n"));
    rig.start(rig.options(Mode::Text), None).await;
    for seed in 0..4 {
        let mut random = Rng::with_seed(seed);
        let (prompt, text) = (format!("Request {seed} of ours."), awkward_text(&mut random));
        rig.server.when(&prompt, Reply::deltas(text.split_inclusive(|_| random.u8(..8) == 0)));
        let outcome = rig.say(prompt).await;
        assert_eq!((outcome.text, outcome.end), (text, Ok(StopReason::Finished)), "seed {seed}");
    }
    rig.finish().await;
}

#[cfg(feature = "acp")]
#[tokio::test]
async fn acp() {
    let subject = Subject::agent(backends::OPENCODE_CLI, pins::OPENCODE).model("mock/m1");
    any_cuts_give_the_same_reply(subject, "opencode").await;
}

#[cfg(feature = "amp")]
#[tokio::test]
async fn amp() {
    any_cuts_give_the_same_reply(crate::amp::stand_in(), "amp").await;
}

#[cfg(feature = "claude-code")]
#[tokio::test]
async fn claude_code() {
    let subject = Subject::agent(backends::CLAUDE_CODE, pins::CLAUDE).model("claude-opus-4-6");
    any_cuts_give_the_same_reply(subject, "claude").await;
}

#[cfg(feature = "codex")]
#[tokio::test]
async fn codex() {
    let subject = Subject::agent(backends::CODEX, pins::CODEX).model("gpt-5.5");
    any_cuts_give_the_same_reply(subject, "codex").await;
}

#[cfg(feature = "crush")]
#[tokio::test]
async fn crush() {
    any_cuts_give_the_same_reply(crate::crush::subject(), "crush").await;
}

#[cfg(feature = "pi")]
#[tokio::test]
async fn pi() {
    let subject = Subject::agent(backends::PI, pins::PI).model("mock/m1");
    any_cuts_give_the_same_reply(subject, "pi").await;
}
