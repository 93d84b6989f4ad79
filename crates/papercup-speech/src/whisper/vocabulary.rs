//! Whisper's tokens: byte sequences, then markers for the end, the start, languages and tasks.

use std::collections::HashMap;
use std::sync::OnceLock;

use serde::Deserialize;

pub(super) type Token = usize;

/// The parts of `tokenizer.json` that decoding needs.
#[derive(Deserialize)]
pub(super) struct TokenizerFile {
    added_tokens: Vec<AddedToken>,
    model: TokenizerModel,
}

#[derive(Deserialize)]
struct AddedToken {
    id: Token,
    content: String,
}

#[derive(Deserialize)]
struct TokenizerModel {
    vocab: HashMap<String, Token>,
}

/// English-only models have one token fewer than this.
const MULTILINGUAL_SIZE: usize = 51_865;
const MOST_PROMPT_TOKENS: usize = 64;

pub(super) struct Vocabulary {
    /// The text tokens, which are all those before `end`, in byte-level spelling.
    spellings: Vec<String>,
    /// The same, in the order of their spellings. Only a prompt needs it.
    sorted: OnceLock<Vec<Token>>,
    pub(super) end: Token,
    pub(super) no_speech: Token,
    /// Codes and tokens, English first.
    pub(super) languages: Vec<(String, Token)>,
    previous: Token,
    pub(super) start: Token,
    transcribe: Token,
    no_timestamps: Token,
    is_multilingual: bool,
}

impl Vocabulary {
    /// `None` unless the file has Whisper's markers, within a model of `size` tokens.
    pub(super) fn new(file: TokenizerFile, size: usize) -> Option<Self> {
        let markers: HashMap<&str, Token> = (file.added_tokens.iter())
            .filter(|token| token.id < size)
            .filter_map(|token| {
                let name = token.content.strip_prefix("<|")?.strip_suffix("|>")?;
                Some((name, token.id))
            })
            .collect();
        let marker = |name| markers.get(name).copied();
        let end = marker("endoftext")?;
        let is_multilingual = size >= MULTILINGUAL_SIZE;
        let english = marker("en")?;
        let last = if is_multilingual { marker("translate")? } else { english + 1 };
        let mut languages: Vec<_> = (markers.iter())
            .filter(|(_, token)| (english..last).contains(token))
            .map(|(&code, &token)| (code.to_owned(), token))
            .collect();
        languages.sort_by_key(|&(_, token)| token);

        let mut spellings = vec![String::new(); end];
        for (spelling, token) in file.model.vocab.into_iter().filter(|entry| entry.1 < end) {
            spellings[token] = spelling;
        }
        Some(Self {
            spellings,
            sorted: OnceLock::new(),
            end,
            no_speech: marker("nospeech").or(marker("nocaptions"))?,
            languages: Some(languages).filter(|languages| !languages.is_empty())?,
            previous: marker("startofprev")?,
            start: marker("startoftranscript")?,
            transcribe: marker("transcribe")?,
            no_timestamps: marker("notimestamps")?,
            is_multilingual,
        })
    }

    /// The tokens that ask for a plain transcript in `language`.
    pub(super) fn opening(&self, language: Token) -> Vec<Token> {
        if self.is_multilingual {
            vec![self.start, language, self.transcribe, self.no_timestamps]
        } else {
            vec![self.start, self.no_timestamps]
        }
    }

    pub(super) fn code_of(&self, language: Token) -> Option<&str> {
        self.languages.iter().find(|(_, token)| *token == language).map(|(code, _)| code.as_str())
    }

    /// The tokens that present `names` as what was said before; none without names.
    pub(super) fn prompt(&self, names: &[&str]) -> Vec<Token> {
        if names.is_empty() {
            return Vec::new();
        }
        let text = format!(" {}.", names.join(", "));
        let kind = |c: char| (c.is_alphabetic(), c.is_numeric());
        let symbols: Vec<char> = text.chars().collect();
        let pieces = symbols.chunk_by(|&a, &b| a == ' ' || b != ' ' && kind(a) == kind(b));
        let tokens = pieces.flat_map(|piece| self.merge(&String::from_iter(piece)));
        [self.previous].into_iter().chain(tokens).take(MOST_PROMPT_TOKENS).collect()
    }

    /// Whether `word`, or its stem, is so common that it has a token of its own.
    pub(super) fn is_common(&self, word: &str) -> bool {
        let word = format!(" {}", word.to_lowercase());
        let stems = ["s", "ed", "ing"].into_iter().filter_map(|ending| word.strip_suffix(ending));
        stems.chain([word.as_str()]).any(|stem| self.merge(stem).len() == 1)
    }

    /// Whether `word` is two common ones run together, as Whisper sometimes writes them.
    pub(super) fn is_compound(&self, word: &str) -> bool {
        let mut splits =
            (2..word.len().saturating_sub(1)).filter_map(|at| word.split_at_checked(at));
        splits.any(|(first, second)| self.is_common(first) && self.is_common(second))
    }

    /// Byte-pair encoding, in which a token's number is also the rank of its merge.
    fn merge(&self, piece: &str) -> Vec<Token> {
        let sorted = self.sorted.get_or_init(|| {
            let mut tokens: Vec<Token> = (0..self.end).collect();
            tokens.sort_unstable_by_key(|&token| &self.spellings[token]);
            tokens
        });
        let find = |spelling: &str| {
            let index = sorted.binary_search_by_key(&spelling, |&token| &self.spellings[token]);
            index.ok().map(|index| sorted[index])
        };
        let mut parts: Vec<String> = piece.bytes().map(|byte| symbol_of(byte).into()).collect();
        let rank = |(index, pair): (usize, &[String])| Some((find(&pair.concat())?, index));
        while let Some((_, index)) = parts.windows(2).enumerate().filter_map(rank).min() {
            let second = parts.remove(index + 1);
            parts[index] += &second;
        }
        parts.iter().filter_map(|part| find(part)).collect()
    }

    pub(super) fn text(&self, tokens: &[Token]) -> String {
        let spelled = tokens.iter().flat_map(|&token| self.spellings[token].chars());
        let bytes: Vec<u8> = spelled.filter_map(byte_of).collect();
        bytes.utf8_chunks().map(|chunk| chunk.valid()).collect()
    }
}

/// Byte-level BPE spells a printable byte as itself, and these as U+0100 onwards.
fn unprintable() -> impl Iterator<Item = u8> {
    (0..=0x20).chain(0x7f..=0xa0).chain([0xad])
}

fn byte_of(symbol: char) -> Option<u8> {
    match (symbol as usize).checked_sub(0x100) {
        None => Some(symbol as u8),
        Some(index) => unprintable().nth(index),
    }
}

fn symbol_of(byte: u8) -> char {
    let mut stand_ins = unprintable().zip('\u{100}'..);
    stand_ins.find(|&(other, _)| other == byte).map_or(byte.into(), |(_, symbol)| symbol)
}
