//! Responses that the scripted server does not write: other servers' habits, and broken ones.

use std::time::Duration;

use papercup_backend::*;
use serde_json::{Value, json};
use tokio::{
    io::{AsyncReadExt, AsyncWriteExt},
    net::TcpListener,
};

use crate::rig::{Api, Heard, hear, start};

const HANG_UP: &str = "";
const STREAM: &str = "200 OK\r\ncontent-type: text/event-stream";

/// One turn against a server that gives these heads and bodies in order, and the history after it.
async fn turn(api: Api, responses: Vec<(&'static str, String)>) -> (Heard, Vec<Value>) {
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let config = api.config(&format!("http://{}", listener.local_addr().unwrap()));
    tokio::spawn(async move {
        let mut responses = responses.into_iter().peekable();
        while responses.peek().is_some() {
            let (mut socket, _) = listener.accept().await.unwrap();
            // Anything else is the warm-up.
            if socket.read_u8().await.is_ok_and(|first| first == b'P') {
                let (head, body) = responses.next().unwrap();
                let response = format!("HTTP/1.1 {head}\r\nconnection: close\r\n\r\n{body}");
                if head != HANG_UP {
                    socket.write_all(response.as_bytes()).await.ok();
                }
                socket.shutdown().await.ok();
                socket.read_to_end(&mut Vec::new()).await.ok();
            }
        }
    });
    let mut backend = start(api, &config, |_| {}, None).await;
    let heard = hear(backend.turn("hi"), |_, _| {}).await;
    let items = backend.history().unwrap().items();
    (heard, items.iter().map(|item| serde_json::from_str(item.get()).unwrap()).collect())
}

fn stream(events: impl IntoIterator<Item = Value>) -> (&'static str, String) {
    (
        STREAM,
        events.into_iter().map(|event| format!(": ping\r\n\r\ndata:{event}\r\n\r\n")).collect(),
    )
}

fn chat(deltas: &[Value], last: Value) -> (&'static str, String) {
    let chunks = deltas.iter().map(|delta| json!({"choices": [{"delta": delta}]}));
    stream(chunks.chain([json!({"choices": [{"finish_reason": "stop"}]}), last]))
}

#[tokio::test]
async fn chat_takes_the_habits_of_other_servers() {
    let reasoning = |text, signature| json!({"reasoning_details": [{"type": "reasoning.text", "index": 0, "text": text, "signature": signature}]});
    let call = |id, index, arguments: Value| json!({"tool_calls": [{"id": id, "index": index, "function": {"name": "upper", "arguments": arguments}}]});
    let deltas = [
        reasoning("Let me ", ""),
        reasoning("think.", "signed"),
        call("one", 0, json!(r#"{"word":"a"}"#)),
        call("two", 0, json!({"word": "b"})),
        call("", 1, json!(r#"{"word":"#)),
    ];
    let groq = json!({"x_groq": {"usage": {"prompt_tokens": 7}}});
    let priced = json!({"usage": {"prompt_tokens": 9, "prompt_cache_hit_tokens": 4, "cost": 0.5}});
    let responses = vec![chat(&deltas, groq), chat(&[json!({"content": "Done."})], priced)];
    let (heard, history) = turn(Api::Compat, responses).await;

    assert_eq!(heard.end, Ok(StopReason::Finished));
    let outputs: Vec<_> = heard.results.iter().map(|result| result.output.as_str()).collect();
    assert_eq!(outputs, ["A", "B", "invalid arguments: they must be one JSON object"]);
    let whole = reasoning("Let me think.", "signed");
    assert_eq!(history[1]["reasoning_details"], whole["reasoning_details"]);
    assert_eq!(history[1]["tool_calls"][2]["function"]["arguments"], "{}");
    assert_ne!(history[4]["tool_call_id"], "");
    let usage: Vec<_> = heard.usage.iter().map(|usage| (usage.input_tokens, usage.cost)).collect();
    assert_eq!(usage, [(7, Cost::Unknown), (5, Cost::Usd(0.5))]);
}

#[tokio::test]
async fn anthropic_keeps_empty_and_redacted_thinking_but_no_blank_text() {
    let blocks = [
        json!({"type": "thinking", "thinking": "", "signature": "signed"}),
        json!({"type": "redacted_thinking", "data": "opaque"}),
        json!({"type": "text", "text": "Yes."}),
        json!({"type": "text", "text": "\n"}),
    ];
    let starts = blocks.iter().enumerate().map(|(index, block)| {
        json!({"type": "content_block_start", "index": index, "content_block": block})
    });
    let events =
        starts.chain([json!({"type": "from_the_future"}), json!({"type": "message_stop"})]);
    let (_, history) = turn(Api::Anthropic, vec![stream(events)]).await;
    assert_eq!(history[1]["content"], json!(blocks[..3]));
}

#[tokio::test]
async fn gemini_keeps_a_signature_on_its_own_part_and_invents_no_call_id() {
    let chunk =
        |parts| json!({"candidates": [{"content": {"parts": parts}, "finishReason": "STOP"}]});
    let call = json!([{"functionCall": {"name": "upper", "args": {"word": "a"}}}]);
    let signature = json!({"text": "", "thoughtSignature": "signed"});
    let text = json!([{"text": "Do"}, {"text": "ne."}, signature]);
    let (_, history) = turn(Api::Gemini, vec![stream([chunk(call)]), stream([chunk(text)])]).await;
    let response = json!({"name": "upper", "response": {"output": "A"}});
    assert_eq!(history[2]["parts"][0]["functionResponse"], response);
    assert_eq!(history[3]["parts"], json!([{"text": "Done."}, signature]));
}

#[tokio::test]
async fn a_429_that_will_never_pass_is_not_retried() {
    for message in [
        "Insufficient balance or no resource package. Please recharge.",
        "Quota exceeded for metric: free_tier_requests, limit: 0, model: gemini-2.5-pro",
        "Request too large. The input or output tokens must be reduced in order to run.",
    ] {
        let body = json!({"error": {"message": message}}).to_string();
        let (heard, _) = turn(Api::OpenAi, vec![("429 Too Many", body)]).await;
        let error = heard.end.unwrap_err();
        assert!(!error.is_temporary() && error.to_string().contains(&message[..15]), "{error}");
    }
}

#[tokio::test]
async fn a_limit_is_recognised_in_a_body_or_a_stream() {
    let details =
        json!({"error": {"code": 429, "message": "slow", "details": [{"retryDelay": "34s"}]}});
    let (heard, _) = turn(Api::Gemini, vec![("429 Too Many", details.to_string())]).await;
    let retry_after = Some(Duration::from_secs(34));
    assert_eq!(heard.end, Err(BackendError::RateLimited { message: "slow".into(), retry_after }));

    let quota = json!({"type": "error", "code": "insufficient_quota", "message": "pay"});
    let (heard, _) = turn(Api::OpenAi, vec![stream([quota])]).await;
    assert_eq!(heard.end, Err(BackendError::OutOfCredit("pay".into())));

    let busy = json!({"type": "error", "error": {"type": "overloaded_error", "message": "Busy"}});
    let (heard, _) = turn(Api::Anthropic, vec![stream([busy]); 3]).await;
    assert!(matches!(heard.end, Err(BackendError::Unavailable(_))), "{heard:?}");
}

#[tokio::test]
async fn what_is_not_the_api_gets_a_clear_error() {
    for (head, body, problem) in [
        ("200 OK\r\ncontent-type: text/html", "<html>".into(), "not answer with an event stream"),
        ("404 Not Found", "<html>".into(), "HTTP 404 Not Found; check the model's name"),
        (STREAM, "data: {oops\n\n".into(), "not JSON"),
        (STREAM, format!("data: {}", "x".repeat(18 << 20)), "over 16 MiB"),
        (STREAM, format!("event: {}\n\n", "x".repeat(1 << 20)).repeat(130), "over 128 MiB"),
    ] {
        let (heard, history) = turn(Api::Compat, vec![(head, body)]).await;
        assert!(heard.error().contains(problem) && history.is_empty(), "{heard:?}");
    }
}

#[tokio::test]
async fn a_connection_closed_without_an_answer_is_replaced_quietly() {
    let responses = vec![(HANG_UP, String::new()), chat(&[json!({"content": "Hi."})], json!({}))];
    let (heard, _) = turn(Api::Compat, responses).await;
    assert_eq!((heard.text.as_str(), heard.notices), ("Hi.", vec![]));
}
