//! What a transcriber writes for sounds that are not words.

/// Drops what subtitles put around sounds: `[Music]`, `(coughs)`, `*beep*`, `♪ la la ♪`.
pub(crate) fn without_sound_tags(text: &str) -> String {
    let mut kept = String::new();
    let mut rest = text;
    while let Some(symbol) = rest.chars().next() {
        rest = &rest[symbol.len_utf8()..];
        // There, brackets hold an aside or code, and stars mask swearing.
        let is_mid_sentence =
            kept.trim_end().ends_with(|c: char| c.is_alphanumeric() || ",*".contains(c));
        let closer = match symbol {
            '[' if !kept.ends_with(char::is_alphanumeric) => ']',
            '(' if !is_mid_sentence => ')',
            '（' if !is_mid_sentence => '）',
            '【' => '】',
            '*' if !is_mid_sentence && rest.starts_with(char::is_alphabetic) => '*',
            '♪' | '♫' => symbol,
            _ => {
                kept.push(symbol);
                continue;
            }
        };
        rest = rest.split_once(closer).map_or("", |(_, after)| after);
    }
    let words = kept.split_whitespace().filter(|&word| word != ">>");
    let text = words.collect::<Vec<_>>().join(" ");
    // A dash opens a line of dialogue.
    text.strip_prefix("- ").unwrap_or(&text).to_owned()
}

/// Whether `text` is more than such tags and punctuation.
pub(crate) fn has_words(text: &str) -> bool {
    without_sound_tags(text).contains(char::is_alphanumeric)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn sound_tags_are_dropped_and_words_kept() {
        for (raw, kept) in [
            (" [BLANK_AUDIO]", ""),
            (" (coughs) Run the tests. *beep*", "Run the tests."),
            (" ♪ la la ♪", ""),
            (" [Mus", ""),
            (" - Yes.", "Yes."),
            (" 2 * 3", "2 * 3"),
            (" Okay [BLANK_AUDIO]", "Okay"),
            (" Call parse(text) on items[0].", "Call parse(text) on items[0]."),
            (" Pass *args to it (the old one", "Pass *args to it (the old one"),
            (" The f***ing build broke.", "The f***ing build broke."),
        ] {
            assert_eq!(without_sound_tags(raw), kept);
        }
    }

    #[test]
    fn tags_and_punctuation_alone_are_no_words() {
        for text in ["", "...", "[BLANK_AUDIO]", "(coughs)."] {
            assert!(!has_words(text), "{text}");
        }
        assert!(has_words("Call parse(text)."));
    }
}
