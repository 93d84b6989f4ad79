use papercup_backend::*;
use papercup_testkit::model::Reply;
use papercup_tools::ToolRunner;
use serde_json::json;

use crate::rig::{Api, Rig, hear, on_every_api, upper};

on_every_api!(
    a_cancelled_reply_is_kept_as_far_as_it_was_said,
    a_cancel_closes_open_tool_calls,
    a_turn_can_be_dropped_after_any_event,
    discard_forgets_one_turn,
    discard_after_a_failed_turn_spares_the_one_before,
    a_resume_may_change_prompt_tools_and_model,
    the_oldest_turns_make_room,
    an_oversized_prompt_costs_no_history,
);

async fn a_cancelled_reply_is_kept_as_far_as_it_was_said(api: Api) {
    let mut rig = Rig::new(api).await;
    rig.server.when("talk", Reply::endless().thinking("hm"));
    let heard = hear(rig.backend.turn("talk"), |turn, event| {
        if matches!(event, TurnEvent::Text(_)) {
            turn.cancel();
        }
    })
    .await;
    assert_eq!(heard.end, Ok(StopReason::Cancelled));
    rig.chat("next").await;
    assert_eq!(rig.server.last_request().assistant_texts(), [heard.text]);
}

fn three_calls() -> Reply {
    let word = json!({"word": "a"});
    let reply = Reply::text("Let me see.").thinking("hm").and_tool("upper", word.clone());
    reply.and_tool("hang", word.clone()).and_tool("upper", word)
}

fn starts_hanging(event: &TurnEvent) -> bool {
    matches!(event, TurnEvent::ToolStart(call) if call.name == "hang")
}

async fn a_cancel_closes_open_tool_calls(api: Api) {
    let mut rig = Rig::new(api).await;
    rig.server.when("go", three_calls());
    let cancel = |turn: &Turn, event| {
        if starts_hanging(&event) {
            turn.cancel();
        }
    };
    assert_eq!(hear(rig.backend.turn("go"), cancel).await.end, Ok(StopReason::Cancelled));
    rig.resume(|_| {}).await;
    rig.chat("next").await;
    let cancelled = ToolRunner::CANCELLED;
    assert_eq!(rig.server.last_request().tool_results(), ["A", cancelled, cancelled]);
}

async fn a_turn_can_be_dropped_after_any_event(api: Api) {
    let mut rig = Rig::new(api).await;
    rig.server.when("go", three_calls()).when("next", Reply::text("Fine."));
    for events in 0.. {
        let (mut turn, mut is_last) = (rig.backend.turn("go"), false);
        for _ in 0..events {
            is_last = is_last || starts_hanging(&turn.next().await.unwrap());
        }
        drop(turn);
        let heard = rig.chat("next").await;
        assert_eq!((heard.text.as_str(), heard.notices), ("Fine.", vec![]));
        if is_last {
            break;
        }
    }
}

async fn discard_forgets_one_turn(api: Api) {
    let mut rig = Rig::new(api).await;
    rig.server.when("two", upper("a"));
    for prompt in ["one", "two", "three"] {
        rig.chat(prompt).await;
    }
    rig.backend.discard_turn().await.unwrap();
    rig.resume(|_| {}).await;
    rig.backend.discard_turn().await.unwrap();
    rig.chat("four").await;
    let request = rig.server.last_request();
    assert_eq!((request.user_texts(), request.tool_results()), (vec!["one", "four"], vec![]));
}

async fn discard_after_a_failed_turn_spares_the_one_before(api: Api) {
    let mut rig = Rig::new(api).await;
    rig.server.when("two", Reply::status(400));
    rig.chat("one").await;
    rig.say("two").await.error();
    rig.backend.discard_turn().await.unwrap();
    rig.chat("three").await;
    assert_eq!(rig.server.last_request().user_texts(), ["one", "three"]);
}

async fn a_resume_may_change_prompt_tools_and_model(api: Api) {
    let mut rig = Rig::new(api).await;
    rig.server.when("one", upper("a").thinking("hm").then(Reply::text("First.").thinking("so")));
    rig.chat("one").await;
    rig.resume(|options| {
        options.system_prompt = Some("Another prompt.".into());
        options.model = Some("another-model".into());
        options.tools.clear();
    })
    .await;
    if api == Api::Gemini {
        rig.server.otherwise(Reply::error(400, "Corrupted thought signature.").times(1));
    }
    let heard = rig.chat("two").await;
    if matches!(api, Api::Anthropic | Api::OpenAi | Api::Gemini) {
        heard.assert_notice("earlier reasoning");
    }
    assert_eq!(rig.chat("three").await.notices, [""; 0]);
    let request = rig.server.last_request();
    assert_eq!(request.user_texts(), ["one", "two", "three"]);
    assert_eq!((request.assistant_texts()[0], request.tool_results()), ("First.", vec!["A"]));
}

async fn the_oldest_turns_make_room(api: Api) {
    let mut rig = Rig::new(api).await;
    rig.server.limit_context(1000).otherwise(upper("a").thinking("hm"));
    let prompt = |number| format!("turn {number:-<95}");
    let mut notices = Vec::new();
    for number in 0..12 {
        notices.extend(rig.chat(prompt(number)).await.notices);
    }
    assert_eq!(
        notices.iter().filter(|notice| notice.contains("outgrew")).count(),
        1,
        "{notices:?}"
    );
    let request = rig.server.last_request();
    let kept = request.user_texts();
    assert!((5..10).contains(&kept.len()), "{kept:?}");
    assert_eq!(kept, (12 - kept.len()..12).map(prompt).collect::<Vec<_>>());
}

async fn an_oversized_prompt_costs_no_history(api: Api) {
    let mut rig = Rig::new(api).await;
    rig.server.limit_context(1000);
    rig.chat("one").await;
    rig.chat("two").await;
    assert!(rig.say("x".repeat(2000)).await.error().contains("too long for the model"));
    rig.chat("three").await;
    assert_eq!(rig.server.last_request().user_texts(), ["one", "two", "three"]);
}

#[tokio::test]
async fn the_history_of_another_api_starts_afresh() {
    let (mut other, mut rig) = (Rig::new(Api::OpenAi).await, Rig::new(Api::Compat).await);
    other.chat("one").await;
    let notices = rig.backend.start(SessionOptions::new(Mode::Text), other.backend.resume()).await;
    assert!(notices.unwrap()[0].to_string().contains("starts afresh"));
    rig.chat("two").await;
    assert_eq!(rig.server.last_request().user_texts(), ["two"]);
}

/// Ollama drops the oldest messages, or the start of a long one, and reports the tokens that are left.
#[tokio::test]
async fn a_conversation_that_ollama_has_cut_gets_a_notice() {
    let long = "A word. ".repeat(10_000);
    for turns in [&[("one", 300), ("two", 310), ("three", 305)][..], &[(&long, 4096)]] {
        let mut rig = Rig::new(Api::Compat).await;
        let config = Api::Compat.config(rig.server.url());
        let config = config.with_setting("OPENAI_COMPAT_PROVIDER", "ollama");
        rig.backend = crate::rig::start(Api::Compat, &config, |_| {}, None).await;
        for (index, (prompt, read)) in turns.iter().enumerate() {
            rig.server.otherwise(Reply::text("Yes.").input_tokens(*read));
            let notices = rig.chat(*prompt).await.notices;
            let is_told = notices.iter().any(|notice| notice.contains("OLLAMA_CONTEXT_LENGTH"));
            assert_eq!(is_told, index == turns.len() - 1, "turn {index}: {notices:?}");
        }
    }
}
