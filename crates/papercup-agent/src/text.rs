//! Shortening text.

/// The first `chars` characters of the trimmed text, with an ellipsis if there were more.
pub(crate) fn clip(text: &str, chars: usize) -> String {
    let text = text.trim();
    match text.char_indices().nth(chars) {
        Some((end, _)) => format!("{}…", &text[..end]),
        None => text.into(),
    }
}
