use std::path::{Path, PathBuf};

use ignore::gitignore::{Gitignore, GitignoreBuilder};

/// Files that the user keeps from the model by patterns, as in a coding agent's own settings.
#[derive(Debug, Clone)]
pub struct HiddenFiles {
    folder: PathBuf,
    patterns: String,
}

impl HiddenFiles {
    /// What `patterns` would name as the content of a `.gitignore` in `folder`, in any letter case.
    pub fn new(folder: impl Into<PathBuf>, patterns: impl Into<String>) -> Self {
        Self { folder: folder.into(), patterns: patterns.into() }
    }

    pub(super) fn matcher(&self) -> Result<HiddenMatcher, String> {
        let invalid = |error| format!("a rule that hides files is not valid: {error}");
        let folder = self.folder.canonicalize().unwrap_or_else(|_| self.folder.clone());
        let mut builder = GitignoreBuilder::new(".");
        builder.case_insensitive(true).map_err(invalid)?;
        for line in self.patterns.trim_start_matches('\u{feff}').lines() {
            builder.add_line(None, line).map_err(invalid)?;
        }
        Ok(HiddenMatcher { folder, rules: builder.build().map_err(invalid)? })
    }
}

pub(super) struct HiddenMatcher {
    folder: PathBuf,
    rules: Gitignore,
}

impl HiddenMatcher {
    pub(super) fn hides(&self, path: &Path) -> bool {
        let inner = path.strip_prefix(&self.folder).ok().filter(|inner| *inner != Path::new(""));
        inner.is_some_and(|inner| self.rules.matched_path_or_any_parents(inner, false).is_ignore())
    }
}
