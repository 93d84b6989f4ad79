//! Shortening text.

use crate::redact::key_around;

/// The first `chars` characters of the trimmed text, with an ellipsis if there were more.
/// It ends before a key rather than inside one, so that the key can still be redacted.
pub(crate) fn clip(text: &str, chars: usize) -> String {
    let text = text.trim();
    match text.char_indices().nth(chars) {
        Some((end, _)) => {
            format!("{}…", &text[..key_around(text, end).map_or(end, |key| key.start)])
        }
        None => text.into(),
    }
}
