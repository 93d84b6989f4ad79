//! A full disk and a read-only one: a small tmpfs as the home folder, in a mount namespace.

use std::{fs, os::unix::fs::MetadataExt, path::PathBuf};

use papercup_testkit::model::Reply;
use serde_json::json;

use crate::{
    app::{App, Process},
    extensions::wait_until,
    on_discord::{stand_in, start_bot},
};

/// Every papercup that the app starts from now on has this disk as its home folder.
struct Disk {
    holder: Process,
    /// The home folder as it is seen from outside the namespace.
    home: PathBuf,
}

impl Disk {
    fn mount(app: &mut App) -> Self {
        for program in ["mount", "nsenter", "unshare"] {
            app.sandbox.link(which::which(program).expect("install util-linux"));
        }
        let (unshare, nsenter) = match fs::metadata(app.sandbox.root()).unwrap().uid() {
            0 => ("", ""),
            _ => ("--map-root-user", "--user --preserve-credentials"),
        };
        let (papercup, bin) = (app.binary.clone(), app.sandbox.root().join("bin"));
        // Its input is a shell's, for changing the mount later.
        app.sandbox.script("hold", &format!("#!/bin/sh\nexec unshare --mount {unshare} sh -e\n"));
        app.binary = bin.join("hold");
        let mut holder = app.spawn(&[]);
        holder.type_line(r#"mount -t tmpfs -o size=8m tmpfs "$HOME"; echo mounted"#);
        holder.expect("mounted");

        let pid = holder.child.id();
        let enter = format!(r#"nsenter --target {pid} --mount {nsenter} --wd"#);
        let script = format!("#!/bin/sh\nexec {enter} '{}' \"$@\"\n", papercup.display());
        app.sandbox.script("on-disk", &script);
        app.binary = bin.join("on-disk");
        Self { holder, home: format!("/proc/{pid}/root{}", app.sandbox.home().display()).into() }
    }

    fn fill(&self) {
        assert!(fs::write(self.home.join("ballast"), vec![1; 9 << 20]).is_err());
    }

    fn free(&self) {
        fs::remove_file(self.home.join("ballast")).unwrap();
    }

    fn remount(&mut self, mode: &str) {
        self.holder.type_line(&format!(r#"mount -o remount,bind,{mode} "$HOME"; echo remounted"#));
        self.holder.expect("remounted");
    }
}

const ASK: &[&str] = &["ask", "--session", "work", "Hello."];

#[test]
fn a_start_on_a_full_or_read_only_disk_names_the_fix_and_loses_nothing() {
    let mut app = App::with_api();
    let mut disk = Disk::mount(&mut app);
    // Before there is a database, and with one.
    for _ in 0..2 {
        disk.fill();
        app.run(ASK).fails_with(&["papercup.db", "free some space"]);
        disk.free();
        disk.remount("ro");
        app.run(ASK).fails_with(&["Read-only file system", "PAPERCUP_HOME"]);
        disk.remount("rw");
        app.run(ASK).ok();
    }
    assert_eq!(app.model.last_request().user_texts(), ["Hello.", "Hello."]);

    disk.remount("ro");
    app.sandbox.set("PAPERCUP_HOME", app.sandbox.outside());
    app.run(ASK).ok();
}

#[test]
fn a_bot_whose_disk_fills_says_so_and_goes_on_once_there_is_room() {
    let mut app = App::with_api_and_stub();
    let (discord, disk) = (stand_in(&mut app), Disk::mount(&mut app));
    let gate = app.sandbox.outside().join("gate");
    app.sandbox
        .set("EXTENSION_CHECK", format!("until [ -e {} ]; do sleep 0.1; done", gate.display()));
    let spawn = Reply::tool("spawn_extension", json!({"task": "Work.", "name": "errand"}));
    app.model.when("Delegate.", spawn).when("And now?", Reply::text("All is well."));
    let (_bot, owner) = (start_bot(&mut app, &discord), discord.owner());
    let says = |text| app.runtime.block_on(discord.bot_says(text));
    owner.say(owner.dm(), "Delegate.");
    says("Done.");
    wait_until("the check runs", || !app.running("until [").is_empty());

    disk.fill();
    fs::write(gate, "").unwrap();
    owner.say(owner.dm(), "Is there room?");
    // The refusal, which a warning with the same cause may precede.
    app.runtime.block_on(
        discord.message(|it| it.contains("free some space") && !it.contains("could not record")),
    );
    wait_until("the worker has given up", || app.running("papercup worker").is_empty());
    disk.free();

    says("The extension errand was interrupted.");
    owner.say(owner.dm(), "And now?");
    says("All is well.");
    assert!(!app.model.last_request().contains("Is there room?"), "it was refused");
    let merge =
        owner.command(owner.dm(), "extensions", json!({"action": "merge", "name": "errand"}));
    assert!(app.runtime.block_on(merge.response()).contains("Merged"));
    assert!(app.sandbox.project().join("work.txt").exists());
}
