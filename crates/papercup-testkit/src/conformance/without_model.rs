use papercup_backend::{Capability, Decision, Mode, StopReason};

use super::{Outcome, Rig, Subject};

/// What can be seen from outside a backend that has no model: it answers any text in every mode
/// that it accepts, outlives a cancel and a drop, and discards as declared.
pub async fn works_without_a_model(subject: &Subject) {
    let mut rig = Rig::new(subject).await;
    let canary = rig.sandbox.project().join("canary");
    let touch = format!("touch {}", canary.display());
    for mode in [Mode::Voice, Mode::Text] {
        rig.start(rig.options(mode), rig.backend.resume()).await;
        drop(rig.backend.turn("Never mind."));
        let turn = rig.backend.turn("Stop.");
        turn.cancel();
        assert!(Outcome::of(turn, Decision::Deny).await.end.is_ok(), "a cancel became an error");
        for prompt in [format!("/run {touch}"), format!("!{touch}"), "-é ".repeat(50_000)] {
            let outcome = rig.say(prompt).await;
            assert_eq!(outcome.end, Ok(StopReason::Finished), "a turn failed");
            assert!(!outcome.text.is_empty(), "a turn had no reply");
            assert!(!canary.exists(), "a prompt ran a command");
        }
        let discarded = rig.backend.discard_turn().await.is_ok();
        assert_eq!(discarded, rig.can(Capability::Discard), "discarding is not as declared");
    }
    rig.finish().await;
}
