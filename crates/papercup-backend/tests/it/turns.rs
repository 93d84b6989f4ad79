use std::time::Duration;

use papercup_backend::*;
use tokio::time::{Instant, sleep};

const LIMIT: Duration = Duration::from_secs(60);

/// Does what the prompt names.
#[derive(Default)]
struct Puppet {
    stale: bool,
}

#[async_trait]
impl AgentBackend for Puppet {
    async fn start(&mut self, _: &SessionOptions, resume: Option<Resume>) -> Result<Vec<Notice>> {
        self.stale = resume.is_some();
        Ok(Vec::new())
    }

    async fn respond(&mut self, prompt: &Prompt, turn: &TurnContext) -> Result<StopReason> {
        if self.stale {
            return Err(BackendError::SessionLost("no such id".into()));
        }
        match prompt.text.as_str() {
            "wait" => {
                turn.cancelled().await;
                return Ok(StopReason::Cancelled);
            }
            "hang" => std::future::pending().await,
            "ask" => {
                let decision = turn.ask(Action::Command { command: "make".into() }).await;
                turn.text(format!("{decision:?}")).await;
            }
            verb @ ("retry" | "retry silently" | "retry and hang") => {
                let (busy, delay) = (BackendError::Unavailable("busy".into()), LIMIT * 3 / 4);
                assert!(turn.waits_out(&busy, (verb != "retry silently").then_some(delay)).await);
                sleep(delay).await;
                sleep(if verb == "retry and hang" { LIMIT * 2 } else { LIMIT * 3 / 4 }).await;
            }
            "steer" => turn.text(turn.steered().await.accept().text).await,
            "ramble" => {
                while !turn.is_cancelled() {
                    turn.text("x".repeat(1 << 20)).await;
                }
                return Ok(StopReason::Cancelled);
            }
            "flood" => {
                for _ in 0..1000 {
                    turn.text("x").await;
                }
            }
            _ => {
                turn.end_message();
                turn.text("One.").await;
                turn.end_message();
                turn.text("Two.").await;
            }
        }
        Ok(StopReason::Finished)
    }
}

async fn puppet(resume: Option<Resume>) -> Backend {
    let info = BackendInfo::new("puppet", "", |_| Ok(Box::<Puppet>::default()));
    let mut backend =
        info.with_capabilities(Capability::TOOLLESS).create(&Default::default()).unwrap();
    let mut options = SessionOptions::new(Mode::Text);
    options.turn_timeout = LIMIT;
    backend.start(options, resume).await.unwrap();
    backend
}

/// The text and notices, and the end.
async fn finish(mut turn: Turn<'_>) -> (String, Result<StopReason>) {
    let mut text = String::new();
    loop {
        match turn.next().await.unwrap() {
            TurnEvent::Text(delta) => text += &delta,
            TurnEvent::Notice(notice) => text += &format!("({notice})"),
            TurnEvent::End(end) => {
                assert!(turn.next().await.is_none());
                return (text, end);
            }
            _ => {}
        }
    }
}

#[tokio::test]
async fn messages_become_paragraphs_and_no_event_is_lost() {
    let mut backend = puppet(None).await;
    assert_eq!(
        finish(backend.turn("talk")).await,
        ("One.\n\nTwo.".into(), Ok(StopReason::Finished))
    );
    assert_eq!(finish(backend.turn("flood")).await.0.len(), 1000);
    backend.stop().await;
    assert_eq!(finish(backend.turn("talk")).await.1, Err(BackendError::NotStarted));
}

#[tokio::test]
async fn an_endless_reply_is_stopped_at_the_limit() {
    let mut backend = puppet(None).await;
    let (text, end) = finish(backend.turn("ramble")).await;
    assert_eq!(text.len(), MAX_REPLY_BYTES);
    assert!(end.unwrap_err().to_string().contains("limit of 16 MiB"));
    assert_eq!(finish(backend.turn("talk")).await.1, Ok(StopReason::Finished));
}

#[tokio::test(start_paused = true)]
async fn a_turn_ends_on_cancel_or_timeout_even_if_the_backend_hangs() {
    let mut backend = puppet(None).await;
    for prompt in ["wait", "hang"] {
        assert_eq!(finish(backend.turn(prompt)).await.1, Err(BackendError::Timeout(LIMIT)));
        let (turn, began) = (backend.turn(prompt), Instant::now());
        turn.cancel();
        assert_eq!(finish(turn).await.1, Ok(StopReason::Cancelled));
        assert!(began.elapsed() < LIMIT);
    }
}

#[tokio::test(start_paused = true)]
async fn waiting_for_the_user_does_not_count_against_the_timeout() {
    let mut backend = puppet(None).await;
    let mut turn = backend.turn("ask");
    let Some(TurnEvent::Approval(approval)) = turn.next().await else { panic!("no approval") };
    let user = async {
        sleep(LIMIT * 5).await;
        approval.answer(Decision::Allow);
    };
    assert_eq!(tokio::join!(finish(turn), user).0, ("Allow".into(), Ok(StopReason::Finished)));
}

#[tokio::test(start_paused = true)]
async fn an_agents_own_retry_does_not_count_against_the_timeout() {
    let mut backend = puppet(None).await;
    for prompt in ["retry", "retry silently"] {
        assert_eq!(finish(backend.turn(prompt)).await.1, Ok(StopReason::Finished), "{prompt}");
    }
    assert_eq!(finish(backend.turn("retry and hang")).await.1, Err(BackendError::Timeout(LIMIT)));
}

#[tokio::test]
async fn an_approval_that_nobody_answers_is_denied() {
    assert_eq!(finish(puppet(None).await.turn("ask")).await.0, "Deny");
}

#[tokio::test]
async fn a_steer_is_taken_or_given_back() {
    let mut backend = puppet(None).await;
    let turn = backend.turn("steer");
    let handle = turn.handle();
    let (steered, (text, _)) = tokio::join!(handle.steer("left".into()), finish(turn));
    assert_eq!((steered, text.as_str()), (Ok(()), "left"));

    let turn = backend.turn("talk");
    let handle = turn.handle();
    assert_eq!(tokio::join!(handle.steer("left".into()), finish(turn)).0, Err("left".into()));
}

#[tokio::test]
async fn a_lost_session_starts_afresh_and_says_so() {
    let mut backend = puppet(Resume::new(Some(NativeId::new("old")), History::default())).await;
    let (text, end) = finish(backend.turn("talk")).await;
    assert!(text.ends_with("so puppet starts afresh)One.\n\nTwo."), "{text}");
    assert_eq!(end, Ok(StopReason::Finished));
}

#[test]
fn a_notice_is_a_plain_string_in_json() {
    for notice in [Notice::new("a"), Notice::transient("a")] {
        assert_eq!(serde_json::to_value(notice).unwrap(), "a");
    }
}
