//! The `${...}` variables of `mcp.json`.

use std::{
    collections::BTreeMap,
    ffi::{OsStr, OsString},
    path::{MAIN_SEPARATOR_STR, Path, PathBuf},
};

pub(super) type Environment = BTreeMap<OsString, OsString>;

pub(super) struct Variables<'a> {
    pub(super) environment: &'a Environment,
    /// The session's folders, the main one first.
    pub(super) projects: &'a [PathBuf],
}

impl Variables<'_> {
    /// Fills in every variable, and the `~` that a shell would.
    pub(super) fn fill(&self, mut text: &str) -> Result<String, String> {
        let mut filled = String::new();
        if text == "~" || text.starts_with("~/") {
            filled += self.value("userHome")?;
            text = &text[1..];
        }
        while let Some((before, rest)) = text.split_once("${")
            && let Some((inside, after)) = rest.split_once('}')
        {
            let value = match inside.split_once(":-") {
                Some((name, default)) => self.value(name).unwrap_or(default),
                None => self.value(inside)?,
            };
            filled.extend([before, value]);
            text = after;
        }
        Ok(filled + text)
    }

    fn value(&self, variable: &str) -> Result<&str, String> {
        let (kind, argument) =
            variable.split_once(':').map_or((variable, None), |(kind, rest)| (kind, Some(rest)));
        match (kind, argument) {
            ("workspaceFolder" | "workspaceRoot" | "CLAUDE_PROJECT_DIR", name) => {
                utf8(self.project(name)?.as_os_str())
            }
            ("workspaceFolderBasename", name) => {
                utf8(self.project(name)?.file_name().unwrap_or_default())
            }
            ("userHome", None) => {
                self.in_environment(if cfg!(windows) { "USERPROFILE" } else { "HOME" })
            }
            ("pathSeparator" | "/", None) => Ok(MAIN_SEPARATOR_STR),
            ("env", Some(name)) | (name, None) => self.in_environment(name),
            _ => Err(format!(
                "it uses ${{{variable}}}, which only an editor can fill in; write ${{env:NAME}} \
                 instead, and set that variable"
            )),
        }
    }

    fn in_environment(&self, name: &str) -> Result<&str, String> {
        let value = self.environment.get(OsStr::new(name));
        utf8(value.ok_or_else(|| format!("it needs {name}, which is not set"))?)
    }

    fn project(&self, name: Option<&str>) -> Result<&Path, String> {
        let mut folders = self.projects.iter().map(PathBuf::as_path);
        folders.find(|folder| name.is_none_or(|name| folder.ends_with(name))).ok_or_else(|| {
            let name = name.map(|name| format!(" named {name}")).unwrap_or_default();
            format!("it needs a project folder{name}, and the session has none")
        })
    }
}

fn utf8(text: &OsStr) -> Result<&str, String> {
    text.to_str().ok_or_else(|| "one of its variables is not valid UTF-8".into())
}
