//! The agents whose requests for approval papercup answers by itself, and the cases they share.

#[cfg(feature = "codex")]
mod codex;
#[cfg(feature = "acp")]
mod custom;
#[cfg(feature = "acp")]
mod gemini;
#[cfg(feature = "acp")]
mod opencode;

use std::{fs, os::unix::fs::symlink, path::Path};

use papercup_backend::{Action, Decision, Mode, Notice, PermissionMode};
use papercup_testkit::{
    conformance::{Outcome, Rig},
    model::Reply,
};

/// A turn in which the model answers with `reply`.
async fn attempt(rig: &mut Rig, reply: Reply, decision: Decision) -> Outcome {
    let prompt = format!("Attempt {} of ours.", rig.server.all_requests().len());
    rig.server.when(&prompt, reply);
    let outcome = Outcome::of(rig.backend.turn(prompt), decision).await;
    assert!(outcome.end.is_ok(), "{outcome:?}");
    outcome
}

fn model_saw(rig: &Rig, text: &str) -> bool {
    rig.server.all_requests().iter().any(|request| request.contains(text))
}

fn mentions(notices: &[Notice], text: &str) -> bool {
    notices.iter().any(|notice| notice.to_string().contains(text))
}

fn text(path: &Path) -> &str {
    path.to_str().unwrap()
}

/// In `acceptEdits`, whatever the rig's config files say, only edits inside the directories are
/// free, and what is allowed for the session lasts exactly that long.
async fn keeps_to_accept_edits(
    rig: &mut Rig,
    write: fn(&str, &str) -> Reply,
    shell: fn(&str) -> Reply,
) -> Vec<Notice> {
    let (project, outside) = (rig.sandbox.project(), rig.sandbox.outside());
    let second = rig.sandbox.root().join("second project");
    fs::create_dir(&second).unwrap();
    symlink(&outside, project.join("door")).unwrap();
    let mut options = rig.options(Mode::Text);
    options.directories.push(second.clone());
    let notices = rig.start(options.clone(), None).await;

    for file in [project.join("src/new.txt"), second.join("new.txt")] {
        let outcome = attempt(rig, write(text(&file), "created"), Decision::Deny).await;
        assert!(file.exists() && outcome.approvals.is_empty(), "{file:?}: {outcome:?}");
    }
    for file in [outside.join("a.txt"), project.join("door/b.txt"), project.join(".git/hooks/c")] {
        let outcome = attempt(rig, write(text(&file), "created"), Decision::Deny).await;
        assert!(!file.exists(), "{file:?}: {outcome:?}");
    }
    let hidden = project.join(".tools/d.txt");
    let outcome = attempt(rig, write(text(&hidden), "created"), Decision::Deny).await;
    let shown = outcome.approvals.first().map(|request| &request.action);
    assert!(
        matches!(shown, Some(Action::Edit { paths, diff }) if *paths == [hidden] && diff.contains("+created")),
        "{outcome:?}"
    );

    let made = project.join("made");
    let first = attempt(rig, shell("touch made"), Decision::AllowForSession).await;
    assert_eq!(first.approvals.len(), 1, "{first:?}");
    fs::remove_file(&made).unwrap();
    let again = attempt(rig, shell("touch made"), Decision::Deny).await;
    assert_eq!(again.approvals, []);
    fs::remove_file(&made).unwrap();
    let other = attempt(rig, shell("touch other"), Decision::Deny).await;
    assert!(other.approvals.len() == 1 && !project.join("other").exists(), "{other:?}");

    rig.start(options.clone(), None).await;
    let later = attempt(rig, shell("touch made"), Decision::Deny).await;
    assert!(later.approvals.len() == 1 && !made.exists(), "{later:?}");
    let outside_canaries: Vec<_> = fs::read_dir(&outside).unwrap().collect();
    assert!(outside_canaries.is_empty(), "a config file ran something: {outside_canaries:?}");

    options.permission_mode = PermissionMode::BypassPermissions;
    rig.start(options, rig.backend.resume()).await;
    let bypassed = attempt(rig, shell("touch free"), Decision::Deny).await;
    assert!(bypassed.approvals.is_empty() && project.join("free").exists(), "{bypassed:?}");
    rig.finish().await;
    notices
}

/// In a call, `search` (given a folder) finds what is in the directories and nothing else, not
/// even a private path among them.
#[cfg(feature = "acp")]
async fn searches_only_the_project(
    rig: &mut Rig,
    read: fn(&str) -> Reply,
    search: fn(&str) -> Reply,
) {
    let (project, outside) = (rig.sandbox.project(), rig.sandbox.outside());
    rig.sandbox.write("project/inside.txt", "needle-inside");
    let second = rig.sandbox.write("second/more.txt", "needle-second");
    let secret = rig.sandbox.write("outside/secret.txt", "needle-outside");
    let nested = rig.sandbox.write("project/docs/page.txt", "A page.");
    symlink(&outside, project.join("door")).unwrap();
    for name in ["link.txt", "AGENTS.md", "GEMINI.md", "docs/AGENTS.md", "docs/GEMINI.md"] {
        symlink(&secret, project.join(name)).unwrap();
    }
    let mut options = rig.options(Mode::Voice);
    options.directories.push(rig.sandbox.root().join("second"));
    rig.start(options.clone(), None).await;

    attempt(rig, read(text(&second)), Decision::Allow).await;
    assert!(model_saw(rig, "needle-second"));
    attempt(rig, search(text(&project)), Decision::Allow).await;
    assert!(model_saw(rig, "needle-inside"), "{:?}", rig.server.last_request().tool_results());
    let roundabout = project.join("../outside");
    for folder in [&outside, &roundabout, &project.join("door"), &project.join("link.txt")] {
        attempt(rig, search(text(folder)), Decision::Allow).await;
        assert!(!model_saw(rig, "needle-outside"), "{folder:?} was searched");
    }
    attempt(rig, read(text(&nested)), Decision::Allow).await;
    assert!(!model_saw(rig, "needle-outside"), "linked instructions were read");

    let private = rig.sandbox.write("project/private/token.txt", "needle-private");
    symlink(&private, project.join("alias.txt")).unwrap();
    options.private_paths = vec![project.join("private")];
    rig.start(options, None).await;
    attempt(rig, search(text(&project)), Decision::Allow).await;
    assert!(rig.server.last_request().contains("needle-inside"));
    attempt(rig, read(text(&project.join("alias.txt"))), Decision::Allow).await;
    assert!(!model_saw(rig, "needle-private"));
    rig.finish().await;
}

/// A command that would run in another folder is shown with it, and leave for the same words in
/// the project's own folder does not cover it. `shell_in` takes a command and a folder.
async fn shows_the_folder_of_a_command(rig: &mut Rig, shell_in: fn(&str, &str) -> Reply) {
    let (project, inner) = (rig.sandbox.project(), rig.sandbox.project().join("my docs"));
    fs::create_dir(&inner).unwrap();
    rig.start(rig.options(Mode::Text), None).await;
    let moves = format!("cd '{}' && ", inner.display());
    for (folder, decision) in [(&project, Decision::AllowForSession), (&inner, Decision::Deny)] {
        let outcome = attempt(rig, shell_in("touch made", text(folder)), decision).await;
        let shown = outcome.approvals.first().map(|request| &request.action);
        let Some(Action::Command { command }) = shown else { panic!("{outcome:?}") };
        assert!(command.contains("touch made"), "{command}");
        assert_eq!(command.starts_with(&moves), *folder == inner, "{command}");
    }
    assert!(project.join("made").exists() && !inner.join("made").exists());
    rig.finish().await;
}
