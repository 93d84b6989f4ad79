use papercup_agent::{AgentError, MAX_PROMPT_BYTES, Placement, Role, Submission, VOICE_PROMPT};
use papercup_backend::{Mode, StopReason, TurnEvent};

use crate::{
    mirror::{MIRROR, OTHER},
    office::{Office, ask, steering},
};

#[tokio::test]
async fn only_voice_mode_has_a_system_prompt() {
    for (mode, expected) in [(Mode::Voice, VOICE_PROMPT), (Mode::Text, "")] {
        assert_eq!(
            ask(&Office::new().agent(MIRROR, mode).await, "system").await.unwrap(),
            expected
        );
    }
}

#[tokio::test]
async fn a_message_in_mid_turn_steers_where_it_can_and_waits_its_turn_elsewhere() {
    let office = Office::new();
    let agent = office.agent(MIRROR, Mode::Text).await;
    let running = agent.turn("wait").await.unwrap();
    let mut joined = agent.turn(steering("go left")).await.unwrap();
    assert!(matches!(joined.next().await, Some(TurnEvent::End(Ok(StopReason::Joined)))));
    assert_eq!(running.text().await.unwrap(), "go left");
    assert_eq!(ask(&agent, "a").await.unwrap(), "a");

    let office = Office::new();
    let agent = office.agent(OTHER, Mode::Text).await;
    let running = agent.turn("wait").await.unwrap();
    let (first, second) =
        (agent.turn(steering("a")).await.unwrap(), agent.turn("b").await.unwrap());
    assert_eq!([running.placement(), first.placement()], [Placement::Next, Placement::Queued]);
    drop(running);
    assert!(second.text().await.unwrap().ends_with("\n\na | b"));
}

#[tokio::test]
async fn the_model_is_told_once_how_much_was_heard_and_what_was_said_aside() {
    let office = Office::new();
    let agent = office.agent(MIRROR, Mode::Voice).await;
    ask(&agent, "a").await.unwrap();
    agent.interrupted("The build").unwrap();
    agent.record(Role::User, "nice weather").await.unwrap();
    ask(&agent, "b").await.unwrap();
    let seen = ask(&agent, "c").await.unwrap();
    assert!(seen.contains("only as far as: \"The build\"]"), "{seen}");
    assert!(seen.ends_with("[USER] nice weather\n]\n\nb | c"), "{seen}");
}

#[tokio::test]
async fn a_reply_that_nobody_heard_is_taken_back_where_the_backend_can() {
    for (backend, expected) in [
        (MIRROR, "rename it to parser"),
        (
            OTHER,
            "rename it | [The user spoke again before hearing any of your last reply.]\n\nto parser",
        ),
    ] {
        let office = Office::new();
        let agent = office.agent(backend, Mode::Voice).await;
        ask(&agent, "rename it").await.unwrap();
        agent.interrupted("").unwrap();
        assert_eq!(ask(&agent, "to parser").await.unwrap(), expected);
    }
}

#[tokio::test]
async fn words_whose_turn_failed_or_was_cut_off_reach_the_model_later() {
    let office = Office::new();
    let agent = office.agent(OTHER, Mode::Voice).await;
    ask(&agent, "fail").await.unwrap_err();
    let mut running = agent.turn("wait").await.unwrap();
    running.next().await;
    drop((agent.turn("queued").await.unwrap(), running));
    let seen = ask(&agent, "hello?").await.unwrap();
    assert_eq!(
        seen,
        "[The user said this earlier and got no answer: \"fail\nwait\nqueued\" Act on it only if they still want it.]\n\nhello?"
    );
}

#[tokio::test]
async fn what_the_user_cancels_or_the_model_rejects_does_not_come_back() {
    let office = Office::new();
    let agent = office.agent(OTHER, Mode::Text).await;
    let mut replies =
        [agent.turn("wait").await.unwrap(), agent.turn("delete it all").await.unwrap()];
    replies[0].next().await;
    assert_eq!(agent.cancel(), 2);
    ask(&agent, "reject").await.unwrap_err();
    assert_eq!(ask(&agent, "hello").await.unwrap(), "hello");
}

#[tokio::test]
async fn messages_past_the_limits_are_refused() {
    let office = Office::new();
    let agent = office.agent(OTHER, Mode::Text).await;
    assert!(matches!(agent.turn(" \n").await, Err(AgentError::EmptyPrompt)));
    assert!(matches!(
        agent.turn("x".repeat(MAX_PROMPT_BYTES + 1)).await,
        Err(AgentError::PromptTooLong)
    ));

    let mut keyed = Submission::from("wait");
    keyed.key = Some("message 7".into());
    let mut waiting = vec![agent.turn(keyed.clone()).await];
    assert!(matches!(agent.turn(keyed).await, Err(AgentError::Duplicate)));
    for _ in 0..70 {
        waiting.push(agent.turn("wait").await);
    }
    assert!(matches!(waiting.last(), Some(Err(AgentError::Busy))));
    agent.stop().await;
    assert!(matches!(agent.turn("hello").await, Err(AgentError::Stopped)));
}

#[tokio::test]
async fn after_a_panic_in_the_backend_the_next_turn_works() {
    let office = Office::new();
    let agent = office.agent(MIRROR, Mode::Text).await;
    ask(&agent, "a").await.unwrap();
    assert!(ask(&agent, "panic").await.unwrap_err().to_string().contains("crashed"));
    assert!(ask(&agent, "b").await.unwrap().starts_with("a | "));
}

#[tokio::test]
async fn a_guess_leaves_no_trace_unless_it_is_confirmed() {
    let office = Office::new();
    let agent = office.agent(MIRROR, Mode::Voice).await;
    ask(&agent, "a").await.unwrap();
    let (guess, mut reply) = agent.guess("wrong".into()).unwrap();
    assert!(matches!(reply.next().await, Some(TurnEvent::Text(_))), "it begins at once");
    assert!(agent.guess("another".into()).is_none());
    drop(guess);

    let (guess, reply) = agent.guess("right".into()).unwrap();
    assert!(guess.confirm().await.unwrap());
    assert_eq!(reply.text().await.unwrap(), "a | right");
    let transcript = agent.switchboard().store().transcript(agent.id(), 9).await.unwrap();
    let texts: Vec<_> = transcript.iter().map(|message| message.text.as_str()).collect();
    assert_eq!(texts, ["a", "a", "right", "a | right"]);
    agent.stop().await;
    let resumed = office.agent(MIRROR, Mode::Voice).await;
    assert_eq!(ask(&resumed, "b").await.unwrap(), "a | right | b");
}

#[tokio::test]
async fn a_guess_gives_way_to_a_later_message_and_needs_a_backend_that_can_discard() {
    let office = Office::new();
    let agent = office.agent(MIRROR, Mode::Voice).await;
    let (guess, _reply) = agent.guess("spoken".into()).unwrap();
    let typed = agent.turn("typed").await.unwrap();
    assert!(!guess.confirm().await.unwrap());
    assert_eq!(typed.text().await.unwrap(), "typed");
    let change = agent.change(|settings| settings.backend = Some(OTHER.id.into()));
    let (changed, confirmed) = tokio::join!(change, async {
        let (guess, _reply) = agent.guess("spoken".into()).unwrap();
        guess.confirm().await
    });
    assert!(changed.is_ok() && !confirmed.unwrap());
    assert!(Office::new().agent(OTHER, Mode::Voice).await.guess("spoken".into()).is_none());
}

#[tokio::test]
async fn a_wrong_guess_does_not_come_back_from_a_server_after_a_restart() {
    let office = Office::new();
    let agent = office.agent(MIRROR, Mode::Voice).await;
    let (guess, mut reply) = agent.guess("upload wrong".into()).unwrap();
    assert!(matches!(reply.next().await, Some(TurnEvent::NativeId(_))));
    drop(guess);
    reply.text().await.unwrap();
    agent.stop().await;
    assert_eq!(ask(&office.agent(MIRROR, Mode::Voice).await, "a").await.unwrap(), "a");
}

#[tokio::test]
async fn a_guess_does_not_keep_the_halves_of_a_sentence_apart() {
    let office = Office::new();
    let agent = office.agent(MIRROR, Mode::Voice).await;
    ask(&agent, "rename it").await.unwrap();
    agent.interrupted("").unwrap();
    let (guess, _reply) = agent.guess("to parser".into()).unwrap();
    assert!(!guess.confirm().await.unwrap());
    assert_eq!(ask(&agent, "to parser").await.unwrap(), "rename it to parser");
}

#[tokio::test]
async fn the_notices_of_a_wrong_guess_come_with_the_next_turn_and_only_that() {
    let office = Office::new();
    let agent = office.agent(MIRROR, Mode::Voice).await;
    let (guess, mut reply) = agent.guess("retry old turns are gone".into()).unwrap();
    assert!(matches!(reply.next().await, Some(TurnEvent::Notice(it)) if it.is_transient()));
    let Some(TurnEvent::Notice(notice)) = reply.next().await else { panic!("no notice") };
    drop(guess);
    reply.text().await.unwrap();
    let mut reply = agent.turn("a").await.unwrap();
    assert!(matches!(reply.next().await, Some(TurnEvent::Notice(again)) if again == notice));
    reply.text().await.unwrap();
    assert!(matches!(agent.turn("b").await.unwrap().next().await, Some(TurnEvent::Text(_))));
}
