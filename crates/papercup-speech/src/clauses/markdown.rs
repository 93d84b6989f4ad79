//! From a piece of one line of Markdown to the words in it.

use pulldown_cmark::{Event, Options, Parser, Tag, TextMergeStream};

use super::token::{ARROW, status_of, unspeakable_kind};
use crate::text::is_unspaced;

/// Put before a piece so that its start is not taken for a list marker or a heading.
const CONTINUATION: &str = "\u{200b} ";

/// Other things in angle brackets, such as the `<String>` of `Vec<String>`, are spoken.
const HTML_TAGS: &str =
    "a b br code details div em hr i img kbd li ol p pre span strong sub summary sup u ul";

/// Statuses that are typed in plain characters, and the symbols that they stand for.
const TYPED_STATUSES: [(&str, &str); 12] = [
    ("[x]", "☑"),
    ("[X]", "☑"),
    ("[ ]", "☐"),
    ("[-]", "⏳"),
    ("[~]", "⏳"),
    ("[✓]", "✓"),
    ("[✗]", "✗"),
    (":white_check_mark:", "✅"),
    (":heavy_check_mark:", "✅"),
    (":x:", "❌"),
    (":no_entry:", "⛔"),
    (":warning:", "⚠"),
];

/// Whether `markdown` ends within inline code or a link's text, which must be parsed whole.
pub(super) fn is_inside_span(markdown: &str) -> bool {
    let mut open_ticks = None;
    let mut in_brackets = false;
    for run in markdown.as_bytes().chunk_by(|a, b| a == b) {
        match (run[0], open_ticks) {
            (b'`', None) => open_ticks = Some(run.len()),
            (b'`', Some(len)) if len == run.len() => open_ticks = None,
            (b'[' | b']', None) => in_brackets = run[0] == b'[',
            _ => {}
        }
    }
    open_ticks.is_some() || in_brackets
}

/// Whether a line so far has only markers such as `>`, `##` or `1.`.
pub(super) fn is_only_markers(line: &str) -> bool {
    let is_number = |word: &str| {
        let digits = word.trim_matches('*').strip_suffix(['.', ')']);
        digits.is_some_and(|digits| digits.len() <= 2 && digits.parse::<u8>().is_ok())
    };
    (line.split(' ')).all(|word| is_number(word) || word.chars().all(|c| "#>-*+".contains(c)))
}

/// The text of `piece`, with space around each symbol that is a token of its own.
pub(super) fn plain_text(piece: &str, starts_line: bool) -> String {
    // A block of HTML would swallow the rest of its line.
    let is_block = starts_line && !piece.starts_with('<');
    let source = [if is_block { "" } else { CONTINUATION }, piece].concat();
    let options = Options::ENABLE_STRIKETHROUGH;
    let mut text = String::new();
    for event in TextMergeStream::new(Parser::new_ext(&source, options)) {
        match event {
            Event::Text(words) => push_with_statuses(&mut text, &words),
            Event::Code(words) => text.push_str(&words),
            Event::InlineHtml(tag) | Event::Html(tag) => {
                let inner = tag.trim_matches(['<', '/', '>']);
                let name = inner.split(' ').next().unwrap_or(inner);
                text.push(' ');
                if !HTML_TAGS.split(' ').any(|known| known == name) && !name.starts_with('!') {
                    text.push_str(inner);
                }
            }
            // An answer such as "42." is a list with one empty item.
            Event::Start(Tag::List(Some(_))) if piece.trim_end().split(' ').count() == 1 => {
                text.push_str(piece);
            }
            _ => {}
        }
    }
    let mut plain = String::with_capacity(text.len());
    let mut previous = ' ';
    let is_or =
        text.contains(" || ") && text.matches('|').count() == 2 * text.matches("||").count();
    let has_unspeakable = text.contains(is_unspaced)
        && text.split(|c| c == ' ' || is_unspaced(c)).any(|word| unspeakable_kind(word).is_some());
    for symbol in text.chars().filter(|&c| !is_invisible(c)) {
        match symbol {
            '|' if !is_or => plain.push_str(" | "),
            '`' => {}
            // Test runners mark their lines with these.
            '×' if plain.is_empty() && text.starts_with("× ") => plain.push_str("✗ "),
            '√' if plain.is_empty() && text.starts_with("√ ") => plain.push_str("✓ "),
            '→' | '⇒' | '➜' | '➡' | '⟶' => plain.extend([' ', ARROW, ' ']),
            // The brackets of "(✅)" would be left as words.
            _ if status_of(symbol).is_some() => {
                plain.truncate(plain.trim_end_matches(['(', '[']).len());
                plain.extend([' ', symbol, ' ']);
            }
            ')' | ']' if status_of(previous).is_some() => {}
            _ if is_pictograph(symbol) => plain.push(' '),
            // An address or an id in writing without spaces must not take its neighbours with it.
            _ if is_unspaced(previous) != is_unspaced(symbol) && has_unspeakable => {
                plain.extend([' ', symbol]);
            }
            _ => plain.push(symbol),
        }
        previous = symbol;
    }
    // Emphasis that was cut in two, or that CommonMark does not see in such writing.
    plain.replace("**", "").replace("~~", "")
}

/// Adds `words` to `text`, with a symbol for each typed status. The `[x]` of `a[x]` is none.
fn push_with_statuses(text: &mut String, mut words: &str) {
    while let Some(next) = words.chars().next() {
        let can_start = text.is_empty() || text.ends_with([' ', '|']);
        let typed = TYPED_STATUSES.iter().find(|(typed, _)| can_start && words.starts_with(typed));
        let first = &words[..next.len_utf8()];
        let (written, meant) = typed.copied().unwrap_or((first, first));
        text.push_str(meant);
        words = &words[written.len()..];
    }
}

fn is_invisible(symbol: char) -> bool {
    symbol.is_control()
        || matches!(symbol, '\u{200b}' | '\u{200d}' | '\u{20e3}' | '\u{fe00}'..='\u{fe0f}' | '\u{feff}' | '\u{e0020}'..='\u{e007f}')
}

/// Emoji, bullets, arrows and box drawing.
fn is_pictograph(symbol: char) -> bool {
    matches!(symbol, '•' | 'ℹ' | '\u{2190}'..='\u{21ff}' | '\u{2300}'..='\u{23ff}' | '\u{2500}'..='\u{27bf}' | '\u{2b00}'..='\u{2bff}' | '\u{1f000}'..='\u{1faff}')
}
