//! Keeps keys out of all that is shown, spoken or stored.

use std::{
    borrow::Cow,
    cmp::Reverse,
    mem,
    sync::{Arc, LazyLock},
};

use papercup_backend::{Action, BackendError, HistoryItem, Setting, TurnEvent};
use regex_lite::Regex;
use secrecy::{ExposeSecret, SecretString};
use serde_json::{Value, value::RawValue};

const MARK: &str = "[redacted]";
/// Longer than any key, so that a huge word or an unclosed block is not held back for ever.
const MOST_HELD: usize = 16 << 10;
/// Of those that are one word.
const LONGEST_KEY: usize = 1 << 10;

const PEM_KEY: &str = "PRIVATE KEY-----";
/// What lies between a private key's lines, also in JSON or a diff.
const PEM_GAP: &str = r"(?:\s|\\[nr]|-)";
const BASE64: &str = "[A-Za-z0-9+/=]";

/// Only the lines of base64, so that a header cannot hide the command or text that follows it.
static PEM_BODY: LazyLock<Regex> =
    LazyLock::new(|| regex(&format!("{PEM_KEY}(?:{PEM_GAP}+{BASE64}{{16,}})+")));
/// Text that ends where a private key's body may still go on.
static OPEN_PEM_BODY: LazyLock<Regex> = LazyLock::new(|| {
    regex(&format!(r"{PEM_KEY}(?:{PEM_GAP}+{BASE64}{{16,}})*{PEM_GAP}*{BASE64}*\\?$"))
});

/// Matched against one word at a time. Each shape is a prefix that its issuer documents.
static KEY_SHAPE: LazyLock<Regex> = LazyLock::new(|| {
    let shapes = [
        r"(?:sk|rk|pk)[-_](?:ant-|proj-|or-|live_|test_|svcacct-)[\w-]{16,}",
        r"sk-[A-Za-z0-9]{20,}[\w-]*",
        r"(?:gh[pousr]|github_pat|gsk|hf|npm|ek|pcup)_[A-Za-z0-9_]{24,}",
        r"(?:glpat|xox[abprs]|xai|pypi)-[\w-]{20,}",
        r"AIza[\w-]{30,}",
        r"A[KS]IA[0-9A-Z]{16}",
        // A JSON web token, and a Discord token.
        r"eyJ[\w-]{8,}\.eyJ[\w-]{8,}\.[\w-]{16,}",
        r"[MNO][\w-]{23,27}\.[\w-]{6}\.[\w-]{27,}",
    ];
    regex(&format!(r"\b(?:{})", shapes.join("|")))
});
const SHORTEST_SHAPE: usize = 20;

/// Replaces the secrets that it was given, private keys, and strings shaped like API keys.
#[derive(Debug, Clone, Default)]
pub struct Redactor(Arc<[SecretString]>);

impl Redactor {
    /// A redactor that also knows these secrets.
    pub fn new(secrets: impl IntoIterator<Item = SecretString>) -> Self {
        let mut secrets = Vec::from_iter(secrets);
        secrets.retain(|secret| secret.expose_secret().len() >= Setting::SHORTEST_SECRET);
        // One may be a part of another.
        secrets.sort_by_key(|secret| Reverse(secret.expose_secret().len()));
        Self(secrets.into())
    }

    /// Redacts a whole text.
    pub fn redact(&self, text: &str) -> String {
        let mut text = text.to_owned();
        for secret in self.secrets() {
            if text.contains(secret) {
                text = text.replace(secret, MARK);
            }
        }
        if text.contains(PEM_KEY) {
            text = PEM_BODY.replace_all(&text, format!("{PEM_KEY}\n{MARK}")).into();
        }
        let mut redacted = String::with_capacity(text.len());
        redact_shapes(&text, &mut redacted);
        redacted
    }

    /// For text that arrives in pieces.
    pub fn stream(&self) -> StreamRedactor {
        StreamRedactor { redactor: self.clone(), held: String::new(), next_look: 0 }
    }

    /// Redacts any event but `Text`, which takes a [`stream`](Self::stream).
    pub(crate) fn event(&self, event: &mut TurnEvent) {
        match event {
            TurnEvent::ToolStart(call) => {
                self.in_place(&mut call.name);
                self.json(&mut call.input);
            }
            TurnEvent::ToolResult(result) => self.in_place(&mut result.output),
            TurnEvent::Notice(notice) => self.in_place(notice.text_mut()),
            TurnEvent::End(Err(
                BackendError::Auth { message, .. }
                | BackendError::RateLimited { message, .. }
                | BackendError::Disconnected(message)
                | BackendError::SessionLost(message)
                | BackendError::Failed(message),
            )) => self.in_place(message),
            _ => {}
        }
    }

    pub(crate) fn action(&self, action: &mut Action) {
        match action {
            Action::Command { command: text } | Action::Edit { diff: text, .. } => {
                self.in_place(text)
            }
            Action::Tool { name, input } => {
                self.in_place(name);
                self.json(input);
            }
            _ => {}
        }
    }

    /// Only the secrets that it was given: in a picture or a signature, a key's shape is an accident.
    pub(crate) fn history_item(&self, item: &HistoryItem) -> HistoryItem {
        let mut json = Cow::from(item.get());
        for secret in self.secrets() {
            let quoted = Value::from(secret).to_string();
            let spelled = &quoted[1..quoted.len() - 1];
            if json.contains(spelled) {
                json = json.replace(spelled, MARK).into();
            }
        }
        match json {
            Cow::Owned(json) => RawValue::from_string(json).unwrap_or_else(|_| item.clone()),
            Cow::Borrowed(_) => item.clone(),
        }
    }

    pub(crate) fn in_place(&self, text: &mut String) {
        *text = self.redact(text);
    }

    fn json(&self, value: &mut Value) {
        match value {
            Value::String(text) => self.in_place(text),
            Value::Array(items) => items.iter_mut().for_each(|item| self.json(item)),
            Value::Object(fields) => {
                fields.values_mut().for_each(|field| self.json(field));
                *fields = mem::take(fields)
                    .into_iter()
                    .map(|(name, field)| (self.redact(&name), field))
                    .collect();
            }
            _ => {}
        }
    }

    fn secrets(&self) -> impl Iterator<Item = &str> {
        self.0.iter().map(ExposeSecret::expose_secret)
    }
}

/// Redacts text in pieces, with the same result wherever it was split. It holds back the last word.
#[derive(Debug)]
pub struct StreamRedactor {
    redactor: Redactor,
    held: String,
    /// A look reads all that is held, so the next waits until that has grown by a part of itself.
    next_look: usize,
}

impl StreamRedactor {
    /// Takes the next piece, and returns the text that is now known to be safe.
    pub fn push(&mut self, piece: &str) -> String {
        self.held += piece;
        let end = self.held.len();
        if end < self.next_look {
            return String::new();
        }
        let mut safe = end;
        while let Some(earlier) = self.unsafe_cut(safe) {
            safe = earlier;
            if end - safe > MOST_HELD {
                safe = self.cut_in_huge_word().unwrap_or(end);
                break;
            }
        }
        let rest = self.held.split_off(safe);
        self.next_look = rest.len() + rest.len() / 16;
        self.redactor.redact(&mem::replace(&mut self.held, rest))
    }

    /// Returns all that is held back.
    pub fn flush(&mut self) -> String {
        self.next_look = 0;
        self.redactor.redact(&mem::take(&mut self.held))
    }

    /// Keeps back what may be the start of a key. One that is complete can span only one of two cuts.
    fn cut_in_huge_word(&self) -> Option<usize> {
        let Self { redactor, held, .. } = self;
        let back = |keys: usize| held.floor_char_boundary(held.len() - keys * LONGEST_KEY);
        [1, 2].into_iter().find_map(|keys| {
            let (start, cut, end) = (back(keys + 1), back(keys), back(keys - 1));
            let apart = redactor.redact(&held[start..cut]) + &redactor.redact(&held[cut..end]);
            (apart == redactor.redact(&held[start..end])).then_some(cut)
        })
    }

    /// If a cut at `at` might split something to redact, where that begins.
    fn unsafe_cut(&self, at: usize) -> Option<usize> {
        let (before, after) = self.held.split_at(at);
        let word = after
            .chars()
            .next()
            .is_none_or(is_key_char)
            .then(|| before.trim_end_matches(is_key_char).len());
        let straddling = |needle: &str| {
            (at.saturating_sub(needle.len() - 1)..at).find(|&start| {
                let text = &self.held.as_bytes()[start..];
                text.iter().zip(needle.as_bytes()).all(|(a, b)| a == b)
            })
        };
        let known = self.redactor.secrets().chain([PEM_KEY]).filter_map(straddling);
        [word, open_private_key(before)]
            .into_iter()
            .flatten()
            .chain(known)
            .filter(|&start| start < at)
            .min()
    }
}

fn is_key_char(character: char) -> bool {
    character.is_ascii_alphanumeric() || "_-.".contains(character)
}

fn redact_shapes(text: &str, redacted: &mut String) {
    for word in text.split_inclusive(|character| !is_key_char(character)) {
        match word.len() < SHORTEST_SHAPE {
            true => *redacted += word,
            false => *redacted += &KEY_SHAPE.replace_all(word, MARK),
        }
    }
}

fn open_private_key(text: &str) -> Option<usize> {
    let from = text.rfind(PEM_KEY)?;
    OPEN_PEM_BODY.is_match(&text[from..]).then_some(from)
}

fn regex(pattern: &str) -> Regex {
    Regex::new(pattern).expect("the pattern is valid")
}
