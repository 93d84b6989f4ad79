use std::time::Duration;

use papercup_backend::{BackendError, Cost, StopReason, TurnEvent};

use super::*;

#[tokio::test]
async fn usage_is_per_turn_also_after_a_resume() {
    let mut rig = chat().await;
    let first = rig.say("one").await.usage;
    let second = rig.say("two").await.usage;
    start(&mut rig, Mode::Text, PermissionMode::Default).await;
    let third = rig.say("three").await.usage;
    let Cost::Usd(price) = first[0].cost else { panic!("{first:?}") };
    for usage in [first, second, third] {
        let [usage] = &usage[..] else { panic!("{usage:?}") };
        assert_eq!((usage.input_tokens, usage.cache_read_tokens, usage.output_tokens), (10, 20, 5));
        assert!(matches!(usage.cost, Cost::Usd(cost) if cost > 0.0 && (cost - price).abs() < 1e-9));
    }
    rig.finish().await;
}

#[tokio::test]
async fn a_subscription_is_not_counted_in_dollars() {
    let mut rig = Rig::new(&subject()).await;
    rig.sandbox.set("ANTHROPIC_API_KEY", "").set("CLAUDE_CODE_OAUTH_TOKEN", "scripted-token");
    rig.backend = CLAUDE_CODE.create(&rig.sandbox.config()).unwrap();
    start(&mut rig, Mode::Text, PermissionMode::Default).await;
    assert_eq!(rig.say("hello").await.usage[0].cost, Cost::Subscription);
    start(&mut rig, Mode::Text, PermissionMode::Default).await;
    assert_eq!(rig.say("hello").await.usage[0].output_tokens, 5);
    rig.finish().await;
}

#[tokio::test]
async fn a_conversation_without_a_turn_is_not_lost() {
    let mut rig = chat().await;
    assert_eq!(start(&mut rig, Mode::Text, PermissionMode::Default).await, "");
    assert_eq!(rig.say("hello").await.end, Ok(StopReason::Finished));
    rig.finish().await;
}

#[tokio::test]
async fn a_prompt_that_is_cancelled_at_once_stays_in_the_history() {
    let mut rig = chat().await;
    rig.server.when("first words", Reply::stall()).when("second", Reply::text("Yes."));
    let mut turn = rig.backend.turn("first words");
    while let Some(event) = turn.next().await {
        if matches!(event, TurnEvent::NativeId(_)) {
            turn.cancel();
        }
    }
    drop(turn);
    assert_eq!(rig.say("second").await.text, "Yes.");
    assert!(rig.server.last_request().contains("first words"));
    rig.finish().await;
}

#[tokio::test]
async fn a_sub_agent_is_counted_but_not_heard() {
    let mut rig = chat().await;
    let task =
        json!({"description": "look", "prompt": "errand", "subagent_type": "general-purpose"});
    rig.server.when("delegate", Reply::tool("Agent", task).then(Reply::text("All done.")));
    rig.server.when("errand", Reply::text("Muttering."));
    let outcome = rig.say("delegate").await;
    assert_eq!(outcome.text, "All done.");
    assert!(rig.server.last_request().contains("Muttering."));
    assert_eq!(outcome.usage.iter().map(|usage| usage.output_tokens).sum::<u64>(), 15);
    rig.finish().await;
}

#[tokio::test]
async fn a_passing_server_error_is_retried_with_a_notice() {
    let mut rig = chat().await;
    rig.server.when("hello", Reply::text("Back.")).when("hello", Reply::status(500).times(1));
    let outcome = rig.say("hello").await;
    assert_eq!(outcome.text, "Back.");
    assert!(outcome.notices[0].to_string().contains("HTTP 500"), "{:?}", outcome.notices);
    rig.finish().await;
}

#[tokio::test]
async fn a_long_rate_limit_in_a_call_is_reported_with_its_wait_and_loses_nothing() {
    let mut rig = chat().await;
    start(&mut rig, Mode::Voice, PermissionMode::Default).await;
    let wait = Duration::from_secs(40);
    rig.server.when("first words", Reply::status(429).retry_after(wait).times(1));
    let end = rig.say("first words").await.end;
    assert!(
        matches!(end, Err(BackendError::RateLimited { retry_after: Some(after), .. }) if after >= wait),
        "{end:?}"
    );
    let outcome = rig.say("again").await;
    assert_eq!((outcome.end, outcome.notices.len()), (Ok(StopReason::Finished), 0));
    assert!(rig.server.last_request().contains("first words"));
    rig.finish().await;
}

#[tokio::test]
async fn a_refusal_and_a_cut_reply_are_told_apart() {
    let mut rig = chat().await;
    rig.server.otherwise(Reply::text("No.").refused());
    assert_eq!(rig.say("one").await.end, Ok(StopReason::Refused));
    rig.server.otherwise(Reply::text("And so").truncated());
    assert_eq!(rig.say("two").await.end, Ok(StopReason::Truncated));
    rig.finish().await;
}

#[tokio::test]
async fn the_system_prompt_is_on_no_command_line() {
    let mut rig = Rig::new(&subject()).await;
    let mut options = rig.options(Mode::Text);
    options.system_prompt = Some("Speak like a lighthouse keeper.".into());
    rig.backend.start(options, None).await.unwrap();
    let commands: String = rig.sandbox.processes().into_iter().map(|p| p.command).collect();
    assert!(commands.contains("--print") && !commands.contains("lighthouse"), "{commands}");
    rig.finish().await;
}

#[tokio::test]
async fn it_lists_models_and_knows_whether_it_is_logged_in() {
    let mut rig = Rig::new(&subject()).await;
    assert!(rig.backend.models().await.unwrap().iter().any(|model| model.id == "sonnet"));
    assert!(rig.backend.probe().await.unwrap().detail.contains(pins::CLAUDE.version));

    rig.backend = CLAUDE_CODE.create(&rig.sandbox.set("ANTHROPIC_API_KEY", "").config()).unwrap();
    assert!(matches!(rig.backend.probe().await, Err(BackendError::Auth { .. })));
    start(&mut rig, Mode::Voice, PermissionMode::Default).await;
    let outcome = rig.say("hello").await;
    assert!(matches!(outcome.end, Err(BackendError::Auth { .. })) && outcome.text.is_empty());
    rig.finish().await;
}
