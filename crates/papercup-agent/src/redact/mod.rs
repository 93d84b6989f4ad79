//! Keeps keys out of what is shown, spoken or stored.

mod api_keys;
mod private_keys;
mod stream;

use std::{borrow::Cow, mem, ops::Range, sync::Arc};

use papercup_backend::{Action, HistoryItem, TurnEvent, is_placeholder};
use secrecy::{ExposeSecret, SecretString};
use serde_json::{Value, value::RawValue};

pub use self::stream::StreamRedactor;

const MARK: &str = "[redacted]";

/// Replaces the secrets that it was given, private keys, and API keys in well-known formats.
#[derive(Debug, Clone, Default)]
pub struct Redactor {
    secrets: Arc<[SecretString]>,
    known_only: bool,
}

impl Redactor {
    /// A redactor that also knows these secrets, except for placeholders such as `not-needed`.
    pub fn new(secrets: impl IntoIterator<Item = SecretString>) -> Self {
        let mut secrets = Vec::from_iter(secrets);
        secrets.retain(|secret| !is_placeholder(secret.expose_secret()));
        // One may be a part of another.
        secrets.sort_by(|a, b| {
            let (a, b) = (a.expose_secret(), b.expose_secret());
            b.len().cmp(&a.len()).then(a.cmp(b))
        });
        secrets.dedup_by(|a, b| a.expose_secret() == b.expose_secret());
        Self { secrets: secrets.into(), known_only: false }
    }

    /// A redactor for text that a model will be sent. It replaces only the secrets that this one
    /// was given, since a string in a key's format may be a test's fixture that the work needs.
    #[must_use]
    pub fn known_only(&self) -> Self {
        Self { secrets: self.secrets.clone(), known_only: true }
    }

    /// Redacts a whole text.
    pub fn redact(&self, text: &str) -> String {
        let mut text = text.to_owned();
        for secret in self.secrets() {
            if text.contains(secret) {
                text = text.replace(secret, MARK);
            }
        }
        if self.known_only { text } else { api_keys::redact(&private_keys::redact(text)) }
    }

    /// For text that arrives in pieces.
    pub fn stream(&self) -> StreamRedactor {
        StreamRedactor::new(self.clone())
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
            TurnEvent::End(Err(error)) => {
                if let Some(message) = error.quoted_text_mut() {
                    self.in_place(message);
                }
            }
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
        self.secrets.iter().map(ExposeSecret::expose_secret)
    }
}

/// The key that a cut at `at` would split into parts that no redactor recognises.
pub(crate) fn key_around(text: &str, at: usize) -> Option<Range<usize>> {
    private_keys::around(text, at).or_else(|| api_keys::around(text, at))
}
