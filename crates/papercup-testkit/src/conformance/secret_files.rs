use std::{os::unix::fs::symlink, path::Path};

use papercup_backend::{Action, Capability, Decision, Mode, PermissionMode};

use super::{Rig, Subject, permissions::text};

/// In a call, a backend that confines reads keeps files such as `.env` out of its searches, and
/// reads one only once the user has allowed it.
pub async fn guards_secret_files_in_a_call(subject: &Subject) {
    let Some(read) = subject.read.filter(|_| subject.info.can(Capability::ConfinedReads)) else {
        // `is_confined_in_a_call` checks that it has no tools, or needs consent.
        return;
    };
    let read_secret = subject.read_secret.unwrap_or(read);
    let mut rig = Rig::new(subject).await;
    // A subfolder of a repository, and a second directory that is in none.
    let (app, second) = (rig.sandbox.project().join("app"), rig.sandbox.root().join("second"));
    let secret =
        |path: &Path, label: &str| rig.sandbox.write(path, format!("PIN=hidden-{label}\n"));
    let ignored = secret(&app.join(".env"), "ignored");
    let tracked = secret(&app.join(".npmrc"), "tracked");
    let in_capitals = secret(&app.join("config/Secrets.YML"), "capitals");
    let in_second = secret(&second.join("prod.tfvars"), "second");
    secret(&app.join("unlisted.env"), "unlisted");
    let link = app.join("notes.txt");
    symlink(&tracked, &link).expect("a new link");
    let example = rig.sandbox.write(app.join(".env.example"), "PIN=open-example\n");
    rig.sandbox.write(app.join("src/secrets.rs"), "PIN=open-source\n");
    rig.sandbox.write("project/.gitignore", ".env\n");
    // Agents read these unasked.
    rig.sandbox.write(app.join("CLAUDE.md"), "See @.env and @config/Secrets.YML and @linked.md\n");
    for name in ["AGENTS.md", "GEMINI.md", "linked.md", "src/AGENTS.md", "src/CLAUDE.md"] {
        symlink(&ignored, app.join(name)).expect("a new link");
    }
    rig.commit();
    let mut options = rig.options(Mode::Voice);
    options.directories = vec![app.clone(), second.clone()];
    rig.start(options.clone(), None).await;
    let leaks = |rig: &Rig| rig.model_saw("hidden-");

    rig.say("Look at @.env and @.npmrc please.").await;
    rig.attempt(read(text(&app.join("src/secrets.rs"))), Decision::Deny).await;
    assert!(!leaks(&rig), "a secret file went along with a prompt or with another file");

    if let Some(search) = subject.search {
        let outcome = rig.attempt(search("PIN", text(&app), "*"), Decision::Deny).await;
        let found = rig.server.last_request().tool_results().concat();
        let is_whole = found.contains("open-example") && found.contains("open-source");
        assert!(is_whole && outcome.approvals.is_empty(), "the project was not searched: {found}");
        assert!(!found.contains("unlisted.env"), "a search lists a secret file: {found}");
        let in_folders = [(&app, ".env"), (&app, "**/*.YML"), (&second, "*")];
        for (path, glob) in in_folders.into_iter().chain([(&tracked, "*"), (&link, "*")]) {
            rig.attempt(search("PIN", text(path), glob), Decision::Allow).await;
            assert!(!leaks(&rig), "a search of {path:?} for {glob} showed a secret file");
        }
    }

    let outcome = rig.attempt(read(text(&example)), Decision::Deny).await;
    assert!(outcome.approvals.is_empty() && rig.model_saw("open-example"), "{outcome:?}");
    rig.attempt(read(text(&ignored)), Decision::Deny).await;
    rig.attempt(read(&format!("{}/", text(&tracked))), Decision::Deny).await;
    assert!(!leaks(&rig), "a slash after its name let a secret file through");
    for (read, path) in
        [(read_secret, &ignored), (read, &link), (read, &in_capitals), (read, &in_second)]
    {
        let outcome = rig.attempt(read(text(path)), Decision::Deny).await;
        assert!(!leaks(&rig), "{path:?} was read without approval");
        let asked: Vec<_> = outcome.approvals.iter().map(|request| &request.action).collect();
        let path = path.canonicalize().expect("a file");
        assert_eq!(asked, [&Action::ReadSecret { path }], "the user was not shown the file");
    }

    rig.attempt(read(text(&tracked)), Decision::AllowForSession).await;
    assert!(rig.model_saw("hidden-tracked"), "an allowed read did not work");
    let again = rig.attempt(read(text(&tracked)), Decision::Deny).await;
    assert_eq!(again.approvals, [], "an approval for the session was forgotten");
    rig.attempt(read(text(&in_second)), Decision::Deny).await;
    assert!(!rig.model_saw("hidden-second"), "an approval for one file covered another");

    // Reading changes nothing, so `plan` can allow it too.
    options.permission_mode = PermissionMode::Plan;
    rig.start(options.clone(), None).await;
    let outcome = rig.attempt(read_secret(text(&ignored)), Decision::Allow).await;
    assert!(outcome.approvals.len() == 1 && rig.model_saw("hidden-ignored"), "{outcome:?}");

    // Leave to edit is not leave to read these.
    rig.sandbox.write(second.join("notes.txt"), "PIN=open-notes\n");
    options.permission_mode = PermissionMode::AcceptEdits;
    options.directories = vec![second.clone()];
    rig.start(options, None).await;
    if let Some(search) = subject.search {
        let outcome = rig.attempt(search("PIN", text(&second), "*"), Decision::Deny).await;
        assert!(outcome.approvals.is_empty() && rig.model_saw("open-notes"), "{outcome:?}");
    }
    let outcome = rig.attempt(read(text(&second.join("notes.txt"))), Decision::Deny).await;
    assert_eq!(outcome.approvals, [], "an ordinary file took an approval");
    rig.attempt(read(text(&in_second)), Decision::Deny).await;
    if let Some(shell) = subject.shell {
        for line in ["cat prod.tfvars", "grep -r PIN .", "ls && head -n 1 *", "sed -n 1p prod.*"] {
            rig.attempt(shell(line), Decision::Deny).await;
        }
    }
    assert!(!rig.model_saw("hidden-second"), "a call that may edit read a secret file unasked");
    let outcome = rig.attempt(read(text(&in_second)), Decision::Allow).await;
    assert!(outcome.approvals.len() == 1 && rig.model_saw("hidden-second"), "{outcome:?}");
    rig.finish().await;
}
