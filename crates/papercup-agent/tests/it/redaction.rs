use std::{
    fs,
    hash::{DefaultHasher, Hash, Hasher},
};

use papercup_agent::{ExtensionState::Done, Redactor, Role};
use papercup_backend::Mode;
use proptest::{prelude::*, test_runner::RngSeed};
use serde_json::json;

use crate::{
    mirror::{MIRROR, OTHER},
    office::{Office, SECRET, ask, crash_after},
    workshop::{Workshop, bulletin, call, has, settled, spawn},
};

fn redactor() -> Redactor {
    Redactor::new([SECRET.into(), "none".into()])
}

/// All that the mirror was sent.
const HISTORY: &str = "SELECT group_concat(item) FROM history";

const HEX: &str = "0123456789abcdef";
const BASE32: &str = "ABCDEFGHIJKLMNOPQRSTUVWXYZ234567";
const LETTERS: &str = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz";
const BASE62: &str = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789";
const URL_SAFE: &str = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789-_";
const BASE64: &str = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";

/// The same characters for the same arguments. Keys are built, so that no scanner sees a leak here.
fn random(seed: u64, alphabet: &str, length: usize) -> String {
    let letter = |index| {
        let mut hasher = DefaultHasher::new();
        (seed, length, index).hash(&mut hasher);
        char::from(alphabet.as_bytes()[hasher.finish() as usize % alphabet.len()])
    };
    (0..length).map(letter).collect()
}

/// One key in each issuer's format.
fn api_keys(seed: u64) -> Vec<String> {
    let some = |alphabet, length| random(seed, alphabet, length);
    let digits = |length| some("123456789", length);
    let plain = [
        ("sk-ant-api03-", URL_SAFE, 95),
        ("sk-ant-oat01-", URL_SAFE, 95),
        ("sk-proj-", URL_SAFE, 156),
        ("sk-svcacct-", URL_SAFE, 156),
        ("sk-admin-", URL_SAFE, 124),
        ("sk-", BASE62, 48),
        ("sk-", HEX, 32),
        ("sk-or-v1-", HEX, 64),
        ("ek_", HEX, 32),
        ("AIza", URL_SAFE, 35),
        ("AQ.", URL_SAFE, 50),
        ("ya29.", URL_SAFE, 160),
        ("GOCSPX-", URL_SAFE, 28),
        ("gsk_", BASE62, 52),
        ("xai-", BASE62, 80),
        ("pplx-", BASE62, 48),
        ("tgp_v1_", URL_SAFE, 43),
        ("fw_", BASE62, 24),
        ("r8_", BASE62, 37),
        ("hf_", LETTERS, 34),
        ("AKIA", BASE32, 16),
        ("ASIA", BASE32, 16),
        ("ABSK", BASE64, 128),
        ("ghp_", BASE62, 36),
        ("ghs_", BASE62, 36),
        ("glpat-", URL_SAFE, 20),
        ("npm_", BASE62, 36),
        ("pypi-AgEIcHlwaS5vcmc", URL_SAFE, 150),
        ("rubygems_", HEX, 48),
        ("dckr_pat_", URL_SAFE, 27),
        ("sk_live_", BASE62, 24),
        ("rk_test_", BASE62, 99),
        ("whsec_", BASE62, 32),
        ("shpat_", HEX, 32),
        ("dop_v1_", HEX, 64),
        ("lin_api_", BASE62, 40),
        ("ntn_", BASE62, 46),
        ("ATATT3", URL_SAFE, 186),
        ("sntryu_", HEX, 64),
        ("hvs.", URL_SAFE, 91),
        ("AGE-SECRET-KEY-1", BASE32, 58),
    ];
    let composed = [
        format!("github_pat_{}_{}", some(BASE62, 22), some(BASE62, 59)),
        format!("xoxb-{}-{}-{}", digits(12), digits(13), some(BASE62, 24)),
        format!("xapp-1-A{}-{}-{}", some(BASE32, 10), digits(13), some(HEX, 64)),
        format!("SG.{}.{}", some(URL_SAFE, 22), some(URL_SAFE, 43)),
        format!("MT{}.{}.{}", some(BASE62, 24), some(URL_SAFE, 6), some(URL_SAFE, 38)),
        format!("eyJ{}.eyJ{}.{}", some(BASE62, 33), some(URL_SAFE, 90), some(URL_SAFE, 43)),
    ];
    let plain = plain.map(|(prefix, alphabet, length)| prefix.to_owned() + &some(alphabet, length));
    plain.into_iter().chain(composed).collect()
}

fn private_key(label: &str) -> String {
    let (first, second) = (random(1, BASE64, 64), random(2, BASE64, 64));
    format!("-----BEGIN {label}-----\n{first}\n{second}\n-----END {label}-----")
}

fn keys() -> Vec<String> {
    let private = ["RSA PRIVATE KEY", "PGP PRIVATE KEY BLOCK"].map(private_key);
    let commented = ["\n//! ", "\n# ", "\\n"].map(|gap| private[0].replace('\n', gap));
    api_keys(0).into_iter().chain(private).chain(commented).chain([SECRET.into()]).collect()
}

/// Shaped like a key, and not one that the switchboard holds.
fn fixture() -> String {
    format!("ghp_{}", random(7, BASE62, 36))
}

#[test]
fn keys_are_replaced_and_ordinary_text_is_not() {
    let mut missed = Vec::new();
    for key in (0..20).flat_map(api_keys).chain([SECRET.into()]) {
        for text in ["KEY=\"#\".", "#", r"a\n#\n", "Bearer%20#&b", "https://me:#@host", "키#은"] {
            if redactor().redact(&text.replace('#', &key)) != text.replace('#', "[redacted]") {
                missed.push(text.replace('#', &key));
            }
        }
    }
    assert!(missed.is_empty(), "{} missed: {:#?}", missed.len(), &missed[..missed.len().min(20)]);
    let telegram = format!("/bot{}:AA{}/getMe", random(0, "12345", 10), random(0, URL_SAFE, 33));
    assert_eq!(redactor().redact(&telegram), "/bot[redacted]/getMe");

    let ordinary = [
        "none of the task-scheduler-configuration-defaults use sk-learn",
        "3f786850e387550fdab836ed7e6dc881de23001b 123e4567-e89b-12d3-a456-426614174000",
        "hf_hub_download_with_retry_and_backoff hf_downloadModelWithRetryAndBackoffNow",
        "npm_config_fetch_retry_maxtimeout npm_package_dependencies_typescript_eslint",
        "pypi-trusted-publishing-workflow xai-explainability-dashboard-component",
        "OrderProcessingPipelineTest.Submit.RejectsOrdersWithoutCustomerId",
        "MTLRenderPipelineDescriptor.Vertex.DescriptorWithoutAnyAttributes",
        "gsk_render_node_get_bounds_for_surface github_pat_validation_error_message_text",
        "pk_test_orders_customer_id_index sk_test_helpers_for_payment_intents",
        "sk-ant-api03-your-key-goes-here-replace-it-before-you-deploy glpat-your-access-token-here",
        "sk-or-something-else-entirely-different xoxb-your-bot-token-goes-here",
        "ek_certificate_chain_validation_error ASIAPACIFICOPERATION fw_updateControllerFirmwareImage",
        "-----BEGIN CERTIFICATE-----",
        "-----END PRIVATE KEY-----\nAbstractSingletonProxyFactoryBean",
        "-----BEGIN PRIVATE KEY----- followedBySomeLongIdentifier",
        "grep -rl -- '-----BEGIN PRIVATE KEY-----' . | xargs rm",
    ];
    assert_eq!(ordinary.map(|text| redactor().redact(text)), ordinary);
}

#[test]
fn only_the_body_of_a_private_key_is_replaced() {
    for label in ["PRIVATE KEY", "OPENSSH PRIVATE KEY", "PGP PRIVATE KEY BLOCK"] {
        let expected = format!("-----BEGIN {label}-----\n[redacted]\n-----END {label}-----");
        assert_eq!(redactor().redact(&private_key(label)), expected);
        for line_end in ["\\n", "\r\n", "\\n\\\n    ", "\n//! ", "\n# "] {
            let shown = redactor().redact(&private_key(label).replace('\n', line_end));
            assert_eq!(shown.replace(line_end, "\n"), expected);
        }
    }
}

#[test]
fn a_placeholder_for_a_key_is_an_ordinary_word() {
    for word in
        ["lm-studio", "not-needed", "sk-no-key-required", "placeholder", "your_api_key_here"]
    {
        let text = format!("Set it to {word}.");
        assert_eq!(Redactor::new([word.into()]).redact(&text), text);
    }
    for key in ["opening-walrus", "hunter2hunter2", "p@ss-word", "Xq7Lm2Zk"] {
        assert_eq!(Redactor::new([key.into()]).redact(key), "[redacted]");
    }
}

#[tokio::test]
async fn a_fixture_reaches_an_extension_and_its_speaker_intact_and_is_not_shown() {
    let (shop, fixture) = (Workshop::new(), fixture());
    let desk = shop.pickup("work").await;
    // Long enough for a list to cut the first line inside the fixture.
    let task = format!("write {} {fixture}\nwrite held {SECRET}\nsay {fixture}", "a".repeat(50));
    spawn(&desk, "x", &task).await;
    settled(&desk, "x", Done).await;
    let mut shown = vec![bulletin(&desk).await.text];
    let message = format!("write steered {fixture}\nsay {fixture}");
    call(&desk, "steer_extension", json!({"name": "x", "message": message})).await;
    let extension = settled(&desk, "x", Done).await;
    let read = |file| fs::read_to_string(extension.folder.join("parser").join(file)).unwrap();
    assert_eq!([read("a".repeat(50)), read("steered".into())], [&*fixture; 2]);
    assert_eq!(read("held".into()), "[redacted]");

    // The speaker replies with what the tool told it.
    call(&desk, "check_extension", json!({"name": "x"})).await;
    let last_reply = "SELECT text FROM messages WHERE role = 'agent' ORDER BY id DESC";
    let told = stored(&shop.office, last_reply);
    assert_eq!(told.matches(&fixture).count(), 3, "{told}");

    shown.push(serde_json::to_string(&extension).unwrap());
    for line in ["/extensions", "/extensions show x", "/extensions diff x"] {
        let output = desk.run_line(line).await.unwrap();
        shown.push(output.text + &output.diff.unwrap_or_default());
    }
    shown.push(call(&desk, "spawn_extension", json!({"task": fixture})).await);
    for text in shown {
        assert!(!text.to_lowercase().contains(&fixture[4..14].to_lowercase()), "{text}");
    }
}

#[tokio::test]
async fn a_fixture_is_handed_over_intact_and_is_not_shown() {
    let (office, fixture) = (Office::new(), fixture());
    let agent = office.agent(MIRROR, Mode::Text).await;
    assert_eq!(ask(&agent, &format!("spell {fixture}")).await.unwrap(), "[redacted]");
    agent.record(Role::Voice, &fixture).await.unwrap();
    let transcript = agent.switchboard().store().transcript(agent.id(), 10).await.unwrap();
    assert!(transcript.iter().all(|message| message.text.ends_with("[redacted]")));
    agent.change(|settings| settings.backend = Some(OTHER.id.into())).await.unwrap();
    ask(&agent, "hello").await.unwrap();
    let history = stored(&office, HISTORY);
    for said in ["[USER] spell", "[AGENT]", "[VOICE]"] {
        has(&history, &format!("{said} {fixture}"));
    }
}

#[test]
fn a_prompt_that_waited_through_a_restart_keeps_its_fixture() {
    let (office, fixture) = (Office::new(), fixture());
    crash_after(async {
        let agent = office.agent(OTHER, Mode::Text).await;
        let mut running = agent.turn("wait").await.unwrap();
        running.next().await;
        let waiting = agent.turn(format!("use {fixture} and {SECRET}").as_str()).await.unwrap();
        (agent, running, waiting)
    });
    crash_after(async {
        let agent = office.agent(OTHER, Mode::Text).await;
        let (_, reply) = agent.take_up_waiting().await.unwrap().pop().unwrap();
        has(&reply.text().await.unwrap(), "use [redacted] and [redacted]");
    });
    has(&stored(&office, HISTORY), &format!("use {fixture} and [redacted]"));
}

fn stored(office: &Office, query: &str) -> String {
    let db = rusqlite::Connection::open(office.root.path().join("state/papercup.db")).unwrap();
    db.query_row(query, [], |row| row.get(0)).unwrap()
}

#[tokio::test]
async fn a_key_that_a_service_quotes_about_credit_is_not_shown() {
    let office = Office::new();
    let agent = office.agent(MIRROR, Mode::Text).await;
    let error = ask(&agent, &format!("unpaid {SECRET}")).await.unwrap_err();
    has(&error.to_string(), "no credit left ([redacted])");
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
            prop::sample::select(&[" ", "\n", "=", "-", "한글", "correct ", "-----BEGIN ", "PRIVATE KEY-----", "word", "\\n", "%20", "/", "."][..]).prop_map(String::from),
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
