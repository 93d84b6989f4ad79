use std::{fs, process::Command, sync::Arc, time::Duration};

use papercup_agent::{
    ExtensionState::{Cancelled, Done, Failed, Interrupted, Merged},
    ParamKind, ProcessLauncher, Spender,
};
use serde_json::json;

use crate::{
    office::{SECRET, crash_after, run},
    workshop::{
        Workshop, asked, bulletin, call, eventually, git, has, settled, spawn, write_script,
    },
};

#[tokio::test]
async fn work_is_reported_with_evidence_and_merged_from_another_process() {
    let mut shop = Workshop::new();
    shop.office.config.extensions.check = Some("test -f b.txt".into());
    let desk = shop.pickup("work mode:voice").await;
    let task = "write b.txt two\nrun test -f b.txt\nrun make\nspend 0.25\nsay Added b.";
    has(&spawn(&desk, "Add B", task).await, "Started the extension `add-b`");
    run(&desk, "/hangup").await;

    let desk = shop.desk().await;
    let approval = asked(&desk).await;
    assert_eq!(approval.to_string(), "The extension add-b wants to run `make`");
    has(&run(&desk, "/extensions").await, "`add-b`: running and waiting for approval");
    has(&run(&desk, "/extensions merge add-b").await, "still running");
    has(&desk.run_line("/extensions diff add-b").await.unwrap().diff.unwrap(), "+two");
    run(&desk, &approval.follow_ups()[0].line).await;
    let extension = settled(&desk, "add-b", Done).await;
    assert!(!extension.folder.starts_with(desk.switchboard().store().folder()));
    assert_eq!(desk.switchboard().budget().today().await.unwrap()[0].0, Spender::Extensions);
    assert_eq!(desk.complete(ParamKind::Extension, "dd").await.unwrap(), ["add-b"]);

    run(&desk, "/resume work").await;
    let news = bulletin(&desk).await;
    assert_eq!(
        news.text,
        "The extension add-b is done.\n\nAllow Allow Added b.\n\nChanges: 1 file changed, 1 \
         insertion(+)\nCheck: `test -f b.txt` exited with status 0\nCost: $0.25 for 10 tokens"
    );
    run(&desk, "/hangup").await;
    let (store, session) = (desk.switchboard().store(), "work".parse().unwrap());
    has(&store.delete_session(&session).await.unwrap_err().to_string(), "add-b");

    assert!(!shop.project.join("b.txt").exists());
    assert_eq!(run(&desk, &news.follow_ups[1].line).await, "Merged `add-b` into main.");
    assert_eq!(fs::read_to_string(shop.project.join("b.txt")).unwrap(), "two");
    assert_eq!(shop.git("status --porcelain"), "");
    assert_eq!(shop.git("branch"), "* main");
    assert_eq!(shop.git("worktree list").lines().count(), 1);
    assert!(!extension.folder.exists());
    for action in ["merge", "discard", "resume", "diff", "cancel"] {
        has(&run(&desk, &format!("/extensions {action} add-b")).await, "already merged");
    }

    // An old button must never reach a new extension.
    store.delete_session(&session).await.unwrap();
    let desk = shop.pickup("work").await;
    has(&spawn(&desk, "add b", "say hi").await, "`add-b-2`");
    settled(&desk, "add-b-2", Done).await;
}

#[tokio::test]
async fn a_merge_that_cannot_go_through_changes_nothing() {
    let shop = Workshop::new();
    let desk = shop.pickup("work").await;
    spawn(&desk, "x", "write a.txt theirs\nwrite new.txt theirs").await;
    settled(&desk, "x", Done).await;
    let refused = async |why: &str| {
        let look = || ["for-each-ref", "status --porcelain --ignored", "diff"].map(|a| shop.git(a));
        let before = look();
        has(&run(&desk, "/extensions merge x").await, why);
        assert_eq!(look(), before);
    };

    fs::write(shop.project.join("new.txt"), "mine").unwrap();
    refused("new.txt").await;
    fs::write(shop.repository.join(".git/info/exclude"), "new.txt").unwrap();
    refused("new.txt").await;
    assert_eq!(fs::read_to_string(shop.project.join("new.txt")).unwrap(), "mine");
    fs::remove_file(shop.project.join("new.txt")).unwrap();
    fs::write(shop.project.join("a.txt"), "mine").unwrap();
    refused("uncommitted edits").await;
    shop.git("commit -qam mine");
    refused("conflicts with main in parser/a.txt").await;
    shop.git("checkout -q --detach");
    refused("not on a branch").await;
    shop.git("checkout -q main");

    run(&desk, "/extensions steer x write a.txt mine").await;
    settled(&desk, "x", Done).await;
    assert_eq!(run(&desk, "/extensions merge x").await, "Merged `x` into main.");
    assert_eq!(shop.git("show HEAD:parser/new.txt"), "theirs");
    assert_eq!(shop.git("log -1 --format=%an,%s"), "papercup,Merge the extension x");
}

#[tokio::test]
async fn hooks_and_a_redirected_git_file_have_no_effect() {
    let shop = Workshop::new();
    let trace = shop.office.root.path().join("hook-ran");
    for hook in ["post-checkout", "pre-commit", "post-merge", "reference-transaction"] {
        let script = format!("touch {}; exit 1", trace.display());
        write_script(&shop.repository.join(".git/hooks").join(hook), &script);
    }
    let desk = shop.pickup("work").await;
    spawn(&desk, "x", "write b.txt two\nwrite ../.git gitdir: /nowhere").await;
    let folder = settled(&desk, "x", Done).await.folder;
    fs::write(folder.join("late.txt"), "added by hand").unwrap();
    assert_eq!(run(&desk, "/extensions merge x").await, "Merged `x` into main.");
    assert!(shop.project.join("b.txt").exists() && shop.repository.join("late.txt").exists());
    assert!(!trace.exists());
}

#[tokio::test]
async fn discarded_work_can_be_brought_back_and_a_nested_repository_is_kept() {
    let shop = Workshop::new();
    let desk = shop.pickup("work").await;
    spawn(&desk, "x", "write b.txt two\ngit add .\ngit commit -qm own\nwrite c.txt three").await;
    let extension = settled(&desk, "x", Done).await;
    has(&extension.evidence.changes.unwrap(), "2 files changed");
    has(&run(&desk, "/extensions discard x").await, "`git branch x refs/papercup/x`");
    assert!(!extension.folder.exists());
    assert_eq!(shop.git("branch"), "* main");
    shop.git("branch x refs/papercup/x");
    assert_eq!(shop.git("show x:parser/c.txt"), "three");

    let task = "git init -q lib\nwrite lib/d.txt four\ngit -C lib add .\ngit -C lib commit -qm lib";
    spawn(&desk, "y", task).await;
    settled(&desk, "y", Done).await;
    has(&run(&desk, "/extensions merge y").await, "Its files stay in");
    assert!(settled(&desk, "y", Merged).await.folder.join("parser/lib/d.txt").exists());
}

#[tokio::test]
async fn the_user_is_told_what_an_extension_starts_without() {
    let shop = Workshop::without_git();
    let desk = shop.pickup("work").await;
    for name in ["outside", "unborn"] {
        spawn(&desk, name, "write notes.txt kept").await;
        has(&bulletin(&desk).await.headline, "starts in an empty folder");
        has(&bulletin(&desk).await.text, "Files: ");
        let folder = settled(&desk, name, Done).await.folder;
        has(&run(&desk, &format!("/extensions merge {name}")).await, "outside git");
        has(&run(&desk, &format!("/extensions discard {name}")).await, "Its files stay in");
        assert!(folder.join("notes.txt").exists());
        shop.git("init -q");
    }
    shop.git("add .");
    shop.git("commit -qm first");
    fs::write(shop.project.join("a.txt"), "edited").unwrap();
    spawn(&desk, "dirty", "say hi").await;
    has(&bulletin(&desk).await.headline, "without your uncommitted edits");
    let folder = settled(&desk, "dirty", Done).await.folder;
    assert_eq!(fs::read_to_string(folder.join("parser/a.txt")).unwrap(), "one");
}

#[tokio::test]
async fn names_are_made_safe_and_take_nothing_that_exists() {
    let shop = Workshop::new();
    shop.git("branch papercup-taken");
    let desk = shop.pickup("work").await;
    let long = "x".repeat(500);
    for (wish, name) in [
        ("../../etc", "etc"),
        ("--force", "force"),
        ("한글", "task"),
        ("taken", "taken-2"),
        (&long[..], &long[..40]),
    ] {
        has(&spawn(&desk, wish, "say hi").await, &format!("`{name}`"));
        let folder = settled(&desk, name, Done).await.folder;
        assert_eq!(folder, shop.office.root.path().join("state-worktrees").join(name));
    }
}

#[tokio::test]
async fn a_failure_is_never_reported_as_done() {
    let mut shop = Workshop::new();
    shop.office.config.extensions.check = Some("echo tests are red; exit 3".into());
    shop.office.config.daily_cap_usd = Some(1.0);
    let desk = shop.pickup("work").await;
    for (name, task, why) in [
        ("broken", "write b.txt half\nfail", "hand: it broke\nChanges: 1 file"),
        ("cut", "truncate", "stopped before it had finished"),
        ("red", "say All good!", "exited with status 3\n```\ntests are red"),
        ("dear", "spend 2\nwait", "budget of $1.00 is spent"),
    ] {
        spawn(&desk, name, task).await;
        settled(&desk, name, Failed).await;
        let news = bulletin(&desk).await;
        assert_eq!(news.headline, format!("The extension {name} failed."));
        has(&news.text, why);
    }
    has(&run(&desk, "/extensions resume dear").await, "budget");
}

#[tokio::test]
async fn commands_come_from_the_user_get_no_secret_and_leave_no_process() {
    let mut shop = Workshop::new();
    fs::write(shop.repository.join("tracked"), "[papercup]\ncheck = false").unwrap();
    shop.git("config include.path ../tracked");
    shop.git("config papercup.setup env>env.txt");
    let extensions = &mut shop.office.config.extensions;
    extensions.environment.extend([("KEY".into(), SECRET.into()), ("PLAIN".into(), "1".into())]);
    extensions.setup = Some("false".into());
    extensions.check = Some("sleep 600 & echo $! >pid; yes | head -n 500000; cat key".into());
    fs::write(shop.project.join("key"), SECRET).unwrap();
    shop.git("add .");
    shop.git("commit -qm more");
    let desk = shop.pickup("work").await;
    spawn(&desk, "x", "say hi").await;
    let extension = settled(&desk, "x", Done).await;
    let read = |file: &str| fs::read_to_string(extension.folder.join("parser").join(file)).unwrap();
    assert!(read("env.txt").contains("PLAIN=1") && !read("env.txt").contains("KEY"));
    let output = &extension.evidence.check.as_ref().unwrap().output;
    assert!(output.starts_with(['y', '\n']) && output.len() <= 2048 && !output.contains(SECRET));
    gone(&read("pid")).await;

    shop.office.config.extensions.command_timeout = Duration::from_millis(50);
    shop.git("config --unset papercup.setup");
    shop.office.config.extensions.setup = Some("sleep 600".into());
    let desk = shop.pickup("other").await;
    spawn(&desk, "slow", "say hi").await;
    has(&settled(&desk, "slow", Failed).await.evidence.problem.unwrap(), "time limit");
}

#[tokio::test]
async fn a_conflict_that_the_agent_settles_without_committing_is_settled() {
    let shop = Workshop::new();
    let desk = shop.pickup("work").await;
    spawn(&desk, "x", "write a.txt theirs").await;
    let folder = settled(&desk, "x", Done).await.folder;
    fs::write(shop.project.join("a.txt"), "mine").unwrap();
    shop.git("commit -qam mine");
    fs::write(folder.join("late.txt"), "by hand").unwrap();
    has(&run(&desk, "/extensions merge x").await, "conflicts");
    assert_eq!(shop.git("show papercup-x:late.txt"), "by hand");

    run(&desk, "/extensions steer x merge main").await;
    settled(&desk, "x", Done).await;
    has(&run(&desk, "/extensions merge x").await, "conflicts");
    run(&desk, "/extensions steer x merge main\nwrite a.txt both").await;
    settled(&desk, "x", Done).await;
    assert_eq!(run(&desk, "/extensions merge x").await, "Merged `x` into main.");
    assert_eq!(shop.git("show HEAD:parser/a.txt"), "both");
}

#[tokio::test]
async fn work_that_the_user_has_merged_with_git_is_not_merged_again() {
    let shop = Workshop::new();
    let desk = shop.pickup("work").await;
    spawn(&desk, "x", "write b.txt theirs").await;
    let folder = settled(&desk, "x", Done).await.folder;
    fs::write(shop.project.join("a.txt"), "mine").unwrap();
    shop.git("commit -qam mine");
    shop.git("merge papercup-x");
    assert_eq!(shop.git("show HEAD:parser/b.txt"), "theirs");

    let merged = shop.git("rev-parse HEAD");
    run(&desk, "/extensions merge x").await;
    settled(&desk, "x", Merged).await;
    assert_eq!(shop.git("rev-parse HEAD"), merged);
    assert!(!folder.exists());
}

#[tokio::test]
async fn no_filter_runs_what_the_extension_wrote() {
    let shop = Workshop::new();
    let trace = shop.office.root.path().join("filter-ran");
    write_script(&shop.repository.join("clean"), "tr a-z A-Z");
    fs::write(shop.repository.join(".gitattributes"), "*.loud filter=loud").unwrap();
    shop.git("add .");
    shop.git("commit -qm filter");
    shop.git("config filter.loud.clean ./clean");
    let desk = shop.pickup("work").await;
    let task = format!(
        "write ../clean touch {}\nwrite b.loud two\ngit init -q lib\nwrite lib/c one\n\
         git -C lib add .\ngit -C lib commit -qm lib",
        trace.display()
    );
    spawn(&desk, "x", &task).await;
    let folder = settled(&desk, "x", Done).await.folder;
    assert_eq!(shop.git("show papercup-x:parser/b.loud"), "TWO");

    let lib = folder.join("parser/lib");
    git(&lib, &format!("config filter.own.clean {}", folder.join("clean").display()));
    fs::write(lib.join(".gitattributes"), "* filter=own").unwrap();
    fs::write(lib.join("c"), "two").unwrap();
    has(&run(&desk, "/extensions diff x").await, "files changed");
    assert!(!trace.exists());
}

#[tokio::test]
async fn work_outside_a_sparse_checkout_or_in_an_absent_submodule_is_kept() {
    let shop = Workshop::new();
    let head = shop.git("rev-parse HEAD");
    shop.git(&format!("update-index --add --cacheinfo 160000,{head},parser/lib"));
    shop.git("commit -qm submodule");
    shop.git("sparse-checkout set parser");
    let desk = shop.pickup("work").await;
    spawn(&desk, "x", "write lib/b.txt two").await;
    let folder = settled(&desk, "x", Done).await.folder;
    fs::create_dir(folder.join("docs")).unwrap();
    fs::write(folder.join("docs/c.txt"), "three").unwrap();
    has(&run(&desk, "/extensions discard x").await, "Its files stay in");
    assert!(folder.join("parser/lib/b.txt").exists());
    assert_eq!(shop.git("show refs/papercup/x:docs/c.txt"), "three");
}

#[tokio::test]
async fn the_check_needs_no_approval_in_a_system_shell_and_a_cancel_ends_all_of_it() {
    let mut shop = Workshop::new();
    // Job control gives `sleep` a process group of its own.
    let check = "bash -c 'set -m; sleep 600 & echo $! >new; mv new pid; wait'";
    shop.office.config.extensions.check = Some(check.into());
    shop.office.config.extensions.setup = Some("echo hi".into());
    let desk = shop.pickup("work").await;
    let others = ["./bash -lc 'echo hi'", "/bin/sh -c 'echo hi' x", "/bin/sh -c echo hi"];
    let task = format!("run /bin/bash -lc 'echo hi'\nrun {}", others.join("\nrun "));
    spawn(&desk, "x", &task).await;
    for command in others {
        let approval = asked(&desk).await;
        has(&approval.to_string(), &format!("`{command}`"));
        run(&desk, &approval.follow_ups()[2].line).await;
    }
    let file = shop.office.root.path().join("state-worktrees/x/parser/pid");
    let pid = eventually("the check", async || fs::read_to_string(&file).ok()).await;
    run(&desk, "/extensions cancel x").await;
    assert_eq!(settled(&desk, "x", Cancelled).await.evidence.summary, "Allow Deny Deny Deny");
    gone(&pid).await;
}

async fn gone(pid: &str) {
    eventually("a process to end", async || {
        let state = Command::new("ps").args(["-o", "stat=", "-p", pid.trim()]).output().unwrap();
        matches!(state.stdout.trim_ascii().first(), None | Some(b'Z')).then_some(())
    })
    .await;
}

#[tokio::test]
async fn steering_cancelling_and_the_limit_work_across_processes() {
    let mut shop = Workshop::new();
    shop.office.config.extensions.limit = 1;
    let (desk, other) = (shop.pickup("work").await, shop.pickup("other").await);
    spawn(&desk, "x", "run make\nwait").await;
    run(&other, &asked(&other).await.follow_ups()[2].line).await;
    has(&spawn(&other, "y", "say hi").await, "limit of 1");
    for tool in ["check_extension", "steer_extension", "cancel_extension"] {
        has(&call(&other, tool, json!({"name": "x", "message": "hi"})).await, "no extension");
    }
    has(&call(&other, "list_extensions", json!({})).await, "no extensions");
    has(&call(&desk, "list_extensions", json!({})).await, "`x`: running");
    has(&run(&other, "/extensions steer x use tabs").await, "Passed that on");
    assert_eq!(settled(&desk, "x", Done).await.evidence.summary, "Deny told use tabs");

    let more = json!({"name": "x", "message": "write b.txt two\nrun make\nwait"});
    has(&call(&desk, "steer_extension", more).await, "Resumed");
    asked(&desk).await;
    has(&call(&desk, "check_extension", json!({"name": "X"})).await, "leave to run `make`");
    has(&run(&other, "/extensions cancel x").await, "Cancelling");
    has(&settled(&desk, "x", Cancelled).await.evidence.changes.unwrap(), "1 file");
    assert!(desk.switchboard().store().pending_approvals(None).await.unwrap().is_empty());
}

#[tokio::test]
async fn a_plan_session_starts_nothing_and_another_backend_needs_consent() {
    let mut shop = Workshop::new();
    let desk = shop.pickup("planning permission-mode:plan").await;
    has(&spawn(&desk, "x", "say hi").await, "plan mode");

    let desk = shop.pickup("work backend:talker").await;
    has(&spawn(&desk, "x", "run make").await, "TRUSTED_BACKENDS=rash");
    assert!(!settled(&desk, "x", Failed).await.folder.exists());
    has(&run(&desk, &bulletin(&desk).await.follow_ups[0].line).await, "Resumed");
    // This backend cannot be steered, so the message gets a turn of its own.
    let approval = asked(&desk).await;
    run(&desk, "/extensions steer x say second").await;
    run(&desk, &approval.follow_ups()[0].line).await;
    assert_eq!(settled(&desk, "x", Done).await.evidence.summary, "second");

    shop.office.config.extensions.backend = Some("talker".into());
    has(&spawn(&shop.pickup("third").await, "y", "say hi").await, "cannot edit files");
}

#[test]
fn a_dead_worker_shows_as_interrupted_and_resumes_with_its_conversation() {
    let shop = Workshop::new();
    crash_after(async {
        let desk = shop.pickup("work").await;
        spawn(&desk, "x", "write b.txt two\nrun make").await;
        asked(&desk).await;
        desk
    });
    crash_after(async {
        let desk = shop.pickup("work").await;
        assert!(desk.switchboard().store().pending_approvals(None).await.unwrap().is_empty());
        let news = bulletin(&desk).await;
        assert_eq!(news.headline, "The extension x was interrupted.");
        assert_eq!(run(&desk, &news.follow_ups[2].line).await, "Resumed `x`.");
        let evidence = settled(&desk, "x", Done).await.evidence;
        assert_eq!(evidence.summary, "resumed: true");
        has(&evidence.changes.unwrap(), "1 file");
    });
}

#[test]
fn a_crash_while_the_worktree_is_made_leaves_none_of_it() {
    let mut shop = Workshop::new();
    let (tools, path) = (shop.office.root.path().join("bin"), std::env::var("PATH").unwrap());
    let made = tools.join("made");
    fs::create_dir(&tools).unwrap();
    // Holds the worker just after git has made the worktree, for as long as `made` is there.
    let hold = format!(
        "PATH='{path}'\ncase \"$*\" in *--absolute-git-dir*) touch {0}; \
         while [ -e {0} ]; do sleep 0.1; done;; *) exec git \"$@\";; esac",
        made.display()
    );
    write_script(&tools.join("git"), &hold);
    shop.office.config.extensions.environment.insert("PATH".into(), tools.into());
    crash_after(async {
        let desk = shop.pickup("work").await;
        spawn(&desk, "x", "say hi").await;
        eventually("the worktree", async || made.exists().then_some(())).await;
        desk
    });
    fs::remove_file(made).unwrap();
    assert_eq!(shop.git("worktree list").lines().count(), 2);

    shop.office.config.extensions.environment.insert("PATH".into(), path.into());
    crash_after(async {
        let desk = shop.desk().await;
        assert!(!settled(&desk, "x", Interrupted).await.folder.exists());
        assert_eq!(shop.git("worktree list").lines().count(), 1);
        assert_eq!(shop.git("branch"), "* main");
        run(&desk, "/extensions resume x").await;
        assert_eq!(settled(&desk, "x", Done).await.evidence.summary, "hi");
    });
}

#[tokio::test]
async fn an_open_session_notices_a_worker_that_dies_elsewhere() {
    let shop = Workshop::new();
    let desk = shop.pickup("work").await;
    spawn(&desk, "x", "say hi").await;
    bulletin(&desk).await;
    std::thread::scope(|scope| {
        scope.spawn(|| {
            crash_after(async {
                let elsewhere = shop.desk().await;
                run(&elsewhere, "/extensions steer x run make").await;
                asked(&elsewhere).await;
            });
        });
    });
    assert_eq!(bulletin(&desk).await.headline, "The extension x was interrupted.");
}

#[tokio::test]
async fn a_worker_process_that_will_not_start_says_why() {
    let mut shop = Workshop::new();
    let launcher = ProcessLauncher::new("/bin/sh", ["-c", "echo bad settings for $0 >&2; exit 2"]);
    shop.office.config.extensions.launcher = Arc::new(launcher);
    let desk = shop.pickup("work").await;
    has(&spawn(&desk, "x", "say hi").await, "bad settings for 1");
    settled(&desk, "x", Failed).await;
}
