//! Withdrawing and revising messages.

use papercup_agent::{Progress, Reply, SpeakerAgent};
use papercup_backend::{
    Capability::{Approvals, ConfinedReads, ReadOnly, Steer},
    *,
};
use tokio::sync::Semaphore;

use crate::{
    mirror::MIRROR,
    office::{Office, ask, steering},
};

async fn send(agent: &SpeakerAgent, key: &str, text: &str) -> Reply {
    let mut message = steering(text);
    message.key = Some(key.into());
    agent.turn(message).await.unwrap()
}

#[tokio::test]
async fn a_message_on_offer_to_a_running_turn_can_be_withdrawn_or_revised() {
    static STEP: Semaphore = Semaphore::const_new(0);

    /// Looks at what is on offer only when its step is over, as the HTTP backends do.
    struct Stepper;

    #[async_trait]
    impl AgentBackend for Stepper {
        async fn respond(&mut self, _: &Prompt, turn: &TurnContext) -> Result<StopReason> {
            STEP.acquire().await.unwrap().forget();
            turn.text(turn.steered().await.accept().text).await;
            Ok(StopReason::Finished)
        }
    }

    for revises in [false, true] {
        let office = Office::new();
        let stepper = BackendInfo::new(MIRROR.id, "", |_| Ok(Box::new(Stepper)))
            .with_capabilities(&[Approvals, ReadOnly, ConfinedReads, Steer]);
        let store = office.board().await.store().clone();
        let registry = Registry::new([stepper]).unwrap();
        let board = papercup_agent::Switchboard::new(registry, store, office.config.clone());
        let (agent, _) = board.pickup(None, Default::default()).await.unwrap();
        let running = send(&agent, "1", "work").await;
        let (_offered, _next) =
            (send(&agent, "2", "walrus").await, send(&agent, "3", "next").await);
        let database = rusqlite::Connection::open(office.root.path().join("state/papercup.db"));
        let (database, query) =
            (database.unwrap(), "SELECT 1 FROM messages WHERE key = '2' AND pending = 'taken'");
        while !database.prepare(query).unwrap().exists([]).unwrap() {
            tokio::time::sleep(std::time::Duration::from_millis(10)).await;
        }
        let (progress, expected) = match revises {
            true => (board.revise("2", "narwhal".into()).await, "narwhal"),
            false => (board.withdraw("2").await, "next"),
        };
        assert_eq!(progress.unwrap(), Progress::Waiting);
        STEP.add_permits(1);
        assert_eq!(running.text().await.unwrap(), expected);
    }
}

#[tokio::test]
async fn withdrawing_a_message_that_has_joined_a_turn_cancels_that_turn() {
    let office = Office::new();
    let agent = office.agent(MIRROR, Mode::Text).await;
    let mut running = send(&agent, "1", "dwell").await;
    send(&agent, "2", "walrus").await.text().await.unwrap();
    let _on_offer = send(&agent, "3", "spell three").await;
    assert!(matches!(running.next().await, Some(TurnEvent::Notice(_))));
    assert_eq!(agent.switchboard().withdraw("2").await.unwrap(), Progress::Running);
    assert!(matches!(running.next().await, Some(TurnEvent::Usage(_))), "an estimate comes first");
    assert!(matches!(running.next().await, Some(TurnEvent::End(Ok(StopReason::Cancelled)))));
    let transcript = agent.switchboard().store().transcript(agent.id(), 10).await.unwrap();
    assert!(transcript.iter().all(|message| message.text != "walrus"), "{transcript:?}");
}

#[tokio::test]
async fn a_withdrawn_turn_that_used_no_tool_leaves_the_history() {
    let office = Office::new();
    let agent = office.agent(MIRROR, Mode::Text).await;
    ask(&agent, "a").await.unwrap();
    let mut running = send(&agent, "1", "linger walrus").await;
    assert!(matches!(running.next().await, Some(TurnEvent::Text(_))));
    assert_eq!(agent.switchboard().withdraw("1").await.unwrap(), Progress::Running);
    running.text().await.unwrap();
    assert_eq!(send(&agent, "1", "b").await.text().await.unwrap(), "a | b");
    assert_eq!(agent.switchboard().withdraw("1").await.unwrap(), Progress::Over);
    assert_eq!(agent.switchboard().revise("1", "c".into()).await.unwrap(), Progress::Over);
}
