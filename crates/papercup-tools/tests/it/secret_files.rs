//! Files that hold secrets stay out of searches, and take an approval to read.

use std::future::{pending, ready};

use papercup_backend::{Action, Decision, PermissionMode, ToolCall, ToolCallId};
use papercup_tools::ToolRunner;
use serde_json::json;

use crate::files::Disk;

fn disk() -> Disk {
    let disk = Disk::new();
    for file in ["project/.env", "project/ops/Prod.TFVARS", "second/.netrc", "project/.npmrc"] {
        disk.write(file, "PIN=4711\n");
    }
    disk.write("project/deploy", "-----BEGIN RSA PRIVATE KEY-----\nPIN=4711\n");
    disk.write("project/.env.example", "PIN=\n");
    disk
}

/// What the model is told, and what the user was asked.
async fn read(runner: &ToolRunner, path: &str, answer: Decision) -> (String, Option<Action>) {
    let input = json!({"file_path": path});
    let call = ToolCall { id: ToolCallId("1".into()), name: "Read".into(), input };
    let mut asked = None;
    let ask = |action| {
        asked = Some(action);
        ready(answer)
    };
    (runner.run_with(&call, ask, pending()).await.output, asked)
}

#[tokio::test]
async fn searches_leave_them_out_and_say_so() {
    let disk = disk();
    let remark = "[left out as holding secrets: 5; Read asks the user before it shows one]\n";
    assert_eq!(disk.find("Grep", "PIN").await, format!(".env.example:1:PIN=\n{remark}"));
    // The answer does not depend on what they hold.
    assert_eq!(disk.find("Grep", "4711").await, disk.find("Grep", "4712").await);
    assert!(disk.find("Glob", ".env*").await.starts_with(".env.example\n[left out"));
    for aim in [json!({"path": ".env"}), json!({"glob": ".env"}), json!({"path": "ops"})] {
        let mut input = aim.clone();
        input["pattern"] = "PIN".into();
        let found = disk.call("Grep", input).await.unwrap();
        assert!(!found.contains("4711") && found.contains("secrets: 1"), "{aim}: {found}");
    }
}

#[tokio::test]
async fn reading_one_takes_an_approval_for_that_file() {
    let disk = disk();
    assert!(disk.read(".env").await.unwrap_err().contains("may hold secrets"));
    for mode in [PermissionMode::Plan, PermissionMode::Default, PermissionMode::AcceptEdits] {
        let runner = ToolRunner::new(disk.tools(), mode);
        let asked = Some(Action::ReadSecret { path: disk.path("project/.env") });
        let shown = "1\tPIN=4711\n".to_owned();
        let refusal = "This call was not approved, so the tool did not run.".to_owned();
        assert_eq!(read(&runner, ".env", Decision::Deny).await, (refusal.clone(), asked.clone()));
        assert_eq!(read(&runner, ".env", Decision::Allow).await, (shown.clone(), asked.clone()));
        assert_eq!(read(&runner, ".env", Decision::AllowForSession).await, (shown.clone(), asked));
        assert_eq!(read(&runner, "src/../.env", Decision::Deny).await, (shown, None));
        assert_eq!(read(&runner, "deploy", Decision::Deny).await.0, refusal);
        assert_eq!(read(&runner, ".env.example", Decision::Deny).await, ("1\tPIN=\n".into(), None));
    }
    let bypassed = ToolRunner::new(disk.tools(), PermissionMode::BypassPermissions);
    assert_eq!(read(&bypassed, ".env", Decision::Deny).await, ("1\tPIN=4711\n".into(), None));
}

#[tokio::test]
async fn no_approval_opens_one_that_is_outside_or_private() {
    let disk = disk();
    let runner = ToolRunner::new(disk.tools(), PermissionMode::Default);
    for path in ["../project-other/.env", "state/.env"] {
        disk.write(&format!("project/{path}"), "PIN=4711");
        let (output, asked) = read(&runner, path, Decision::Allow).await;
        assert!(asked.is_none() && output.contains("may not be read"), "{output}");
    }
}

#[cfg(unix)]
#[tokio::test]
async fn a_link_hides_neither_its_own_name_nor_its_targets() {
    let disk = disk();
    disk.write("project/values/dev", "PIN=4711\n");
    for (target, name) in [(".env", "notes.txt"), ("../values/dev", "src/.env")] {
        std::os::unix::fs::symlink(target, disk.path("project").join(name)).unwrap();
        let runner = ToolRunner::new(disk.tools(), PermissionMode::Default);
        let path = disk.path("project").join(name).canonicalize().unwrap();
        let (output, asked) = read(&runner, name, Decision::Deny).await;
        assert!(asked == Some(Action::ReadSecret { path }) && !output.contains("4711"));
        for aim in
            [json!({"pattern": "PIN", "path": name}), json!({"pattern": "PIN", "glob": name})]
        {
            assert!(!disk.call("Grep", aim).await.unwrap().contains("4711"), "{name}");
        }
    }
}

#[cfg(unix)]
#[tokio::test]
async fn the_file_behind_a_dotenv_link_is_guarded_under_its_own_name() {
    let disk = disk();
    disk.write("project/api/conf/dev.conf", "PIN=4711\n");
    disk.write("project/web/.env.example", "PIN=blank\n");
    for (target, name) in [("conf/dev.conf", "api/.env"), (".env.example", "web/.env")] {
        std::os::unix::fs::symlink(target, disk.path("project").join(name)).unwrap();
    }
    let found = disk.find("Grep", "PIN").await;
    assert!(!found.contains("4711") && found.contains("web/.env.example:1:PIN=blank"), "{found}");
    let found = disk.call("Grep", json!({"pattern": "PIN", "path": "api/conf"})).await.unwrap();
    assert!(!found.contains("4711"), "{found}");

    assert!(disk.read("api/conf/dev.conf").await.unwrap_err().contains("may hold secrets"));
    let runner = ToolRunner::new(disk.tools(), PermissionMode::Default);
    let asked = Some(Action::ReadSecret { path: disk.path("project/api/conf/dev.conf") });
    let read = read(&runner, "api/conf/dev.conf", Decision::Allow).await;
    assert_eq!(read, ("1\tPIN=4711\n".into(), asked));
}
