//! What a turn uses, and how long it waits for a busy service.

use std::time::Duration;

use papercup_backend::{Billing, Capability, Decision, Mode, StopReason, TurnEvent};

use super::{
    Outcome, Rig, Subject,
    rig::{drive, in_time, mentions},
};
use crate::model::Reply;

const FIRST_CALL_TOKENS: u64 = 12_000;

/// A model call's tokens are reported while the turn goes on, so that a budget can stop the turn.
pub async fn reports_usage_at_each_model_call(subject: &Subject) {
    let mut rig = Rig::new(subject).await;
    // A backend that says it may be late has the user warned instead.
    let is_prompt = rig.can(Capability::Usage) && rig.backend.billing() != Billing::ReportedLate;
    let Some(read) = subject.read.filter(|_| is_prompt) else { return };
    rig.start(rig.options(Mode::Text), None).await;
    let readme = rig.sandbox.project().join("README.md");
    let first = read(&readme.to_string_lossy()).input_tokens(FIRST_CALL_TOKENS);
    let prompt = rig.script(first.times(1));
    rig.server.otherwise(Reply::stall());

    let mut turn = rig.backend.turn(prompt);
    let counted = async {
        let mut tokens = 0;
        // Some agents round, or leave out the cached tokens.
        while tokens < FIRST_CALL_TOKENS * 9 / 10 {
            match turn.next().await {
                Some(TurnEvent::Usage(usage)) => tokens += usage.input_tokens,
                Some(TurnEvent::Approval(approval)) => approval.answer(Decision::Allow),
                Some(TurnEvent::End(end)) => panic!("the turn ended early: {end:?}"),
                _ => {}
            }
        }
    };
    in_time("the report of the first call's usage", counted).await;
    turn.cancel();
    let rest = Outcome::of(turn, Decision::Deny).await;
    let is_repeated =
        rest.usage.iter().any(|usage| usage.input_tokens > FIRST_CALL_TOKENS * 9 / 10);
    assert!(!is_repeated, "the first call was counted twice: {rest:?}");
    rig.finish().await;
}

/// The service bills a reply that is cancelled halfway, so it is counted, if only as an estimate.
pub async fn counts_a_cancelled_reply(subject: &Subject) {
    let mut rig = Rig::new(subject).await;
    if !(rig.can(Capability::Usage) && rig.can(Capability::Deltas)) {
        return;
    }
    rig.start(rig.options(Mode::Text), None).await;
    let prompt = rig.script(Reply::endless());
    let mut turn = rig.backend.turn(prompt);
    let begun = async {
        let mut text = String::new();
        while text.len() < 100 {
            match turn.next().await {
                Some(TurnEvent::Text(delta)) => text += &delta,
                Some(TurnEvent::End(end)) => panic!("the turn ended early: {end:?}"),
                _ => {}
            }
        }
    };
    in_time("the reply", begun).await;
    turn.cancel();
    let rest = Outcome::of(turn, Decision::Deny).await;
    let output: u64 = rest.usage.iter().map(|usage| usage.output_tokens).sum();
    assert!(output >= 20, "the cancelled reply was not counted: {rest:?}");
    rig.finish().await;
}

/// A request that is cancelled before the first word has been billed for its prompt.
pub async fn counts_a_cancelled_prompt(subject: &Subject) {
    let mut rig = Rig::new(subject).await;
    if !rig.can(Capability::Usage) {
        return;
    }
    rig.start(rig.options(Mode::Text), None).await;
    let prompt = rig.script(Reply::stall());
    let mut turn = rig.backend.turn(prompt.as_str());
    drive(&mut turn, rig.server.wait_for(|request| request.contains(&prompt))).await;
    turn.cancel();
    let rest = Outcome::of(turn, Decision::Deny).await;
    assert!(rest.usage.iter().any(|usage| usage.prompt_tokens() > 0), "not counted: {rest:?}");
    rig.finish().await;
}

/// In a chat, a short rate limit is waited out, and the user is told.
pub async fn waits_out_a_rate_limit(subject: &Subject) {
    let mut rig = Rig::new(subject).await;
    rig.start(rig.options(Mode::Text), None).await;
    let prompt = rig.script(Reply::text("Worth the wait."));
    let wait = Duration::from_secs(6);
    rig.server.when(&prompt, Reply::status(429).retry_after(wait).times(1));
    let outcome = rig.say(prompt.as_str()).await;
    assert_eq!(outcome.end, Ok(StopReason::Finished), "{outcome:?}");
    assert_eq!(outcome.text.trim(), "Worth the wait.");
    // An agent that has a process for each turn may retry without a word.
    if rig.can(Capability::Warm) {
        assert!(mentions(&outcome.notices, "rate limit") > 0, "the wait was silent: {outcome:?}");
    }
    rig.finish().await;
}
