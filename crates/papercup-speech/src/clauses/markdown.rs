//! From a piece of one line of Markdown to the words in it.

use pulldown_cmark::{Event, Options, Parser, Tag};

use crate::text::is_unspaced;

/// Put before a piece so that its start is not taken for a list marker or a heading.
const CONTINUATION: &str = "\u{200b} ";

/// Other things in angle brackets, such as the `<String>` of `Vec<String>`, are spoken.
const HTML_TAGS: &str =
    "a b br code details div em hr i img kbd li ol p pre span strong sub summary sup u ul";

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

/// The plain words of `piece`, if it has any.
pub(super) fn speakable(piece: &str, starts_line: bool) -> Option<String> {
    let plain = plain_text(piece, starts_line);
    let mut spoken = String::new();
    for word in plain.split_whitespace() {
        let word = match without_emphasis(word) {
            "|" => ",",
            word if is_unspeakable(word) => &word[word.trim_end_matches(is_mark).len()..],
            word => word,
        };
        // Punctuation that has lost its word joins the one before.
        if word.chars().all(is_mark) {
            if word != "," && !word.is_empty() {
                spoken.truncate(spoken.trim_end_matches([',', ':']).len());
            }
            if !spoken.is_empty() && !spoken.ends_with(is_mark) {
                spoken.push_str(word);
            }
            continue;
        }
        if !spoken.is_empty() {
            spoken.push(' ');
        }
        spoken.push_str(word);
    }
    spoken.contains(char::is_alphanumeric).then_some(spoken)
}

fn plain_text(piece: &str, starts_line: bool) -> String {
    // A block of HTML would swallow the rest of its line.
    let is_block = starts_line && !piece.starts_with('<');
    let source = [if is_block { "" } else { CONTINUATION }, piece].concat();
    let options = Options::ENABLE_STRIKETHROUGH | Options::ENABLE_TASKLISTS;
    let mut text = String::new();
    for event in Parser::new_ext(&source, options) {
        match event {
            Event::Text(words) | Event::Code(words) => text.push_str(&words),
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
    for symbol in text.chars().filter(|&c| !is_invisible(c)) {
        match symbol {
            '|' if !is_or => plain.push_str(" | "),
            '`' => {}
            _ if is_pictograph(symbol) => plain.push(' '),
            // An address in writing without spaces must not take its neighbours with it.
            _ if is_unspaced(previous) != is_unspaced(symbol) && text.contains("://") => {
                plain.extend([' ', symbol]);
            }
            _ => plain.push(symbol),
        }
        previous = symbol;
    }
    // Emphasis that was cut in two, or that CommonMark does not see in such writing.
    plain.replace("**", "").replace("~~", "")
}

fn without_emphasis(word: &str) -> &str {
    if word == "*" {
        return word;
    }
    word.trim_matches(['*', '_'])
}

fn is_mark(symbol: char) -> bool {
    ".,;:!?".contains(symbol)
}

fn is_invisible(symbol: char) -> bool {
    symbol.is_control()
        || matches!(symbol, '\u{200b}' | '\u{200d}' | '\u{20e3}' | '\u{fe00}'..='\u{fe0f}' | '\u{feff}' | '\u{e0020}'..='\u{e007f}')
}

/// Emoji, bullets, arrows and box drawing.
fn is_pictograph(symbol: char) -> bool {
    matches!(symbol, '•' | 'ℹ' | '\u{2190}'..='\u{21ff}' | '\u{2300}'..='\u{23ff}' | '\u{2500}'..='\u{27bf}' | '\u{2b00}'..='\u{2bff}' | '\u{1f000}'..='\u{1faff}')
}

/// `github.com/owner/name`, but neither `example.com` nor `src.old/lib.rs`.
fn is_address(word: &str) -> bool {
    let ending = word.split_once('/').and_then(|(host, _)| host.rsplit_once('.'));
    ending
        .is_some_and(|(_, ending)| ["com", "org", "net", "io", "dev", "co", "ai"].contains(&ending))
}

/// Addresses, table rules, hashes, UUIDs and keys.
fn is_unspeakable(word: &str) -> bool {
    const MIN_ID: usize = 16;
    const MAX_WORD: usize = 100;
    let is_random = |part: &str| {
        let pairs = part.as_bytes().windows(2);
        let switches = pairs.filter(|pair| pair[0].is_ascii_digit() != pair[1].is_ascii_digit());
        part.len() >= MIN_ID && switches.count() >= 5
    };
    let is_uuid =
        |part: &str| part.len() == 36 && part.chars().all(|c| c == '-' || c.is_ascii_hexdigit());
    let bare = word.trim_matches(|c: char| !c.is_alphanumeric());
    word.contains("://")
        || bare.starts_with("www.")
        || is_address(bare)
        || bare.is_empty() && (word.contains("--") || word.contains("===="))
        || word.len() > MAX_WORD && !word.contains(is_unspaced)
        || is_uuid(bare)
        || bare.split(|c: char| !c.is_ascii_alphanumeric()).any(is_random)
}
