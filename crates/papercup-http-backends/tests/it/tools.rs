use std::sync::Arc;

use futures_util::FutureExt;
use papercup_backend::*;
use papercup_testkit::model::Reply;
use papercup_tools::FunctionTool;
use serde_json::json;

use crate::rig::{Api, Rig, Word, hear, on_every_api, upper, upper_tool};

on_every_api!(
    rounds_of_parallel_calls_replay_their_reasoning,
    a_steer_joins_the_next_round,
    a_tentative_turn_runs_tools_only_once_confirmed
);

async fn rounds_of_parallel_calls_replay_their_reasoning(api: Api) {
    let mut rig = Rig::new(api).await;
    let call = |reply: Reply, word| reply.and_tool("upper", json!({"word": word}));
    let first = call(call(Reply::text("Looking.").thinking("first thought"), "a"), "b");
    rig.server
        .when("go", first.then(upper("ü").thinking("second thought")).then(Reply::text("Found.")));
    let heard = rig.chat("go").await;
    assert_eq!((heard.text.as_str(), heard.usage.len()), ("Looking.\n\nFound.", 3));
    rig.chat("thanks").await;
    let request = rig.server.last_request();
    assert_eq!(request.tool_results(), ["A", "B", "Ü"]);
    assert_eq!(request.tool_names(), ["upper", "hang"]);
    // The server has checked the signatures. A stored conversation needs no replay.
    let replayed = request.contains("first thought") && request.contains("second thought");
    assert_eq!(replayed, api != Api::Conversations);
    assert_eq!(heard.notices, [""; 0]);
}

async fn a_tentative_turn_runs_tools_only_once_confirmed(api: Api) {
    let mut rig = Rig::new(api).await;
    rig.server.when("early", upper("a")).when("whole", upper("b").then(Reply::text("Done.")));
    let mut turn = rig.backend.tentative_turn("early");
    // Usage comes once the model's message, with its call, has been read.
    while !matches!(turn.next().await.unwrap(), TurnEvent::Usage(_)) {}
    turn.cancel();
    while let Some(event) = turn.next().await {
        assert!(matches!(event, TurnEvent::End(Ok(StopReason::Cancelled))), "{event:?}");
    }
    drop(turn);
    rig.backend.discard_turn().await.unwrap();

    let turn = rig.backend.tentative_turn("whole");
    turn.handle().confirm();
    assert_eq!(hear(turn, |_, _| {}).await.text, "Done.");
    let request = rig.server.last_request();
    assert_eq!(request.user_texts(), ["whole"]);
    assert_eq!(request.tool_results(), ["B"]);
}

async fn a_steer_joins_the_next_round(api: Api) {
    let mut rig = Rig::new(api).await;
    rig.server.when("go", upper("a")).when("instead", Reply::text("Changed course."));
    let turn = rig.backend.turn("go");
    let handle = turn.handle();
    let mut steer = Box::pin(handle.steer("this instead".into()));
    assert!((&mut steer).now_or_never().is_none());
    assert_eq!(hear(turn, |_, _| {}).await.text, "Changed course.");
    assert_eq!(steer.await, Ok(()));
    assert_eq!(rig.server.last_request().user_texts(), ["go", "this instead"]);
}

#[tokio::test]
async fn what_goes_wrong_in_a_tool_becomes_a_result() {
    let broken = FunctionTool::new("broken", "Fails", |_: Word| async {
        Err(ToolError::Exception("the password is hunter2".into()))
    });
    let mut rig = Rig::with(Api::Compat, |options| options.tools.push(Arc::new(broken))).await;
    let calls = Reply::tool("broken", json!({"word": "a"})).and_tool("absent", json!({}));
    rig.server.when("go", calls.and_tool("upper", json!({})).and_tool("upper", json!(["a"])));
    assert!(rig.chat("go").await.results.iter().all(|result| result.is_error));
    let expected = [
        "The tool failed with an internal error.",
        "There is no tool named 'absent'.",
        "invalid arguments: missing field `word`",
        "invalid arguments: they must be one JSON object",
    ];
    assert_eq!(rig.server.last_request().tool_results(), expected);
}

#[tokio::test]
async fn approval_follows_the_permission_mode_and_the_answer() {
    for (mode, decision, asks, runs) in [
        (PermissionMode::Plan, Decision::Allow, 0, false),
        (PermissionMode::Default, Decision::Deny, 2, false),
        (PermissionMode::AcceptEdits, Decision::Allow, 2, true),
        (PermissionMode::Default, Decision::AllowForSession, 1, true),
        (PermissionMode::BypassPermissions, Decision::Deny, 0, true),
    ] {
        let mut rig = Rig::with(Api::Compat, |options| {
            options.tools = vec![Arc::new(upper_tool().needing_approval())];
            options.permission_mode = mode;
        })
        .await;
        rig.server.when("go", upper("a").then(upper("a")));
        let mut asked = 0;
        let heard = hear(rig.backend.turn("go"), |_, event| {
            if let TurnEvent::Approval(approval) = event {
                asked += 1;
                approval.answer(decision);
            }
        })
        .await;
        let ran: Vec<_> = heard.results.iter().map(|result| result.output == "A").collect();
        assert_eq!((asked, ran), (asks, vec![runs; 2]), "{mode} {decision:?}");
    }
}

#[tokio::test]
async fn a_model_that_never_stops_calling_is_stopped() {
    let mut rig = Rig::new(Api::Compat).await;
    rig.server.when("go", (0..100).fold(upper("a"), |rest, _| upper("a").then(rest)).times(100));
    let heard = rig.say("go").await;
    assert_eq!(heard.end, Ok(StopReason::Truncated));
    heard.assert_notice("100 rounds");
    rig.chat("next").await;
}

#[tokio::test]
async fn a_model_without_tools_still_talks() {
    let mut rig = Rig::new(Api::Compat).await;
    rig.server.reply_with(|request| match request.tool_names().is_empty() {
        true => Reply::text("Hello."),
        false => Reply::error(400, "library/tiny:latest does not support tools"),
    });
    rig.chat("one").await.assert_notice("does not take tools");
    assert_eq!(rig.chat("two").await.notices, [""; 0]);
}
