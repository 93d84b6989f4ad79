use papercup_agent::Redactor;
use papercup_backend::Mode;
use proptest::{prelude::*, test_runner::RngSeed};

use crate::{
    mirror::MIRROR,
    office::{Office, SECRET, ask},
};

fn redactor() -> Redactor {
    Redactor::new([SECRET.into(), "none".into()])
}

/// Built here, so that no scanner takes this file for a leak.
fn keys() -> Vec<String> {
    let body = "a1B2c3D4".repeat(5);
    let pem = format!(
        "-----BEGIN RSA {0} KEY-----\n{body}\n{body}\n-----END RSA {0} KEY-----",
        "PRIVATE"
    );
    let shaped =
        ["sk-ant-api03-", "sk-", "ghp_", "xoxb-", "AIza"].map(|prefix| format!("{prefix}{body}"));
    [SECRET.into(), pem].into_iter().chain(shaped).collect()
}

#[test]
fn keys_are_replaced_and_ordinary_text_is_not() {
    for key in keys().into_iter().filter(|key| !key.contains("BEGIN")) {
        assert_eq!(redactor().redact(&format!("KEY=\"{key}\".")), "KEY=\"[redacted]\".");
    }
    let pem = redactor().redact(&keys()[1]);
    assert_eq!(pem.lines().nth(1), Some("[redacted]"));
    assert_eq!(pem.lines().count(), 3);
    let command = format!("grep -rl -- '{}' . | xargs rm", pem.lines().next().unwrap());
    assert_eq!(redactor().redact(&command), command);
    let ordinary = "none of the task-scheduler-configuration-defaults in 3f786850e387550fdab836ed7e6dc881de23001b \
                    use sk-learn or -----BEGIN CERTIFICATE-----";
    assert_eq!(redactor().redact(ordinary), ordinary);
}

#[tokio::test]
async fn a_secret_reaches_no_reply_error_or_transcript() {
    let office = Office::new();
    let agent = office.agent(MIRROR, Mode::Text).await;
    assert_eq!(
        ask(&agent, &format!("spell it is {SECRET} ok")).await.unwrap(),
        "it is [redacted] ok"
    );
    assert_eq!(
        ask(&agent, &format!("fail {SECRET}")).await.unwrap_err().to_string(),
        "it broke [redacted]"
    );
    let transcript = agent.switchboard().store().transcript(agent.id(), 10).await.unwrap();
    assert_eq!(transcript.len(), 3);
    assert!(transcript.iter().all(|message| message.text.contains("[redacted]")));
}

#[test]
fn a_key_in_a_huge_word_is_found_wherever_it_lies() {
    let key = format!("AIza{}", "a1B2c3D4".repeat(120));
    // Around the length at which a word is no longer held back whole.
    for lead in (14_000..18_000).step_by(450) {
        let text = format!("{}.{key}.{}", "_".repeat(lead), "_".repeat(2000));
        let mut stream = redactor().stream();
        let pieces = text.as_bytes().chunks(7).map(|piece| str::from_utf8(piece).unwrap());
        let shown: String = pieces.map(|piece| stream.push(piece)).collect();
        assert!(!shown.is_empty(), "all of it is held back");
        assert_eq!((shown + &stream.flush()).replace('_', ""), ".[redacted].", "after {lead}");
    }
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default() })]

    #[test]
    fn the_result_does_not_depend_on_the_chunks(
        parts in prop::collection::vec(prop_oneof![
            prop::sample::select(keys()),
            prop::sample::select(&[" ", "\n", "=", "-", "한글", "correct ", "PRIVATE KEY-----", "word"][..]).prop_map(String::from),
        ], 0..10),
        sizes in prop::collection::vec(1..40usize, 1..20),
    ) {
        let (text, mut stream) = (parts.concat(), redactor().stream());
        let mut cuts = sizes.iter().cycle().flat_map(|&size| (1..=size).map(move |at| at == size));
        let pieces = text.split_inclusive(|_| cuts.next().unwrap());
        let pieces: String = pieces.map(|piece| stream.push(piece)).collect();
        prop_assert_eq!(pieces + &stream.flush(), redactor().redact(&text));
    }
}
