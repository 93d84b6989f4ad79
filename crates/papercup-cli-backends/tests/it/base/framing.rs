//! Lines are found wherever the pipe cuts them, and what waits in either direction is bounded.

use fastrand::Rng;

use super::*;
use crate::chunks::{CHOP, awkward_text};

#[tokio::test]
async fn any_cuts_give_the_same_events() {
    const NOISE: [&[u8]; 5] =
        [b"\n", b"a log line\r\n", b"\xff\xe2\x80\n", b"{\"text\":\n", b"[1]\n"];
    let (state, mut backend) = shell().await;
    let file = state.path().join("output");
    for seed in 0..20 {
        let (mut random, mut output, mut expected) =
            (Rng::with_seed(seed), Vec::new(), String::new());
        for _ in 0..random.usize(1..10) {
            let (text, ending) = (awkward_text(&mut random), ["\n", "\r\n"][random.usize(..2)]);
            output.extend(format!("{}{ending}", json!({"text": text})).bytes());
            output.extend(NOISE.get(random.usize(..10)).copied().unwrap_or_default());
            expected += &text;
        }
        std::fs::write(&file, output).unwrap();
        let script = format!("perl '{CHOP}' {seed} cat '{}'; end", file.display());
        assert_eq!(run(&mut backend, &script).await.unwrap(), expected, "seed {seed}");
    }
}

#[tokio::test]
async fn input_cannot_pile_up_without_end() {
    let (_state, mut backend) = shell().await;
    let error = run(&mut backend, &"#".repeat(129 << 20)).await.unwrap_err();
    assert_eq!(error.to_string(), "more than 128 MiB are waiting for the agent to read them");
    assert_eq!(run(&mut backend, "say ok; end").await.unwrap(), "ok");
}
