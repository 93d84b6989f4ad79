//! An extension's work that is not on its branch: ignored files, and commits made elsewhere.

use std::{
    fs,
    path::{Path, PathBuf},
};

use papercup_agent::{
    Desk,
    ExtensionState::{Cancelled, Done, Failed, Interrupted},
};

use crate::{
    office::{crash_after, run},
    workshop::{Workshop, asked, bulletin, eventually, has, settled, spawn, write_script},
};

fn ignoring(patterns: &str) -> Workshop {
    let shop = Workshop::new();
    fs::write(shop.repository.join(".gitignore"), patterns.replace(' ', "\n")).unwrap();
    shop.git("add .");
    shop.git("commit -qm ignore");
    shop
}

/// Runs the extension `name` to its end, and returns its result.
async fn result_of(desk: &Desk, name: &str, task: &str) -> String {
    spawn(desk, name, task).await;
    settled(desk, name, Done).await;
    bulletin(desk).await.text
}

/// A task that writes each file's path into it.
fn writing(files: &[&str]) -> String {
    let files = files.join(" ");
    format!("sh for f in {files}; do mkdir -p $(dirname $f); printf %s $f >$f; done")
}

/// The project's place in the folder that `message` gives.
#[track_caller]
fn place_in(message: &str) -> PathBuf {
    let start = message.find(" in /").unwrap_or_else(|| panic!("no folder in {message:?}"));
    let folder = message[start + 4..].split([':', ' ', '\n']).next().unwrap();
    Path::new(folder.trim_end_matches('.')).join("parser")
}

/// All that is not a folder, sorted. Links are not followed.
fn files_in(root: &Path) -> Vec<String> {
    let (mut files, mut folders) = (Vec::new(), vec![root.to_owned()]);
    while let Some(folder) = folders.pop() {
        for entry in fs::read_dir(folder).unwrap().map(Result::unwrap) {
            match entry.file_type().unwrap().is_dir() {
                true => folders.push(entry.path()),
                false => files.push(entry.path().strip_prefix(root).unwrap().display().to_string()),
            }
        }
    }
    files.sort();
    files
}

#[tokio::test]
async fn an_ignored_file_is_named_and_outlives_merge_and_discard() {
    let shop = ignoring("reports/");
    fs::create_dir(shop.project.join("reports")).unwrap();
    fs::write(shop.project.join("reports/audit.md"), "mine").unwrap();
    let desk = shop.pickup("work").await;
    let mut places = Vec::new();
    // The second `audit` gets another name, and so another place.
    for (name, action) in [("audit", "merge"), ("audit-2", "discard")] {
        spawn(&desk, "audit", &format!("sh mkdir reports; printf {name} >reports/audit.md")).await;
        let worktree = settled(&desk, name, Done).await.folder;
        let result = bulletin(&desk).await.text;
        assert!(!result.contains("Changes: none"), "{result}");
        let (show, diff) = (format!("/extensions show {name}"), format!("/extensions diff {name}"));
        for text in [result, run(&desk, &show).await, run(&desk, &diff).await] {
            has(&text, "`parser/reports/audit.md`");
            assert!(place_in(&text).join("reports/audit.md").exists(), "{text}");
        }

        let said = run(&desk, &format!("/extensions {action} {name}")).await;
        has(&said, "`parser/reports/audit.md`");
        assert!(!said.contains("all of its work") && !said.contains("brings it back"), "{said}");
        assert_eq!(place_in(&run(&desk, &show).await), place_in(&said));
        assert!(!worktree.exists());
        places.push((place_in(&said), name));
    }
    run(&desk, "/hangup").await;
    desk.switchboard().store().delete_session(&"work".parse().unwrap()).await.unwrap();
    for (place, name) in places {
        assert_eq!(files_in(place.parent().unwrap()), ["parser/reports/audit.md"]);
        assert_eq!(fs::read_to_string(place.join("reports/audit.md")).unwrap(), name);
    }
    assert_eq!(fs::read_to_string(shop.project.join("reports/audit.md")).unwrap(), "mine");
    assert_eq!(shop.git("worktree list").lines().count(), 1);
    assert_eq!(shop.git("branch"), "* main");
}

#[tokio::test]
async fn files_are_kept_whatever_ignores_them_and_whatever_they_are_called() {
    let mut shop = ignoring(".env out/");
    let home = shop.office.root.path().join("home");
    fs::create_dir_all(home.join(".config/git")).unwrap();
    fs::write(home.join(".config/git/ignore"), "*.global").unwrap();
    fs::write(shop.repository.join(".git/info/exclude"), "*.local").unwrap();
    shop.office.config.extensions.environment.insert("HOME".into(), home.clone().into());
    let desk = shop.pickup("work").await;
    let plain = [".env", "a.global", "a.local", "a.own", "new/.git/x", "new/out/deep/er/n.md"];
    let task = [
        &writing(&plain),
        "write .gitignore *.own\nwrite new/tracked.txt two",
        r#"sh printf 1 >'-a `b` 한.local'; printf 2 >"$(printf 'c\n\033.local')""#,
        &format!("sh ln -s {} link.local; ln -s nowhere broken.local", home.display()),
    ];
    let result = result_of(&desk, "x", &task.join("\n")).await;
    has(&result, "`parser/.env`");
    has(&result, r"`parser/c\n\u{1b}.local`");

    let place = place_in(&run(&desk, "/extensions merge x").await);
    let odd = ["-a `b` 한.local", "c\n\u{1b}.local", "link.local", "broken.local"];
    let mut expected = [&plain[..], &odd].concat();
    expected.sort();
    assert_eq!(files_in(&place), expected);
    assert_eq!(fs::read_link(place.join("link.local")).unwrap(), home);
    assert_eq!(files_in(&home), [".config/git/ignore"]);
    assert!(shop.project.join("new/tracked.txt").exists() && !shop.project.join(".env").exists());
}

#[cfg(target_os = "linux")]
#[tokio::test]
async fn a_name_that_is_not_utf_8_is_told_from_a_committed_one() {
    let shop = ignoring("*.log");
    let desk = shop.pickup("work").await;
    let task = r#"sh for end in log txt; do printf $end >"$(printf '\377')".$end; done"#;
    result_of(&desk, "x", task).await;
    assert_eq!(files_in(&place_in(&run(&desk, "/extensions merge x").await)), ["\u{fffd}.log"]);
}

#[tokio::test]
async fn only_what_can_be_rebuilt_goes() {
    let shop = ignoring("node_modules/ target/ build/ dist/ env/ cache/ __pycache__/ *.pyc");
    let desk = shop.pickup("work").await;
    let rebuilt = writing(&[
        "node_modules/left-pad/README.md",
        "src/__pycache__/a.pyc",
        "env/pyvenv.cfg",
        "env/lib/six.py",
        "rust/Cargo.toml",
        "rust/target/.rustc_info.json",
        "rust/target/debug/app",
        "rust/target/wasm32-wasip1/fast/.fingerprint/x",
        "cache/entry",
    ]);
    let tag = "Signature: 8a477f597d28d172789f06886806bc55";
    let rebuilt =
        format!("{rebuilt}\nwrite cache/CACHEDIR.TAG {tag}\nwrite rust/target/CACHEDIR.TAG {tag}");
    let result = result_of(&desk, "x", &rebuilt).await;
    assert!(!result.contains("ignore"), "{result}");
    assert_eq!(run(&desk, "/extensions merge x").await, "Merged `x` into main.");
    assert_eq!(files_in(&shop.office.root.path().join("state-worktrees")), [""; 0]);

    let written = [
        "build/report.md",
        "dist/a.js",
        "node_modules/notes.md",
        "rust/target/audit/a.txt",
        "target/debug/a.txt",
    ];
    result_of(&desk, "y", &format!("{rebuilt}\nwrite package.json {{}}\n{}", writing(&written)))
        .await;
    assert_eq!(files_in(&place_in(&run(&desk, "/extensions discard y").await)), written);
}

#[tokio::test]
async fn work_in_the_folder_of_a_python_environment_is_kept() {
    let shop = ignoring("study/");
    let desk = shop.pickup("work").await;
    // As after `python -m venv .` in that folder.
    let environment = writing(&[
        "study/pyvenv.cfg",
        "study/.gitignore",
        "study/bin/activate",
        "study/lib/six.py",
        "study/__pycache__/run.pyc",
        "study/plots/__pycache__/draw.pyc",
    ]);
    let written = ["study/plots/a.png", "study/results.json", "study/run.py"];
    result_of(&desk, "x", &format!("{environment}\n{}", writing(&written))).await;
    assert_eq!(files_in(&place_in(&run(&desk, "/extensions discard x").await)), written);
}

#[tokio::test]
async fn thousands_of_files_make_a_short_message_that_still_names_the_odd_one() {
    let shop = ignoring("out/ *.log");
    let desk = shop.pickup("work").await;
    let many = "sh mkdir -p out/data; for i in $(seq 1000); do : >out/data/$i; done";
    let result = result_of(&desk, "x", &format!("{many}\nwrite out/summary.md all")).await;
    let said = run(&desk, "/extensions discard x").await;
    for text in [&result, &said] {
        has(text, "`parser/out/data/` (1000 files), `parser/out/summary.md`");
    }
    assert_eq!(files_in(&place_in(&said)).len(), 1001);

    let result = result_of(&desk, "y", "sh for i in $(seq 1000); do : >../$i.log; done").await;
    let said = run(&desk, "/extensions merge y").await;
    for text in [&result, &said] {
        assert!(text.len() < 600 && text.contains("990 more"), "{text}");
    }
    assert_eq!(files_in(place_in(&said).parent().unwrap()).len(), 1000);
}

#[test]
fn a_failed_cancelled_or_interrupted_extension_names_and_keeps_them_too() {
    let shop = ignoring("*.log");
    let check = async |desk: &Desk, name: &str, state| {
        settled(desk, name, state).await;
        has(&bulletin(desk).await.text, "`parser/a.log`");
        let said = run(desk, &format!("/extensions discard {name}")).await;
        assert_eq!(files_in(&place_in(&said)), ["a.log"]);
    };
    crash_after(async {
        let desk = shop.pickup("work").await;
        spawn(&desk, "x", "write a.log one\nfail").await;
        check(&desk, "x", Failed).await;
        spawn(&desk, "y", "write a.log one\nrun make\nwait").await;
        asked(&desk).await;
        run(&desk, "/extensions cancel y").await;
        check(&desk, "y", Cancelled).await;
        spawn(&desk, "z", "write a.log one\nrun make").await;
        asked(&desk).await;
        desk
    });
    crash_after(async { check(&shop.pickup("work").await, "z", Interrupted).await });
}

#[test]
fn a_crash_while_the_worktree_is_removed_loses_nothing_and_the_place_is_told_later() {
    // Before its files are removed, and after.
    for command in ["ls-tree", "worktree remove"] {
        let mut shop = ignoring("*.log");
        let (tools, path) = (shop.office.root.path().join("bin"), std::env::var("PATH").unwrap());
        let (armed, held) = (tools.join("armed"), tools.join("held"));
        fs::create_dir(&tools).unwrap();
        let hold = format!(
            "PATH='{path}'\ncase \"$*\" in *'{command}'*) if [ -e {0} ]; then touch {1}; \
             while [ -e {0} ]; do sleep 0.1; done; exit 1; fi;; esac; exec git \"$@\"",
            armed.display(),
            held.display()
        );
        write_script(&tools.join("git"), &hold);
        shop.office.config.extensions.environment.insert("PATH".into(), tools.into());
        crash_after(async {
            let desk = shop.pickup("work").await;
            result_of(&desk, "x", "write a.log one\nwrite b.txt two").await;
            // The state in which a merge or discard leaves it, just before the removal.
            let database = desk.switchboard().store().folder().join("papercup.db");
            shop.git("merge papercup-x");
            fs::write(&armed, "").unwrap();
            let update = "UPDATE extensions SET state = 'merged', stage = 'leaving'";
            rusqlite::Connection::open(database).unwrap().execute(update, []).unwrap();
            eventually("the removal", async || held.exists().then_some(())).await;
            desk
        });
        fs::remove_file(armed).unwrap();
        crash_after(async {
            let desk = shop.pickup("work").await;
            assert_eq!(files_in(&place_in(&run(&desk, "/extensions show x").await)), ["a.log"]);
            assert_eq!(files_in(&place_in(&bulletin(&desk).await.text)), ["a.log"]);
            assert_eq!(shop.git("worktree list").lines().count(), 1);
        });
    }
}

#[tokio::test]
async fn a_folder_of_the_users_is_never_replaced() {
    let shop = ignoring("*.log");
    let desk = shop.pickup("work").await;
    result_of(&desk, "x", "write a.log one").await;
    let taken = shop.office.root.path().join("state-worktrees/x.kept/parser");
    fs::create_dir_all(&taken).unwrap();
    fs::write(taken.join("a.log"), "mine").unwrap();
    let place = place_in(&run(&desk, "/extensions discard x").await);
    assert_eq!(fs::read_to_string(place.join("a.log")).unwrap(), "one");
    assert_eq!(fs::read_to_string(taken.join("a.log")).unwrap(), "mine");
}

#[tokio::test]
async fn an_edit_that_git_was_told_to_overlook_is_committed() {
    let shop = Workshop::new();
    let desk = shop.pickup("work").await;
    for flag in ["assume-unchanged", "skip-worktree"] {
        let task = format!("git update-index --{flag} a.txt\nwrite a.txt {flag}");
        has(&result_of(&desk, flag, &task).await, "1 file changed");
        run(&desk, &format!("/extensions merge {flag}")).await;
        assert_eq!(fs::read_to_string(shop.project.join("a.txt")).unwrap(), flag);
    }
}

#[tokio::test]
async fn commits_and_stashes_off_its_branch_are_named_and_outlive_garbage_collection() {
    let shop = Workshop::new();
    let desk = shop.pickup("work").await;
    let commit = "write a.txt aside\ngit commit -qam aside";
    for (name, task) in [
        ("detached", format!("git checkout -q --detach\n{commit}\ngit checkout -q -")),
        ("branched", format!("git checkout -qb other\n{commit}\ngit checkout -q -")),
        ("stashed", "write a.txt aside\ngit stash -q".into()),
    ] {
        let result = result_of(&desk, name, &task).await;
        assert!(!result.contains("Changes: none"), "{result}");
        let said = run(&desk, &format!("/extensions merge {name}")).await;
        let hash = said.split_once("not on its branch: `").expect(&said).1.split('`').next();
        has(&result, hash.unwrap());
        shop.git("reflog expire --expire=now --all");
        shop.git("gc -q --prune=now");
        assert_eq!(shop.git(&format!("show {}:parser/a.txt", hash.unwrap())), "aside");
    }

    // Work that it ends on is merged with its history. An amended commit is not worth a word.
    let task = format!("git checkout -q --detach\n{commit}\ngit commit -q --amend -m better");
    result_of(&desk, "ahead", &task).await;
    assert_eq!(run(&desk, "/extensions merge ahead").await, "Merged `ahead` into main.");
    assert_eq!(shop.git("log -1 --format=%s"), "better");
}

#[tokio::test]
async fn what_is_on_the_branch_is_merged_after_the_user_has_removed_the_worktree() {
    let shop = Workshop::new();
    let desk = shop.pickup("work").await;
    result_of(&desk, "x", "write b.txt two").await;
    let folder = settled(&desk, "x", Done).await.folder;
    shop.git(&format!("worktree remove {}", folder.display()));
    assert_eq!(run(&desk, "/extensions merge x").await, "Merged `x` into main.");
    assert!(shop.project.join("b.txt").exists());
}
