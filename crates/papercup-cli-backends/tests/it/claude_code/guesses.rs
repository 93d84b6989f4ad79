use std::{
    future,
    sync::{
        Arc,
        atomic::{AtomicUsize, Ordering::SeqCst},
    },
    time::Duration,
};

use papercup_backend::{Decision, StopReason, Turn, TurnEvent};
use papercup_testkit::conformance::Outcome;
use papercup_tools::{FunctionTool, McpServer, ToolRunner};
use serde_json::{Map, Value};

use super::*;

/// Far longer than Claude Code takes to run a tool or to ask its model.
const AMPLE: Duration = Duration::from_secs(2);

async fn run_for_a_while(turn: &mut Turn<'_>) {
    let read = async { while !matches!(turn.next().await.unwrap(), TurnEvent::End(_)) {} };
    assert!(tokio::time::timeout(AMPLE, read).await.is_err(), "the turn ended unconfirmed");
}

async fn take_back(turn: Turn<'_>) -> Outcome {
    turn.cancel();
    let outcome = Outcome::of(turn, Decision::Deny).await;
    assert_eq!(outcome.end, Ok(StopReason::Cancelled));
    outcome
}

#[tokio::test]
async fn a_guess_in_a_call_runs_no_tool_and_leaves_no_trace() {
    let rings = Arc::new(AtomicUsize::new(0));
    let counted = rings.clone();
    let bell = FunctionTool::new("ring_bell", "Rings a bell.", move |_: Map<String, Value>| {
        counted.fetch_add(1, SeqCst);
        future::ready(Ok("The bell rang.".into()))
    });
    let mut rig = Rig::new(&subject()).await;
    let mut options = rig.options(Mode::Voice);
    options.tools = vec![Arc::new(bell)];
    let runner = ToolRunner::new(options.tools.clone(), options.permission_mode);
    let server = McpServer::start(runner, |_, _| future::ready(Decision::Deny)).await.unwrap();
    options.tool_server = Some(server.address().clone());
    rig.start(options.clone(), None).await;
    let ring = || Reply::tool("mcp__papercup__ring_bell", json!({})).then(Reply::text("Done."));
    rig.server.when("too early", ring()).when("in full", ring());
    rig.say("at first").await;

    let mut turn = rig.backend.tentative_turn("too early");
    while !matches!(turn.next().await.unwrap(), TurnEvent::ToolStart(_)) {}
    run_for_a_while(&mut turn).await;
    take_back(turn).await;
    rig.backend.discard_turn().await.unwrap();
    assert_eq!(rings.load(SeqCst), 0);

    // A new process has only what is on disk.
    rig.start(options, rig.backend.resume()).await;
    let turn = rig.backend.tentative_turn("in full");
    turn.handle().confirm();
    assert_eq!(Outcome::of(turn, Decision::Deny).await.text, "Done.");
    assert_eq!(rings.load(SeqCst), 1);
    let request = rig.server.last_request();
    assert!(request.contains("at first") && !request.contains("too early"));
    assert!(!request.contains("interrupted by user"));
    rig.finish().await;
}

#[tokio::test]
async fn where_it_may_edit_a_guess_is_not_sent_and_taking_it_back_keeps_the_turn_before() {
    let mut rig = Rig::new(&subject()).await;
    start(&mut rig, Mode::Voice, PermissionMode::AcceptEdits).await;
    rig.say("at first").await;
    let mut turn = rig.backend.tentative_turn("too early");
    run_for_a_while(&mut turn).await;
    assert!(take_back(turn).await.usage.is_empty());
    rig.backend.discard_turn().await.unwrap();
    rig.say("in full").await;
    assert!(rig.server.last_request().contains("at first"));
    assert!(!rig.server.all_requests().iter().any(|request| request.contains("too early")));
    rig.finish().await;
}

#[tokio::test]
async fn taking_back_a_repeated_request_keeps_the_one_that_failed() {
    let mut rig = Rig::new(&subject()).await;
    start(&mut rig, Mode::Voice, PermissionMode::Default).await;
    rig.say("at first").await;
    rig.server.otherwise(Reply::status(401));
    assert!(rig.say("once more").await.end.is_err());
    rig.server.otherwise(Reply::text("Yes."));
    rig.say("once more").await;
    rig.backend.discard_turn().await.unwrap();
    rig.say("at last").await;
    assert_eq!(rig.server.last_request().user_texts().concat().matches("once more").count(), 1);
    rig.finish().await;
}
