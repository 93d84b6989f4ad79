//! Searches leave out what git ignores, and nothing else.

use std::process::Command;

use serde_json::json;

use crate::files::Disk;

fn git(disk: &Disk, folder: &str, args: &[&str]) {
    let mut git = Command::new("git");
    git.env_clear().env("PATH", "/usr/bin:/bin").current_dir(disk.path(folder)).args(args);
    let output = git.output().unwrap();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
}

fn write_all(disk: &Disk, files: &[&str]) {
    for file in files {
        disk.write(file, "found");
    }
}

#[tokio::test]
async fn tracked_files_are_found_whatever_is_ignored() {
    let disk = Disk::new();
    disk.write("project/.gitignore", "\u{feff}*.log\r\nbuild/\r\n");
    let tracked = ["project/a é.log", "project/build/deep/kept.txt"];
    write_all(&disk, &tracked);
    write_all(&disk, &["project/b.log", "project/build/made.txt", "project/build/deep/made.txt"]);
    git(&disk, "project", &["init"]);
    git(&disk, "project", &["add", "--force", "a é.log", "build/deep/kept.txt"]);
    assert_eq!(disk.find("Grep", "found").await, "a é.log:1:found\nbuild/deep/kept.txt:1:found\n");
    assert_eq!(disk.find("Glob", "*.{log,txt}").await, "a é.log\nbuild/deep/kept.txt\n");
}

#[tokio::test]
async fn rules_above_the_project_apply_up_to_the_repositorys_root() {
    let disk = Disk::new();
    disk.write(".gitignore", "*.log\n/project/out/\n");
    write_all(&disk, &["project/a.log", "project/out/a.txt", "project/kept.log", "project/mine"]);
    let all = "kept.log:1:found\nmine:1:found\n";
    assert_eq!(disk.find("Grep", "found").await, "mine:1:found\n");
    git(&disk, "", &["init"]);
    git(&disk, "", &["add", "--force", "project/kept.log"]);
    assert_eq!(disk.find("Grep", "found").await, all);
    disk.write(".git/info/exclude", "mine\n");
    assert_eq!(disk.find("Grep", "found").await, "kept.log:1:found\n");

    // A repository of its own has its own rules.
    git(&disk, "project", &["init"]);
    assert_eq!(disk.find("Grep", "found").await.lines().count(), 4);
}

#[tokio::test]
async fn a_folder_that_is_named_is_searched_although_ignored() {
    let disk = Disk::new();
    // As in a home folder that is a repository of dotfiles.
    disk.write(".gitignore", "*\n");
    git(&disk, "", &["init"]);
    disk.write("project/.gitignore", "vendor/\n");
    write_all(&disk, &["project/vendor/lib/a.txt", "project/vendor/other/a.txt"]);
    assert_eq!(disk.find("Grep", "Needle").await, "src/main.rs:2:    Needle();\n");
    let nothing = disk.find("Grep", "found").await;
    assert!(
        nothing.starts_with("No line matches.") && nothing.contains("git ignores"),
        "{nothing}"
    );
    let named = disk.call("Grep", json!({"pattern": "found", "path": "vendor/lib"})).await;
    assert_eq!(named.unwrap(), "vendor/lib/a.txt:1:found\n");

    let directories = [disk.path("project"), disk.path("project/vendor/lib")];
    let grep = papercup_tools::file_tools(&directories, &[]).pop().unwrap();
    assert_eq!(grep.call(json!({"pattern": "found"})).await.unwrap(), "vendor/lib/a.txt:1:found\n");
}

#[tokio::test]
async fn a_nested_repository_has_its_own_tracked_files() {
    let disk = Disk::new();
    disk.write("project/.gitignore", "*.txt\n");
    disk.write("project/lib/.gitignore", "*.log\n");
    write_all(&disk, &["project/lib/a.txt", "project/lib/kept.log", "project/lib/made.log"]);
    git(&disk, "project", &["init"]);
    git(&disk, "project/lib", &["init"]);
    git(&disk, "project/lib", &["add", "--force", "kept.log"]);
    assert_eq!(disk.find("Grep", "found").await, "lib/a.txt:1:found\nlib/kept.log:1:found\n");
}

#[tokio::test]
async fn a_repository_that_git_cannot_read_is_reported() {
    let disk = Disk::new();
    disk.write("project/.gitignore", "*.log\n");
    write_all(&disk, &["project/a.log", "project/a.txt"]);
    git(&disk, "project", &["init"]);
    disk.write("project/.git/index", "damaged");
    let found = disk.find("Grep", "found").await;
    assert!(found.starts_with("a.txt:1:found\n[git could not list"), "{found}");
}

#[cfg(unix)]
#[tokio::test]
async fn links_to_secrets_come_from_git_wherever_it_tracks_files() {
    let disk = Disk::new();
    disk.write("project/docs/guide.md", "text");
    disk.write("project/.env", "PIN=4711");
    for (target, name) in [("../.env", "docs/a é.md"), (".env", "own.md"), ("docs/guide.md", "b")]
    {
        std::os::unix::fs::symlink(target, disk.path("project").join(name)).unwrap();
    }
    let links = async || papercup_tools::links_to_secrets(&[disk.path("project")]).await;
    let both = ["docs/a é.md", "own.md"].map(std::path::PathBuf::from);
    assert_eq!(links().await, both);
    git(&disk, "", &["init"]);
    assert_eq!(links().await, both);
    git(&disk, "project", &["add", "docs", "b"]);
    assert_eq!(links().await, both[..1]);
}
