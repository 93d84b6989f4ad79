//! Walks the project, and leaves out what git ignores.

use std::{ffi::OsString, io, ops::ControlFlow, path::Path};

use cap_std::fs::FileType;

use super::{
    ignores::{Ignores, is_repository},
    project::{Entry, Project},
    skipped::Skipped,
};

type Visit<'a> = dyn FnMut(&Entry, &mut Skipped) -> ControlFlow<()> + 'a;

pub(super) struct Walk<'a> {
    project: &'a Project,
    pub(super) skipped: Skipped,
}

impl<'a> Walk<'a> {
    pub(super) fn new(project: &'a Project) -> Self {
        Self { project, skipped: Skipped::default() }
    }

    /// Visits each regular file under `start`, and each link to one, in order of name.
    pub(super) fn files(&mut self, start: &Path, visit: &mut Visit) -> ControlFlow<()> {
        let mut ignores = Ignores::above(start);
        let flow = self.folder(start, false, &mut ignores, visit);
        self.skipped.lacks_tracked_files |= ignores.lacks_tracked_files();
        flow
    }

    /// In a folder that `is_ignored`, so is everything that is not tracked.
    fn folder(
        &mut self,
        folder: &Path,
        is_ignored: bool,
        ignores: &mut Ignores,
        visit: &mut Visit,
    ) -> ControlFlow<()> {
        let entries = self.list(folder).unwrap_or_else(|error| {
            self.skipped.add_unreadable(self.project.display(folder), &error);
            Vec::new()
        });
        ignores.enter(folder);
        for (name, kind) in entries {
            let path = folder.join(&name);
            if self.project.out_of_time() {
                return ControlFlow::Break(());
            }
            if name == ".git" || self.project.locate(&path).is_err() {
                continue;
            }
            let is_ignored = is_ignored || ignores.matches(&path, kind.is_dir());
            if is_ignored && !self.project.has_root_under(&path) && !ignores.is_tracked(&path) {
                self.skipped.has_ignored = true;
            } else if kind.is_dir() && (self.project.is_root(&path) || is_repository(&path)) {
                self.files(&path, visit)?;
            } else if kind.is_dir() {
                self.folder(&path, is_ignored, ignores, visit)?;
            } else if kind.is_file() {
                visit(&Entry { real: path.clone(), named: path }, &mut self.skipped)?;
            } else if let Some(link) = self.project.follow(path).filter(|link| link.real.is_file())
            {
                visit(&link, &mut self.skipped)?;
            }
        }
        ignores.leave();
        ControlFlow::Continue(())
    }

    fn list(&self, folder: &Path) -> io::Result<Vec<(OsString, FileType)>> {
        let (dir, folder) = self.project.locate(folder)?;
        let mut entries = Vec::new();
        for entry in dir.read_dir(Path::new(".").join(folder))? {
            let entry = entry?;
            entries.push((entry.file_name(), entry.file_type()?));
        }
        entries.sort_by(|(one, _), (other, _)| one.cmp(other));
        Ok(entries)
    }
}
