//! The languages that the user is likely to speak: those of their locale, and those heard before.

use std::{
    collections::{BTreeSet, VecDeque},
    env,
    io::{self, Write},
    iter::repeat_n,
    path::{Path, PathBuf},
    sync::{Arc, Mutex, MutexGuard, PoisonError},
};

use tokio::sync::OnceCell;

/// How many utterances are remembered.
const REMEMBERED: usize = 64;
/// The locale's first language counts as this many utterances, so one mistake changes little.
const FIRST_WEIGHT: usize = 16;
/// So do its other languages, and English, which programmers speak in any locale.
const OTHER_WEIGHT: usize = 8;

/// The languages of the latest utterances, kept in a file.
pub(crate) struct SpokenLanguages {
    file: PathBuf,
    /// Each code as many times as it counts.
    locale: Vec<String>,
    recent: OnceCell<Mutex<VecDeque<String>>>,
    /// Held while the file is written, so that the last write is of the latest state.
    writing: Mutex<()>,
    is_learning: bool,
}

impl SpokenLanguages {
    pub(crate) fn new(state_dir: &Path) -> Self {
        let codes = locale_languages(|name| env::var(name).ok());
        let first = codes.first().map_or("en", String::as_str);
        let others = codes.iter().map(String::as_str).chain(["en"]).filter(|code| *code != first);
        let others: BTreeSet<&str> = others.collect();
        let others = others.into_iter().flat_map(|code| repeat_n(code, OTHER_WEIGHT));
        Self {
            file: state_dir.join("languages"),
            locale: repeat_n(first, FIRST_WEIGHT).chain(others).map(Into::into).collect(),
            recent: OnceCell::new(),
            writing: Mutex::default(),
            is_learning: true,
        }
    }

    /// For recordings, which may be of anybody.
    pub(crate) fn read_only(self) -> Self {
        Self { is_learning: false, ..self }
    }

    /// Each language's code, more often the likelier it is.
    pub(crate) async fn expected(&self) -> Vec<String> {
        self.locale.iter().chain(lock(self.recent().await).iter()).cloned().collect()
    }

    /// Notes an utterance in the language `code`. The file is written in the background.
    pub(crate) async fn heard(self: &Arc<Self>, code: &str) {
        if !self.is_learning {
            return;
        }
        let mut recent = lock(self.recent().await);
        recent.push_front(code.into());
        recent.truncate(REMEMBERED);
        let this = self.clone();
        tokio::task::spawn_blocking(move || {
            if let Err(error) = this.save() {
                tracing::warn!("cannot write {}: {error}", this.file.display());
            }
        });
    }

    async fn recent(&self) -> &Mutex<VecDeque<String>> {
        let load = async || {
            let text = tokio::fs::read_to_string(&self.file).await.unwrap_or_else(|error| {
                if error.kind() != io::ErrorKind::NotFound {
                    tracing::warn!("cannot read {}: {error}", self.file.display());
                }
                String::new()
            });
            Mutex::new(text.split_whitespace().take(REMEMBERED).map(Into::into).collect())
        };
        self.recent.get_or_init(load).await
    }

    fn save(&self) -> io::Result<()> {
        let _writing = lock(&self.writing);
        let Some(recent) = self.recent.get() else { return Ok(()) };
        let line = lock(recent).make_contiguous().join(" ");
        let mut saved = tempfile::NamedTempFile::new_in(self.file.with_file_name(""))?;
        writeln!(saved, "{line}")?;
        saved.persist(&self.file)?;
        Ok(())
    }
}

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Whisper's codes for the languages that programs are asked to speak, the preferred one first.
fn locale_languages(variable: impl Fn(&str) -> Option<String>) -> Vec<String> {
    let variable = |name| variable(name).filter(|value| !value.is_empty());
    let locale = ["LC_ALL", "LC_MESSAGES", "LANG"].into_iter().find_map(variable);
    let preferred = variable("LANGUAGE").unwrap_or_default();
    preferred.split(':').chain(locale.as_deref()).filter_map(language_of).collect()
}

/// The language of a locale such as `pt_BR.UTF-8`. `C` and `POSIX` have none.
fn language_of(locale: &str) -> Option<String> {
    let code = match locale.split(['_', '-', '.', '@']).next()? {
        "nb" => "no",
        "fil" => "tl",
        "jv" => "jw",
        code => code,
    };
    let is_code = (2..=3).contains(&code.len()) && code.bytes().all(|it| it.is_ascii_lowercase());
    is_code.then(|| code.into())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_locale_is_read_in_the_order_of_its_variables() {
        for (environment, wanted) in [
            ("LANG=C.UTF-8", ""),
            ("LC_ALL=POSIX LANG=de_DE", ""),
            ("LC_ALL= LC_MESSAGES=nb_NO.UTF-8 LANG=de_DE", "no"),
            ("LANGUAGE=pt_BR:es LANG=ca_ES@valencia", "pt es ca"),
        ] {
            let variable = |name: &str| {
                let mut pairs = environment.split(' ').filter_map(|pair| pair.split_once('='));
                pairs.find(|pair| pair.0 == name).map(|pair| pair.1.to_owned())
            };
            assert_eq!(locale_languages(variable).join(" "), wanted);
        }
    }
}
