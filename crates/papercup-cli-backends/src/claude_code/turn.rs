//! Following one turn through Claude Code's events.

use std::time::Duration;

use papercup_backend::{
    BackendError, NativeId, Notice, Prompt, Result, StopReason, TurnContext, TurnEvent,
};
use serde_json::{Value, json};

use super::{Connection, approvals, program, protocol};
use crate::{
    Session,
    grants::Grants,
    json::{list, text},
    reset::with_reset,
    stream_json::{report_message, report_tool_results},
};

/// The longest pause that is sat out for a second try at a refused key or a rate limit.
const SHORT_WAIT: Duration = Duration::from_secs(2);

pub(super) async fn run(
    Connection { pipes, meter }: &mut Connection,
    grants: &mut Grants,
    session: &mut Session,
    id: &str,
    prompt: &Prompt,
    turn: &TurnContext,
) -> Result<StopReason> {
    pipes.send(&protocol::user_message(id, prompt));
    let mut interrupt = None;
    // How the turn ends, where that is known better than its result tells.
    let mut verdict = None;
    let mut streamed_message = Value::Null;
    // When the subscription's spent allowance comes back.
    let mut reset = None;
    loop {
        let event = pipes.next_json_or_interrupt(turn, &mut interrupt).await?;
        if meter.wants_totals(&event) {
            pipes.send(&protocol::request(protocol::get_usage()));
        }
        for usage in meter.observe(&event) {
            turn.emit(TurnEvent::Usage(usage)).await;
        }
        let is_sub_agents = !event["parent_tool_use_id"].is_null();
        match (text(&event["type"]), text(&event["subtype"])) {
            ("system", "init") => {
                // Until now, an interrupt would find no turn to stop.
                interrupt = Some(protocol::request(json!({"subtype": "interrupt"})));
                if let Some(id) = event["session_id"].as_str() {
                    session.set_id(NativeId::new(id), turn).await;
                }
            }
            ("system", "api_retry") => {
                if let Err(error) = sit_out_retry(&event, turn).await {
                    // Ending the turn properly brings its usage, and has it written to the history.
                    interrupt.take().inspect(|message| pipes.send(message));
                    verdict = Some(Err(error));
                }
            }
            ("rate_limit_event", _) => reset = reset_time(&event["rate_limit_info"]),
            ("control_request", _) => {
                let request = &event["request"];
                let response = match text(&request["subtype"]) {
                    "can_use_tool" if turn.confirmed().await => {
                        Some(approvals::decide(request, grants, &session.options, turn).await)
                    }
                    _ => None,
                };
                // A denial would send the model on; the interrupt withdraws the question instead.
                if !turn.is_cancelled() {
                    pipes.send(&protocol::answer(&event, response));
                }
            }
            ("stream_event", _) if !is_sub_agents => {
                let event = &event["event"];
                if event["type"] == "message_start" {
                    streamed_message = event["message"]["id"].clone();
                    turn.end_message();
                } else if event["delta"]["type"] == "text_delta" {
                    turn.text(text(&event["delta"]["text"])).await;
                }
            }
            ("assistant", _) if !is_sub_agents && event["error"] == "max_output_tokens" => {
                verdict = Some(Ok(StopReason::Truncated));
            }
            // An error is dressed as a message too, and comes again in the result.
            ("assistant", _) if !is_sub_agents && event["error"].is_null() => {
                let message = &event["message"];
                report_message(message, message["id"] == streamed_message, turn).await;
            }
            ("user", _) if !is_sub_agents => report_tool_results(&event["message"], turn).await,
            ("result", _) if ends_turn(&event, id) => {
                let outcome = verdict.unwrap_or_else(|| outcome(&event, turn));
                return outcome.map_err(|error| with_reset(error, reset));
            }
            _ => {}
        }
    }
}

/// Fails if Claude Code's retry is not worth waiting for. It would go on for minutes.
async fn sit_out_retry(event: &Value, turn: &TurnContext) -> Result<()> {
    let status = protocol::status(&event["error_status"]);
    let cause = text(&event["error"]).replace('_', " ");
    let cause = status.map_or("no answer".into(), |status| format!("HTTP {status}, {cause}"));
    let error = program().error(status, &cause);
    if turn.waits_out(&error, Some(delay(event))).await {
        return Ok(());
    }
    match error {
        BackendError::Failed(_) | BackendError::Unavailable(_) => {
            if event["attempt"] == 1 {
                let notice = format!("the model failed ({cause}), and Claude Code is trying again");
                turn.emit(TurnEvent::Notice(Notice::new(notice))).await;
            }
            Ok(())
        }
        _ if is_worth_retrying(event) => Ok(()),
        BackendError::RateLimited { message, .. } => {
            // Short delays are its own back-off; long ones are what the service asked for.
            let retry_after = Some(delay(event)).filter(|delay| *delay > SHORT_WAIT);
            Err(BackendError::RateLimited { message, retry_after })
        }
        error => Err(error),
    }
}

/// In seconds since 1970. Paid overage may come back before the allowance does.
fn reset_time(limit: &Value) -> Option<u64> {
    let times = ["resetsAt", "overageResetsAt"].into_iter().filter_map(|key| limit[key].as_u64());
    times.min().filter(|_| limit["status"] == "rejected")
}

/// One quick retry is how it renews an expired login.
fn is_worth_retrying(event: &Value) -> bool {
    event["attempt"] == 1 && delay(event) <= SHORT_WAIT
}

fn delay(event: &Value) -> Duration {
    let seconds = event["retry_delay_ms"].as_f64().unwrap_or_default() / 1000.0;
    Duration::try_from_secs_f64(seconds).unwrap_or_default()
}

/// A turn that it began by itself, such as on a message from a peer, has an `origin`.
fn ends_turn(result: &Value, prompt_id: &str) -> bool {
    result["origin"].is_null() || list(&result["user_message_uuids"]).any(|id| id == prompt_id)
}

fn outcome(result: &Value, turn: &TurnContext) -> Result<StopReason> {
    match text(&result["stop_reason"]) {
        _ if turn.is_cancelled() => Ok(StopReason::Cancelled),
        "refusal" => Ok(StopReason::Refused),
        _ if result["is_error"] == true => Err(protocol::failure(result)),
        _ => Ok(StopReason::Finished),
    }
}
