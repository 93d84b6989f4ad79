use std::time::Duration;

use papercup_backend::*;
use papercup_testkit::model::{ModelServer, Reply};
use serde_json::{Value, json};

use crate::rig::{Api, Rig, on_every_api};

on_every_api!(
    a_turn_reports_text_and_cached_tokens,
    effort_reaches_its_native_setting,
    effort_steps_down_when_refused,
    the_least_effort_is_found_without_a_word,
    images_are_sent_and_dropped_for_a_model_without_sight,
    a_truncated_reply_keeps_its_text_and_runs_no_tool,
    an_empty_reply_is_announced,
    an_empty_prompt_is_not_sent,
    models_are_listed_across_pages,
);

async fn a_turn_reports_text_and_cached_tokens(api: Api) {
    let mut rig = Rig::with(api, |options| options.system_prompt = Some("Be brief.".into())).await;
    rig.server.when("hi", Reply::text("Grüße,\n\"you\" 👋").thinking("not for the user"));
    let heard = rig.chat("hi").await;
    assert_eq!(heard.text, "Grüße,\n\"you\" 👋");
    let model = Some("some-model".into());
    let usage = Usage {
        model,
        input_tokens: 10,
        cache_read_tokens: 20,
        output_tokens: 5,
        ..Usage::default()
    };
    assert_eq!(heard.usage, [usage]);
    let request = rig.server.last_request();
    assert_eq!(request.system_text(), "Be brief.");
    assert_eq!(request.key(), Some(ModelServer::KEY));
    match api {
        Api::Anthropic => assert_eq!(request.body["cache_control"]["type"], "ephemeral"),
        Api::OpenAi => assert_eq!(request.body["store"], false),
        _ => {}
    }
}

fn sent_effort(rig: &Rig) -> Option<Value> {
    let field = match rig.api {
        Api::Anthropic => "/output_config/effort",
        Api::Compat => "/reasoning_effort",
        Api::Gemini => "/generationConfig/thinkingConfig/thinkingLevel",
        Api::OpenAi | Api::Conversations => "/reasoning/effort",
    };
    rig.server.last_request().body.pointer(field).cloned()
}

async fn effort_reaches_its_native_setting(api: Api) {
    let mut rig = Rig::with(api, |options| options.effort = Some(Effort::Low)).await;
    rig.chat("hi").await;
    assert_eq!(sent_effort(&rig).unwrap(), if api == Api::Gemini { "LOW" } else { "low" });
}

async fn the_least_effort_is_found_without_a_word(api: Api) {
    let least = |options: &mut SessionOptions| options.effort = Some(Effort::None);
    let low = if api == Api::Gemini { "LOW" } else { "low" };
    let mut rig = Rig::with(api, least).await;
    rig.server.when("bad", Reply::error(400, "No."));
    rig.say("bad").await.error();
    rig.chat("one").await;
    match api {
        Api::Anthropic => {
            assert_eq!(rig.server.last_request().body["thinking"]["type"], "disabled")
        }
        Api::Gemini => assert_eq!(sent_effort(&rig).unwrap(), "MINIMAL"),
        _ => assert_eq!(sent_effort(&rig).unwrap(), "none"),
    }

    let mut always_thinks = Rig::with(api, least).await;
    always_thinks.server.reply_with(move |request| {
        match request.body.to_string().contains(&format!("\"{low}\"")) {
            true => Reply::text("Yes."),
            false => Reply::error(400, "This model does not support that effort."),
        }
    });
    assert_eq!(always_thinks.chat("one").await.notices, [""; 0]);
    assert_eq!(sent_effort(&always_thinks).unwrap(), low);

    for refusal in ["Unsupported parameter: 'reasoning.effort'.", "Extra inputs are not permitted"]
    {
        let mut never_thinks = Rig::with(api, least).await;
        never_thinks.server.otherwise(Reply::error(400, refusal).times(1));
        assert_eq!(never_thinks.chat("one").await.notices, [""; 0]);
        assert_eq!(sent_effort(&never_thinks), None);
    }
}

async fn effort_steps_down_when_refused(api: Api) {
    let mut rig = Rig::with(api, |options| options.effort = Some(Effort::Max)).await;
    let refusal = Reply::error(400, "This model does not support that effort.").times(1);
    rig.server.otherwise(refusal.clone());
    rig.chat("one").await.assert_notice("does not take the effort max");
    assert_eq!(sent_effort(&rig).unwrap(), if api == Api::Gemini { "HIGH" } else { "high" });
    rig.server.otherwise(refusal);
    rig.chat("two").await.assert_notice("at its own default");
    assert_eq!(sent_effort(&rig), None);
}

#[tokio::test]
async fn start_opens_a_connection_without_the_key() {
    let rig = Rig::new(Api::Anthropic).await;
    let arrival = async {
        while rig.server.all_requests().is_empty() {
            tokio::time::sleep(Duration::from_millis(10)).await;
        }
    };
    tokio::time::timeout(Duration::from_secs(60), arrival).await.unwrap();
    let request = &rig.server.all_requests()[0];
    assert_eq!((request.method.as_str(), request.key()), ("HEAD", None));
}

#[tokio::test]
async fn claude_4_5_gets_a_thinking_budget() {
    let mut rig = Rig::with(Api::Anthropic, |options| {
        (options.model, options.effort) = (Some("claude-haiku-4-5".into()), Some(Effort::Low));
    })
    .await;
    rig.chat("hi").await;
    let thinking = json!({"type": "enabled", "budget_tokens": 1024});
    assert_eq!(rig.server.last_request().body["thinking"], thinking);
    assert_eq!(sent_effort(&rig), None);
}

async fn images_are_sent_and_dropped_for_a_model_without_sight(api: Api) {
    let mut rig = Rig::new(api).await;
    let mut prompt = Prompt::default();
    prompt.images.push(Image { media_type: "image/png".into(), bytes: "picture".into() });
    rig.chat(prompt).await;
    let request = rig.server.last_request();
    assert!(request.contains("cGljdHVyZQ==") && request.contains("image/png"));

    rig.server.otherwise(Reply::error(400, "image input is not supported").times(1));
    rig.chat("and now?").await.assert_notice("earlier images");
    let request = rig.server.last_request();
    assert!(!request.contains("cGljdHVyZQ==") && request.contains("An image was left out"));
}

async fn a_truncated_reply_keeps_its_text_and_runs_no_tool(api: Api) {
    let mut rig = Rig::new(api).await;
    let reply = Reply::text("So far").thinking("hm").and_tool("upper", json!({"word": "a"}));
    rig.server.when("one", reply.truncated());
    let heard = rig.say("one").await;
    assert_eq!((heard.end, heard.results), (Ok(StopReason::Truncated), vec![]));
    rig.chat("two").await;
    assert_eq!(rig.server.last_request().assistant_texts(), ["So far"]);
}

async fn an_empty_reply_is_announced(api: Api) {
    let mut rig = Rig::new(api).await;
    rig.server.when("one", Reply::text("\n").thinking("hm").times(1));
    rig.chat("one").await.assert_notice("empty");
    assert_eq!(rig.chat("two").await.text, ModelServer::DEFAULT_REPLY);
}

async fn an_empty_prompt_is_not_sent(api: Api) {
    let mut rig = Rig::new(api).await;
    assert_eq!(rig.say(" \n").await.error(), "the prompt is empty");
    assert!(rig.server.requests().is_empty());
}

async fn models_are_listed_across_pages(api: Api) {
    let rig = Rig::new(api).await;
    let ids: Vec<_> = (0..45).map(|number| format!("model-{number}")).collect();
    rig.server.list_models(&ids);
    assert_eq!(rig.backend.models().await.unwrap(), ids.iter().map(Model::new).collect::<Vec<_>>());
    assert!(rig.backend.probe().await.unwrap().detail.ends_with("45 models"));
}
