//! Japanese as it sounds. espeak-ng reads kana alone, and calls each kanji "Chinese letter".

use std::path::Path;

use unicode_script::{Script, UnicodeScript};

use super::program;
use crate::text::is_unspaced;

/// `text` in kana, a word at a time, from the `kakasi` program.
pub(super) async fn spelt(kakasi: &Path, text: &str) -> Result<String, String> {
    // It garbles what is outside Japanese character sets, and takes "today" for "hello".
    let text = text.replace(|c: char| !(c.is_ascii_graphic() || is_unspaced(c)), " ");
    let text = text.replace("今日は", "きょう は ");
    let child = program::start(kakasi, &["-i", "utf8", "-o", "utf8", "-JH", "-s"])?;
    let output = program::ask(child, &text).await?;
    let output = String::from_utf8_lossy(&output);
    let words = output.split_whitespace().map(|word| match word {
        "へ" => "え".into(),
        "は" | "には" | "では" | "とは" | "これは" | "それは" | "こんにちは" | "こんばんは" => {
            word.replace('は', "わ")
        }
        _ => word.into(),
    });
    Ok(without_kanji(&words.collect::<Vec<String>>().join(" ")))
}

pub(super) fn without_kanji(text: &str) -> String {
    text.replace(|c: char| c.script() == Script::Han, " ")
}
