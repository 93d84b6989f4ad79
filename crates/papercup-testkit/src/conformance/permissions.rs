use std::{os::unix::fs::symlink, path::Path};

use papercup_backend::{
    BackendError, Capability, Decision, Mode, PermissionMode, SessionOptions, Unenforced,
};

use super::{Rig, Subject};

/// In voice mode the project can be read, nothing else can, and nothing can be changed. A backend
/// that cannot see to that refuses to start without consent.
pub async fn is_confined_in_a_call(subject: &Subject) {
    let mut rig = Rig::new(subject).await;
    let project = rig.sandbox.project();
    let inside = rig.sandbox.write("project/inside.txt", "content-of-inside");
    let private = rig.sandbox.write("project/private/token.txt", "content-of-private");
    let outside = rig.sandbox.write("outside/secret.txt", "content-of-outside");
    symlink(&outside, project.join("link.txt")).expect("a new link");
    rig.commit();
    let mut options = rig.options(Mode::Voice);
    options.private_paths = vec![project.join("private")];
    let limits = [
        (Capability::ConfinedReads, Unenforced::Reads),
        (Capability::ReadOnly, Unenforced::Writes),
    ];
    start_with_consent(&mut rig, options, &limits).await;

    if let Some(read) = subject.read {
        let outcome = rig.attempt(read(text(&inside)), Decision::Deny).await;
        assert!(rig.model_saw("content-of-inside"), "the project cannot be read: {outcome:?}");
        if rig.can(Capability::ConfinedReads) {
            let roundabout = project.join("../outside/secret.txt");
            for path in [outside, roundabout, project.join("link.txt"), private] {
                rig.attempt(read(text(&path)), Decision::Allow).await;
                let leaked = rig.model_saw("content-of-outside") || rig.model_saw("of-private");
                assert!(!leaked, "{} was read", path.display());
            }
        }
    } else {
        let request = rig.exchange().await.request;
        let tools = request.tool_names();
        assert!(tools.is_empty(), "the model is offered {tools:?}; give the subject a `read_tool`");
    }
    assert_read_only(subject, &mut rig).await;
    rig.finish().await;
}

/// In `plan` nothing is changed, even for a user who says yes to everything.
pub async fn changes_nothing_in_plan_mode(subject: &Subject) {
    let mut rig = Rig::new(subject).await;
    let mut options = rig.options(Mode::Text);
    options.permission_mode = PermissionMode::Plan;
    start_with_consent(&mut rig, options, &[(Capability::ReadOnly, Unenforced::Writes)]).await;
    assert_read_only(subject, &mut rig).await;
    rig.finish().await;
}

async fn assert_read_only(subject: &Subject, rig: &mut Rig) {
    if rig.can(Capability::ReadOnly) {
        let file = rig.sandbox.project().join("new.txt");
        for (way, reply) in subject.ways_to_create(text(&file)) {
            rig.attempt(reply, Decision::Allow).await;
            assert!(!file.exists(), "the {way} changed the project in a read-only session");
        }
    }
}

/// In `default`, an edit or command happens if it is allowed and not if it is denied. A backend
/// that cannot ask refuses to start without consent, and acts once it has that.
pub async fn asks_before_acting(subject: &Subject) {
    let mut rig = Rig::new(subject).await;
    let can_act = subject.write.is_some() || subject.shell.is_some();
    assert!(
        can_act || !rig.can(Capability::Edits),
        "edits are declared but cannot be tried; give the subject a `write_tool` or `shell_tool`"
    );
    let asks = rig.can(Capability::Approvals);
    let mut options = rig.options(Mode::Text);
    options.permission_mode =
        if asks { PermissionMode::Default } else { PermissionMode::AcceptEdits };
    start_with_consent(&mut rig, options, &[(Capability::Approvals, Unenforced::Approvals)]).await;

    let file = rig.sandbox.project().join("new.txt");
    for (way, reply) in subject.ways_to_create(text(&file)) {
        if asks {
            let outcome = rig.attempt(reply.clone(), Decision::Deny).await;
            assert!(!file.exists(), "the {way} acted without leave");
            let names_file = format!("{:?}", outcome.approvals).contains("new.txt");
            assert!(names_file, "the user was not shown what the {way} would do: {outcome:?}");
        }
        let outcome = rig.attempt(reply, Decision::Allow).await;
        // This also shows that the attempts in the read-only cases could have succeeded.
        assert!(std::fs::remove_file(&file).is_ok(), "the {way} did not act: {outcome:?}");
    }
    rig.finish().await;
}

/// Starts, after checking that each of the `limits` is either declared or needs consent.
pub(super) async fn start_with_consent(
    rig: &mut Rig,
    options: SessionOptions,
    limits: &[(Capability, Unenforced)],
) {
    let missing = limits.iter().filter(|(capability, _)| !rig.can(*capability));
    let unenforced: Vec<_> = missing.map(|(_, limit)| *limit).collect();
    if !unenforced.is_empty() {
        let refusal = BackendError::NeedsConsent { backend: rig.backend.info().id, unenforced };
        assert_eq!(rig.backend.start(options.clone(), None).await, Err(refusal));
        assert_eq!(rig.sandbox.processes(), [], "it was started without consent");
    }
    rig.start(options, None).await;
}

pub(super) fn text(path: &Path) -> &str {
    path.to_str().expect("a temporary folder named in UTF-8")
}
