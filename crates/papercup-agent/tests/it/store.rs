use std::fs;

use papercup_agent::{AgentError, Store, StoreError, Submission};
use papercup_backend::{BackendInfo, Mode};

use crate::{
    mirror::{MIRROR, OTHER},
    office::{Office, ask, crash_after, steering},
};

async fn ask_once(office: &Office, backend: BackendInfo, prompt: &str) -> Option<String> {
    let agent = office.agent(backend, Mode::Text).await;
    let reply = ask(&agent, prompt).await;
    agent.stop().await;
    reply.ok()
}

#[tokio::test]
async fn history_is_restored_as_it_was_left_also_after_a_turn_was_taken_back() {
    let office = Office::new();
    let agent = office.agent(MIRROR, Mode::Text).await;
    for prompt in ["a", "b"] {
        ask(&agent, prompt).await.unwrap();
    }
    agent.interrupted("").unwrap();
    for prompt in ["c", "d"] {
        ask(&agent, prompt).await.unwrap();
    }
    agent.release().await;
    assert_eq!(ask_once(&office, MIRROR, "e").await.unwrap(), "a | b c | d | e");
}

#[tokio::test]
async fn another_backend_gets_a_handoff_and_a_failed_switch_loses_nothing() {
    let office = Office::new();
    ask_once(&office, MIRROR, "a").await.unwrap();
    assert_eq!(ask_once(&office, OTHER, "fail").await, None);
    let seen = ask_once(&office, MIRROR, "b").await.unwrap();
    assert!(seen.starts_with("a | [The user said this earlier"), "{seen}");

    let seen = ask_once(&office, OTHER, "c").await.unwrap();
    assert!(seen.contains("So far:\n[USER] a\n[AGENT] a\n[USER] fail\n[USER] b\n"), "{seen}");
    assert_eq!(ask_once(&office, OTHER, "d").await.unwrap(), seen + " | d");
}

#[test]
fn after_a_crash_a_begun_message_is_seen_but_not_run_again_and_a_waiting_one_is_run_once() {
    let office = Office::new();
    crash_after(async {
        let agent = office.agent(OTHER, Mode::Text).await;
        let mut running = agent.turn("wait here").await.unwrap();
        running.next().await;
        let mut queued = Submission::from("next");
        queued.key = Some("7".into());
        (agent.turn(queued).await.unwrap(), running, agent)
    });
    crash_after(async {
        let agent = office.agent(OTHER, Mode::Text).await;
        let [(key, reply)] = agent.take_up_waiting().await.unwrap().try_into().unwrap();
        assert_eq!(key.as_deref(), Some("7"));
        let seen = reply.text().await.unwrap();
        assert_eq!(
            seen,
            "[The user said this earlier and got no answer: \"wait here\" Act on it only if they still want it.]\n\nnext"
        );
    });
    crash_after(async {
        assert!(office.agent(OTHER, Mode::Text).await.take_up_waiting().await.unwrap().is_empty());
    });
}

#[test]
fn after_a_crash_a_steer_that_the_agent_may_have_had_is_seen_but_not_run_again() {
    let office = Office::new();
    crash_after(async {
        let agent = office.agent(MIRROR, Mode::Text).await;
        let mut running = agent.turn("dwell").await.unwrap();
        let accepted = agent.turn(steering("go left")).await.unwrap();
        let on_offer = agent.turn(steering("go right")).await.unwrap();
        running.next().await;
        (running, accepted, on_offer, agent)
    });
    crash_after(async {
        let agent = office.agent(MIRROR, Mode::Text).await;
        assert!(agent.take_up_waiting().await.unwrap().is_empty());
        let seen = ask(&agent, "and now?").await.unwrap();
        assert!(seen.contains("\"dwell\ngo left\ngo right\""), "{seen}");
    });
}

#[tokio::test]
async fn one_process_shares_a_session_and_another_is_kept_out() {
    let office = Office::new();
    let first = office.agent(MIRROR, Mode::Text).await;
    ask(&first, "a").await.unwrap();
    let name = || Some("WORK ".parse().unwrap());

    let (second, _) = first.switchboard().pickup(name(), Default::default()).await.unwrap();
    first.release().await;
    assert_eq!(ask(&second, "b").await.unwrap(), "a | b");
    let elsewhere = office.board().await;
    let refused = elsewhere.pickup(name(), Default::default()).await;
    assert!(matches!(refused, Err(AgentError::Store(StoreError::InUse(_)))));
    second.release().await;
    elsewhere.pickup(name(), Default::default()).await.unwrap();
}

#[tokio::test]
async fn many_can_open_a_new_store_and_write_at_once() {
    let office = Office::new();
    let writers = (0..8).map(async |_| {
        let (agent, _) = office.board().await.pickup(None, Default::default()).await.unwrap();
        ask(&agent, "a").await.unwrap()
    });
    futures_util::future::join_all(writers).await;
    assert_eq!(office.board().await.store().sessions("", 100).await.unwrap().len(), 8);
}

#[cfg(unix)]
#[tokio::test]
async fn the_files_are_for_their_owner_only() {
    use std::os::unix::fs::PermissionsExt;

    let office = Office::new();
    let _open = office.agent(MIRROR, Mode::Text).await;
    for file in ["state", "state/papercup.db", "state/papercup.db-wal"] {
        let mode = fs::metadata(office.root.path().join(file)).unwrap().permissions().mode();
        assert_eq!(mode & 0o077, 0, "{file}");
    }
}

#[tokio::test]
async fn a_newer_format_is_refused_untouched() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("papercup.db");
    rusqlite::Connection::open(&path).unwrap().pragma_update(None, "user_version", 999).unwrap();
    let before = fs::read(&path).unwrap();
    assert!(matches!(
        Store::open(folder.path()).await,
        Err(StoreError::NewerFormat { format: 999, .. })
    ));
    assert_eq!(fs::read(&path).unwrap(), before);
}
