//! The file tools, on real files.

use std::{
    fs,
    path::{Path, PathBuf},
    sync::Arc,
};

use papercup_backend::{Tool, ToolError};
use papercup_tools::file_tools;
use serde_json::{Value, json};
use tempfile::TempDir;

/// A project in `project` and `second`, with `project/state` private, beside `project-other`.
pub(crate) struct Disk(TempDir);

impl Disk {
    pub(crate) fn new() -> Self {
        let disk = Self(TempDir::new().unwrap());
        disk.write("project/src/main.rs", "fn main() {\n    Needle();\n}\n");
        disk.write("project/state/keys.txt", "SECRET");
        disk.write("project-other/keys.txt", "SECRET");
        disk.write("second/notes.md", "a needle\n");
        disk
    }

    pub(crate) fn path(&self, path: &str) -> PathBuf {
        self.0.path().canonicalize().unwrap().join(path)
    }

    pub(crate) fn write(&self, path: &str, content: impl AsRef<[u8]>) {
        fs::create_dir_all(self.path(path).parent().unwrap()).unwrap();
        fs::write(self.path(path), content).unwrap();
    }

    pub(crate) fn tools(&self) -> Vec<Arc<dyn Tool>> {
        file_tools(&[self.path("project"), self.path("second")], &[self.path("project/state")])
    }

    pub(crate) async fn call(&self, name: &str, input: Value) -> Result<String, String> {
        let tools = self.tools();
        let tool = tools.iter().find(|tool| tool.spec().name == name).unwrap();
        tool.call(input).await.map_err(|error| match error {
            ToolError::BadRequest(problem) => problem,
            other => panic!("{other}"),
        })
    }

    pub(crate) async fn read(&self, path: impl AsRef<Path>) -> Result<String, String> {
        self.call("Read", json!({"file_path": path.as_ref()})).await
    }

    pub(crate) async fn find(&self, tool: &str, pattern: &str) -> String {
        self.call(tool, json!({"pattern": pattern})).await.unwrap()
    }

    async fn assert_out_of_reach(&self, path: impl AsRef<Path>) {
        let path = path.as_ref();
        let refusal =
            format!("{} does not exist in the project, or may not be read", path.display());
        assert_eq!(self.read(path).await, Err(refusal.clone()));
        for tool in ["Glob", "Grep"] {
            let outcome = self.call(tool, json!({"pattern": "S", "path": path})).await;
            assert_eq!(outcome, Err(refusal.clone()));
        }
    }
}

#[test]
fn no_directories_means_no_tools() {
    assert!(file_tools(&[], &[]).is_empty());
}

#[tokio::test]
async fn many_symbols_crowd_no_file_out_of_the_projects_names() {
    let folder = tempfile::tempdir().unwrap();
    for file in ["one", "two"] {
        let symbols: String = (0..6000).map(|index| format!("func {file}{index}()\n")).collect();
        std::fs::write(folder.path().join(format!("{file}.go")), symbols).unwrap();
    }
    let names = papercup_tools::project_names(&[folder.path().into()], &[]).await;
    assert!(["one.go", "two.go"].iter().all(|file| names.iter().any(|name| name == file)));
    assert!(names.len() < 6000);
}

#[tokio::test]
async fn read_numbers_lines_and_takes_a_range() {
    let disk = Disk::new();
    assert_eq!(disk.read("src/main.rs").await.unwrap(), "1\tfn main() {\n2\t    Needle();\n3\t}\n");
    assert_eq!(disk.read(disk.path("second/notes.md")).await.unwrap(), "1\ta needle\n");
    let range = json!({"file_path": "src/main.rs", "offset": 2, "limit": 1});
    let shown = disk.call("Read", range).await.unwrap();
    assert_eq!(shown, "2\t    Needle();\n[more follows; go on with offset 3]\n");
    let past_the_end = json!({"file_path": "src/main.rs", "offset": 9});
    assert_eq!(disk.call("Read", past_the_end).await.unwrap(), "[the file has 3 lines]");
}

#[tokio::test]
async fn glob_and_grep_cover_every_directory() {
    let disk = Disk::new();
    let notes = disk.path("second/notes.md").display().to_string();
    assert_eq!(disk.find("Glob", "*").await, format!("src/main.rs\n{notes}\n"));
    assert_eq!(disk.find("Glob", "./src/*.rs").await, "src/main.rs\n");
    assert_eq!(disk.find("Glob", "*.py").await, "No file matches.");
    assert_eq!(disk.find("Grep", "^a needle$").await, format!("{notes}:1:a needle\n"));
    let not_notes = json!({"pattern": "NEEDLE", "-i": true, "glob": "!*.md"});
    assert_eq!(disk.call("Grep", not_notes).await.unwrap(), "src/main.rs:2:    Needle();\n");
    for path in ["src", "src/main.rs"] {
        let input = json!({"pattern": "needle", "ignore_case": true, "glob": "*.rs", "path": path});
        assert_eq!(disk.call("Grep", input).await.unwrap(), "src/main.rs:2:    Needle();\n");
    }
}

#[tokio::test]
async fn searches_follow_gitignore() {
    let disk = Disk::new();
    disk.write("project/.gitignore", "target/\n*.log\n");
    disk.write("project/src/.gitignore", "!kept.log\n");
    for file in ["target/a.txt", "src/a.log", "src/kept.log", ".git/a.txt"] {
        disk.write(&format!("project/{file}"), "found");
    }
    assert_eq!(disk.find("Grep", "found").await, "src/kept.log:1:found\n");
    let in_src = disk.call("Glob", json!({"pattern": "*.log", "path": "src"})).await;
    assert_eq!(in_src.unwrap(), "src/kept.log\n");
}

#[tokio::test]
async fn outside_private_and_missing_paths_get_the_same_refusal() {
    let disk = Disk::new();
    for path in ["../project-other/keys.txt", "..", "state", "src/../state/keys.txt", "nothing"] {
        disk.assert_out_of_reach(path).await;
    }
    disk.assert_out_of_reach(disk.path("project-other/keys.txt")).await;
    assert_eq!(disk.find("Grep", "SECRET").await, "No line matches.");
    assert_eq!(disk.find("Glob", "../**/keys.txt").await, "No file matches.");
}

#[cfg(unix)]
#[tokio::test]
async fn links_lead_only_to_the_project() {
    let disk = Disk::new();
    let link =
        |target, name| std::os::unix::fs::symlink(disk.path(target), disk.path(name)).unwrap();
    link("project-other", "project/folder");
    link("project-other/keys.txt", "project/file");
    link("project/state/keys.txt", "project/private");
    link("project/loop", "project/loop");
    link("second/notes.md", "project/notes");
    for path in ["folder", "folder/keys.txt", "file", "private", "loop"] {
        disk.assert_out_of_reach(path).await;
    }
    assert_eq!(disk.find("Grep", "SECRET").await, "No line matches.");
    assert_eq!(disk.read("notes").await.unwrap(), "1\ta needle\n");
    assert_eq!(disk.find("Glob", "notes").await, "notes\n");
}

#[cfg(unix)]
#[tokio::test]
async fn a_fifo_blocks_nothing() {
    let disk = Disk::new();
    nix::unistd::mkfifo(&disk.path("project/.gitignore"), nix::sys::stat::Mode::S_IRWXU).unwrap();
    assert!(disk.read(".gitignore").await.unwrap_err().contains("not a regular file"));
    assert_eq!(disk.find("Grep", "Needle").await, "src/main.rs:2:    Needle();\n");
}

#[tokio::test]
async fn output_is_bounded_and_says_so() {
    let disk = Disk::new();
    disk.write("project/many.txt", "line\n".repeat(50_000));
    disk.write("project/wide.txt", "é".repeat(50_000));
    for (output, remark) in [
        (disk.read("many.txt").await.unwrap(), "go on with offset"),
        (disk.read("wide.txt").await.unwrap(), "[line cut"),
        (disk.find("Grep", "line").await, "stopped early"),
    ] {
        assert!(output.len() < 33 << 10 && output.contains(remark), "{remark}");
    }
}

#[tokio::test]
async fn bad_requests_say_what_is_wrong() {
    let disk = Disk::new();
    disk.write("project/image.png", b"\x89PNG\0");
    for (tool, input, problem) in [
        ("Read", json!({}), "missing field `file_path`"),
        ("Read", json!({"file_path": "image.png"}), "not text"),
        ("Read", json!({"file_path": "."}), "not a regular file"),
        ("Grep", json!({"pattern": "("}), "invalid pattern"),
        ("Glob", json!({"pattern": "["}), "invalid pattern"),
    ] {
        let error = disk.call(tool, input).await.unwrap_err();
        assert!(error.contains(problem), "{error}");
    }
}
