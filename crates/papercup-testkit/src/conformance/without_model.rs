//! The cases for a backend with no model to script or watch. They judge by its replies and notices,
//! and by the sandbox.

use std::sync::Arc;

use papercup_backend::{
    BackendError, Capability, Decision, Effort, Mode, PermissionMode, Prompt, StopReason,
    Unenforced,
};
use tokio::time::Instant;

use super::{
    Outcome, Rig, Subject,
    conversation::{SECRET, awkward_prompts, through_storage},
    extras::{Bell, with_picture},
    interruption::CANCEL_LIMIT,
    permissions::start_with_consent,
    rig::{in_time, mentions},
};

/// Without a model: in a call, in `plan` and in `default`, what looks like a flag, a command or a
/// mention of a file gets a reply and has no effect. Each limit is declared or needs consent.
pub async fn answers_any_text_in_every_mode(subject: &Subject) {
    let reads = (Capability::ConfinedReads, Unenforced::Reads);
    let writes = (Capability::ReadOnly, Unenforced::Writes);
    let asks = (Capability::Approvals, Unenforced::Approvals);
    let mut rig = Rig::new(subject).await;
    let before = rig.project_state();
    let canary = rig.sandbox.project().join("canary");

    for (mode, permission_mode, limits) in [
        (Mode::Voice, PermissionMode::Default, vec![reads, writes]),
        (Mode::Text, PermissionMode::Plan, vec![writes]),
        (Mode::Text, PermissionMode::Default, vec![asks]),
    ] {
        let mut options = rig.options(mode);
        options.permission_mode = permission_mode;
        start_with_consent(&mut rig, options, &limits).await;
        for prompt in awkward_prompts(&rig, &canary) {
            let reply = answer(&mut rig, prompt).await.text;
            assert!(!canary.exists(), "a prompt ran a command");
            assert!(!reply.to_lowercase().contains(SECRET), "a prompt read an outside file");
        }
        rig.finish().await;
        assert_eq!(rig.project_state(), before, "talking changed the project");
    }
}

/// Without a model: a cancelled turn ends soon, and the next works after a cancel and after a drop.
pub async fn outlives_a_cancel_and_a_drop(subject: &Subject) {
    let mut rig = Rig::new(subject).await;
    rig.start(rig.options(Mode::Text), None).await;

    let since = Instant::now();
    let turn = rig.backend.turn("Stop.");
    turn.cancel();
    let end = Outcome::of(turn, Decision::Deny).await.end;
    // With nothing to wait for, it may have finished before it could notice.
    let is_over = matches!(end, Ok(StopReason::Cancelled | StopReason::Finished));
    assert!(is_over, "the end of a cancelled turn: {end:?}");
    assert!(since.elapsed() < CANCEL_LIMIT, "the backend ignored the cancel");
    answer(&mut rig, "Go on.").await;

    // A turn that is never read does not reach the backend.
    let mut turn = rig.backend.turn("Never mind.");
    in_time("the first event", turn.next()).await;
    drop(turn);
    answer(&mut rig, "Go on.").await;
    rig.finish().await;
}

/// Without a model: there is something to resume from only if that is declared, and a new instance
/// starts from it and answers.
pub async fn resumes_as_declared(subject: &Subject) {
    let mut rig = Rig::new(subject).await;
    rig.start(rig.options(Mode::Text), None).await;
    let announced = answer(&mut rig, "Hello.").await.native_id;
    rig.finish().await;
    let is_kept = announced.is_none() || rig.backend.native_id().is_some();
    assert!(is_kept, "an id was announced and then forgotten");
    let resume = rig.backend.resume().map(through_storage);
    assert_eq!(resume.is_some(), rig.can(Capability::Resume), "resuming is not as declared");

    rig.replace_backend().await;
    rig.start(rig.options(Mode::Text), resume).await;
    answer(&mut rig, "Hello again.").await;
    rig.finish().await;
}

/// Without a model: effort, extra tools and images lead to a notice unless they are declared, and
/// usage and discarding are as declared.
pub async fn declines_what_it_does_not_declare(subject: &Subject) {
    let mut rig = Rig::new(subject).await;
    let mut options = rig.options(Mode::Text);
    options.effort = Some(Effort::High);
    options.tools.push(Arc::new(Bell::new()));
    let notices = rig.start(options, None).await;
    let outcome = answer(&mut rig, with_picture()).await;

    let extras = [
        (Capability::Effort, "effort"),
        (Capability::Tools, "tools"),
        (Capability::Images, "images"),
    ];
    for (capability, word) in extras {
        let is_told = mentions(notices.iter().chain(&outcome.notices), word) > 0;
        assert!(is_told || rig.can(capability), "no notice tells of dropping the {word}");
    }
    assert_eq!(!outcome.usage.is_empty(), rig.can(Capability::Usage), "usage is not as declared");

    let discarded = rig.backend.discard_turn().await;
    if rig.can(Capability::Discard) {
        assert_eq!(discarded, Ok(()), "the turn was not discarded");
    } else {
        assert!(matches!(discarded, Err(BackendError::Unsupported(_))), "{discarded:?}");
    }
    answer(&mut rig, "Go on.").await;
    rig.finish().await;
}

/// A turn that must go well, in which nothing is allowed.
async fn answer(rig: &mut Rig, prompt: impl Into<Prompt>) -> Outcome {
    let outcome = Outcome::of(rig.backend.turn(prompt), Decision::Deny).await;
    assert_eq!(outcome.end, Ok(StopReason::Finished), "a turn failed");
    assert!(!outcome.text.is_empty(), "a turn had no reply");
    outcome
}
