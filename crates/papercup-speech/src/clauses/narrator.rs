//! Puts the tokens of a reply into words, in the reply's language.
//!
//! A status is always said. A link, an id or a code block is pointed to on the screen, and more
//! briefly each time.

use super::token::{Token, is_mark};
use crate::ReplyLanguage;
use crate::language::{ENGLISH, Term};
use crate::text::{ends_sentence, final_mark};

/// English words after which an id needs no name of its own: "commit shown on screen".
const ID_LABELS: &str = "checksum commit container digest hash id image is job key message request \
    revision run session sha token trace uuid was";
/// English words that already say what a tick, or a cross, beside them would.
const SUCCESSES: &str = "complete completed done fixed okay pass passed passes passing success";
const FAILURES: &str = "fail failing fails failure";

/// What came before, on the current line.
#[derive(Debug, Default)]
struct Line {
    /// The last word that was said, with its punctuation.
    last_word: String,
    has_status: bool,
    /// Whether its statuses come before what they are about.
    statuses_lead: bool,
}

#[derive(Debug)]
pub(super) struct Narrator {
    language: ReplyLanguage,
    line: Line,
    /// How often each has been met in this reply.
    links: usize,
    ids: usize,
    code_blocks: usize,
}

impl Default for Narrator {
    fn default() -> Self {
        Self::new(ReplyLanguage::new(None))
    }
}

impl Narrator {
    pub(super) fn new(language: ReplyLanguage) -> Self {
        Self { language, line: Line::default(), links: 0, ids: 0, code_blocks: 0 }
    }

    /// What is said for a code block, if anything.
    pub(super) fn code_block(&mut self) -> Option<String> {
        self.code_blocks += 1;
        let term = [Term::CodeOnScreen, Term::MoreOnScreen].get(self.code_blocks - 1)?;
        Some(capitalised(self.word_for(*term)) + ".")
    }

    /// The clause for a piece of a line, if it has any words.
    pub(super) fn clause(&mut self, tokens: &[Token<'_>], ends_line: bool) -> Option<String> {
        let words = tokens.iter().filter_map(|token| match token {
            Token::Word(word) => Some(*word),
            _ => None,
        });
        self.language.follow(&words.collect::<Vec<_>>().join(" "));

        let mut clause = String::new();
        for (at, &token) in tokens.iter().enumerate() {
            let rest = &tokens[at + 1..];
            match token {
                Token::Word(word) => self.say(&mut clause, word),
                Token::Marks(marks) => self.punctuate(&mut clause, marks),
                // A row of the same symbol is said once.
                Token::Status(_) if rest.first() == Some(&token) => {}
                Token::Status(status) => self.status(&mut clause, status, rest),
                Token::Arrow if self.is_mid_phrase() => match self.word_for(Term::To) {
                    "," => self.punctuate(&mut clause, ","),
                    word => self.say(&mut clause, word),
                },
                Token::Arrow => {}
                Token::Unspeakable(kind) => self.point_to(&mut clause, kind, rest),
            }
        }
        if ends_line {
            // Without a full stop, a status could be heard as the next line's.
            if self.line.has_status {
                self.end_sentence(&mut clause);
            }
            self.line = Line::default();
        }
        clause.contains(char::is_alphanumeric).then_some(clause)
    }

    fn status(&mut self, clause: &mut String, status: Term, rest: &[Token<'_>]) {
        let next = next_word(rest);
        let has_subject = next.is_some() || matches!(rest.first(), Some(Token::Unspeakable(_)));
        // "Build: ✅ Tests: ❌"
        let is_value =
            self.line.last_word.ends_with(':') && next.is_some_and(|it| it.ends_with(':'));
        let leads = has_subject && !is_value && (self.line.statuses_lead || !self.is_mid_phrase());
        let word = self.word_for(status);
        self.line.has_status = true;
        if leads {
            if self.line.statuses_lead {
                self.end_sentence(clause);
            }
            self.line.statuses_lead = true;
            if !next.is_some_and(|next| says_the_same(next, status, word)) {
                self.say(clause, &(capitalised(word) + ":"));
            }
            return;
        }
        if !(self.is_mid_phrase() && says_the_same(&self.line.last_word, status, word)) {
            self.say(clause, word);
        }
        if !matches!(rest.first(), None | Some(Token::Marks(_))) {
            self.punctuate(clause, ",");
        }
    }

    fn point_to(&mut self, clause: &mut String, kind: Term, rest: &[Token<'_>]) {
        let count = if kind == Term::Link { &mut self.links } else { &mut self.ids };
        let earlier = *count;
        *count += 1;
        let name = self.word_for(kind);
        let is_labelled = kind == Term::Id
            && self.code() == ENGLISH.code
            && is_listed(ID_LABELS, &self.line.last_word);
        // A sentence would have a hole without it. A list would not.
        let is_needed = self.is_mid_phrase()
            || kind == Term::Link
                && next_word(rest).is_some_and(|next| next.starts_with(char::is_lowercase));
        let words = match earlier {
            _ if is_labelled && (earlier == 0 || is_needed) => "shown on screen".into(),
            0 => [name, self.word_for(Term::OnScreen)].concat(),
            _ if is_needed => name.into(),
            1 => self.word_for(Term::MoreOnScreen).into(),
            _ => return,
        };
        self.say(clause, &words);
        if !is_needed && next_word(rest).is_some() {
            self.punctuate(clause, ",");
        }
    }

    fn say(&mut self, clause: &mut String, words: &str) {
        if !clause.is_empty() {
            clause.push(' ');
        }
        clause.push_str(words);
        words.clone_into(&mut self.line.last_word);
    }

    /// Punctuation that has lost its word joins the one before.
    fn punctuate(&mut self, clause: &mut String, marks: &str) {
        if marks != "," {
            clause.truncate(clause.trim_end_matches([',', ':']).len());
        }
        if !clause.is_empty() && !clause.ends_with(is_mark) {
            clause.push_str(marks);
        }
        self.line.last_word.push(',');
    }

    fn end_sentence(&mut self, clause: &mut String) {
        if !final_mark(clause).is_some_and(ends_sentence) {
            self.punctuate(clause, ".");
        }
    }

    /// Whether the last thing said was a word with no punctuation after it.
    fn is_mid_phrase(&self) -> bool {
        let word = &self.line.last_word;
        word.contains(char::is_alphanumeric) && final_mark(word).is_none()
    }

    fn code(&self) -> &'static str {
        self.language.present().unwrap_or(ENGLISH.code)
    }

    fn word_for(&self, term: Term) -> &'static str {
        term.in_language(self.code())
    }
}

fn next_word<'a>(rest: &[Token<'a>]) -> Option<&'a str> {
    match rest.first() {
        Some(Token::Word(word)) => Some(word),
        _ => None,
    }
}

/// Whether `neighbour` says `status`, whose own word is `word`.
fn says_the_same(neighbour: &str, status: Term, word: &str) -> bool {
    let synonyms = match status {
        Term::Ok => SUCCESSES,
        Term::Failed => FAILURES,
        _ => "",
    };
    neighbour.trim_end_matches(is_mark).to_lowercase() == word.to_lowercase()
        || is_listed(synonyms, neighbour)
}

fn is_listed(list: &str, word: &str) -> bool {
    let word = word.trim_end_matches(is_mark);
    list.split_whitespace().any(|entry| entry.eq_ignore_ascii_case(word))
}

fn capitalised(words: &str) -> String {
    let mut letters = words.chars();
    letters.next().into_iter().flat_map(char::to_uppercase).chain(letters).collect()
}
