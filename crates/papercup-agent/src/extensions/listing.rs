//! Naming any number of files or commits in one short line.

use std::path::PathBuf;

use crate::text::clip;

const MOST_ITEMS: usize = 10;
const PATH_CHARS: usize = 150;

/// The first items, and how many more there are. `None` if there are none.
pub(super) fn list(items: impl ExactSizeIterator<Item = String>) -> Option<String> {
    let more = items.len().saturating_sub(MOST_ITEMS);
    let shown = items.take(MOST_ITEMS).reduce(|all, item| format!("{all}, {item}"))?;
    Some(if more == 0 { shown } else { format!("{shown} and {more} more") })
}

/// Names as many of the sorted `files` as fit. A folder stands for its files if they do not.
pub(super) fn list_files(files: &[PathBuf]) -> Option<String> {
    let mut groups = Group { files, depth: 0 }.parts();
    loop {
        let folders = groups.iter().enumerate().filter(|(_, group)| group.files.len() > 1);
        let opened = folders.map(|(index, folder)| (index, folder.parts()));
        match opened.min_by_key(|(_, parts)| parts.len()) {
            Some((index, parts)) if groups.len() - 1 + parts.len() <= MOST_ITEMS => {
                groups.splice(index..=index, parts);
            }
            _ => return list(groups.iter().map(Group::describe)),
        }
    }
}

/// Files whose paths agree in their first `depth` components.
struct Group<'a> {
    files: &'a [PathBuf],
    depth: usize,
}

impl Group<'_> {
    fn parts(&self) -> Vec<Self> {
        let parts =
            self.files.chunk_by(|a, b| a.iter().nth(self.depth) == b.iter().nth(self.depth));
        parts.map(|files| Self { files, depth: self.depth + 1 }).collect()
    }

    fn describe(&self) -> String {
        if let [file] = self.files {
            return code(&file.to_string_lossy());
        }
        let folder: PathBuf = self.files[0].iter().take(self.depth).collect();
        format!("{} ({} files)", code(&format!("{}/", folder.display())), self.files.len())
    }
}

/// As Markdown code, on one line whatever characters it has.
pub(super) fn code(text: &str) -> String {
    let mut shown = String::new();
    for character in text.chars() {
        match character {
            '`' => shown.push('\''),
            _ if character.is_control() => shown.extend(character.escape_default()),
            _ => shown.push(character),
        }
    }
    format!("`{}`", clip(&shown, PATH_CHARS))
}
