//! Gives Gemini CLI papercup's file tools. It connects to no MCP server in a project that it does
//! not trust, but it runs the user's own tool commands anywhere, so a script makes each call for it.

use std::{
    fs::{self, Permissions},
    io,
    os::unix::fs::PermissionsExt,
    path::Path,
};

use papercup_backend::{SessionOptions, ToolSpec};
use papercup_tools::HiddenFiles;
use serde_json::{Value, json};

use crate::file_server::FileServer;

/// Read is among them because Gemini CLI's own tool refuses `.env` and every file that git
/// ignores, whatever the user answers.
pub(super) const TOOLS: [&str; 3] = ["Read", "Glob", "Grep"];
/// What Gemini CLI puts before their names.
pub(super) const PREFIX: &str = "discovered_tool_";

pub(super) struct Bridge {
    declarations: Value,
    server: Value,
}

impl Bridge {
    pub(super) fn new(files: &FileServer) -> Self {
        let declare = |tool: &ToolSpec| {
            let ToolSpec { name, description, parameters, .. } = tool;
            json!({"name": name, "description": description, "parametersJsonSchema": parameters})
        };
        let address = files.address();
        Self {
            declarations: files.specs.iter().map(declare).collect(),
            server: json!({"url": address.url, "authorization": address.authorization()}),
        }
    }

    /// Writes its files to a private `folder`, and gives the settings under `tools` that name them.
    pub(super) fn install(&self, folder: &Path) -> io::Result<[(&'static str, String); 2]> {
        let (list, script) = (folder.join("tools.json"), folder.join("call-tool.cjs"));
        fs::write(&list, self.declarations.to_string())?;
        fs::write(folder.join("server.json"), self.server.to_string())?;
        fs::write(&script, include_str!("call-tool.cjs"))?;
        fs::set_permissions(&script, Permissions::from_mode(0o700))?;
        Ok([
            ("discoveryCommand", shell_words::join(["cat", &list.to_string_lossy()])),
            ("callCommand", script.to_string_lossy().into_owned()),
        ])
    }
}

/// What each directory's `.geminiignore` keeps from Gemini CLI's own tools.
pub(super) async fn hidden_files(options: &SessionOptions) -> Vec<HiddenFiles> {
    let mut hidden = Vec::new();
    for directory in &options.directories {
        let file = directory.join(".geminiignore");
        if tokio::fs::symlink_metadata(&file).await.is_ok_and(|file| file.is_file())
            && let Ok(patterns) = tokio::fs::read(file).await
        {
            hidden.push(HiddenFiles::new(directory, String::from_utf8_lossy(&patterns)));
        }
    }
    hidden
}
