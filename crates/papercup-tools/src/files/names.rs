//! The names that someone who talks about the project may say.

use std::{cmp::Reverse, collections::HashSet, io::Read, ops::ControlFlow, path::PathBuf};

use super::{
    project::{OpenFile, Project},
    walk::Walk,
};

const MOST_FILES: usize = 20_000;
/// Symbols come from the files that changed last, up to this much of them.
const MOST_BYTES: usize = 4 << 20;
/// Symbols are added until the list is this long. Files' names always are.
const MOST_NAMES: usize = 5_000;
const LONGEST_NAME: usize = 48;

/// The words that introduce a definition in common languages.
const DEFINERS: [&str; 12] = [
    "class",
    "def",
    "enum",
    "fn",
    "fun",
    "func",
    "function",
    "interface",
    "mod",
    "struct",
    "trait",
    "type",
];
const SOURCES: [&str; 21] = [
    "c", "cc", "cpp", "cs", "ex", "go", "h", "hpp", "java", "js", "jsx", "kt", "lua", "php", "py",
    "rb", "rs", "scala", "swift", "ts", "tsx",
];

pub(super) fn gather(project: &Project) -> Vec<String> {
    let mut names = Names::default();
    let mut files: Vec<PathBuf> = Vec::new();
    for root in project.outermost_roots() {
        names.extend(root.file_name().and_then(|name| name.to_str()));
        let _stopped_early = Walk::new(project).files(&root, &mut |file, _| {
            files.push(file.real.clone());
            if files.len() < MOST_FILES {
                ControlFlow::Continue(())
            } else {
                ControlFlow::Break(())
            }
        });
    }
    files.sort_by_cached_key(|file| Reverse(file.metadata().and_then(|file| file.modified()).ok()));
    let mut bytes = 0;
    for file in files.iter().take_while(|_| !project.out_of_time()) {
        names.extend(file.iter().rev().take(2).filter_map(|part| part.to_str()));
        let is_source =
            file.extension().is_some_and(|kind| SOURCES.iter().any(|known| kind == *known));
        if is_source
            && bytes < MOST_BYTES
            && names.list.len() < MOST_NAMES
            && let Ok(OpenFile { head: mut content, file }) = project.open_file(file)
            && file.take(MOST_BYTES as u64).read_to_end(&mut content).is_ok()
        {
            bytes += content.len();
            let (text, room) = (String::from_utf8_lossy(&content), MOST_NAMES - names.list.len());
            names.extend(text.lines().filter_map(defined_in).take(room));
        }
    }
    names.list
}

fn defined_in(line: &str) -> Option<&str> {
    // Only modifiers come before the word, which rules out comments and strings.
    let is_modifier = |word: &&str| word.starts_with(|c: char| c.is_ascii_lowercase());
    let mut words = line.split_whitespace().take(5);
    words.by_ref().take_while(is_modifier).find(|word| DEFINERS.contains(word))?;
    words.next()?.split(|c: char| !c.is_alphanumeric() && c != '_').next()
}

#[derive(Default)]
struct Names {
    list: Vec<String>,
    seen: HashSet<String>,
}

impl Names {
    fn extend<'a>(&mut self, names: impl IntoIterator<Item = &'a str>) {
        for name in names {
            let is_sayable = (2..=LONGEST_NAME).contains(&name.len())
                && name.chars().all(|c| c.is_alphanumeric() || "._-".contains(c));
            if is_sayable && self.seen.insert(name.into()) {
                self.list.push(name.into());
            }
        }
    }
}
