//! What a search left out, so that the model does not take a partial result for the whole.

use std::{fmt::Display, io};

use super::output::Output;

#[derive(Default)]
pub(super) struct Skipped {
    pub(super) secret: usize,
    pub(super) binary: usize,
    pub(super) has_ignored: bool,
    pub(super) lacks_tracked_files: bool,
    unreadable: usize,
    first_unreadable: Option<String>,
}

impl Skipped {
    pub(super) fn add_unreadable(&mut self, name: impl Display, error: &io::Error) {
        self.unreadable += 1;
        self.first_unreadable.get_or_insert_with(|| format!("{name} ({error})"));
    }

    pub(super) fn report(self, output: &mut Output) {
        let Self { secret, binary, unreadable, .. } = self;
        if secret > 0 {
            output.remark(format_args!(
                "left out as holding secrets: {secret}; Read asks the user before it shows one"
            ));
        }
        if let Some(first) = self.first_unreadable {
            output.remark(format_args!("could not be read: {unreadable}, such as {first}"));
        }
        if self.lacks_tracked_files {
            output
                .remark("git could not list its files, so any that .gitignore names are left out");
        }
        // Nearly every project has these, so they are worth a word only when nothing was found.
        if output.is_empty() && binary > 0 {
            output.remark(format_args!("not searched, as not text: {binary}"));
        }
        if output.is_empty() && self.has_ignored {
            output.remark("what git ignores is searched only if `path` names it");
        }
    }
}
