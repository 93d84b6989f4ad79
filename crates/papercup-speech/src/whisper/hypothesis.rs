//! Tells what was said from what the model made up.

use super::language::Rival;
use super::names::is_in_word;
use super::vocabulary::{Token, Vocabulary};
use crate::Transcript;
use crate::sound_tags::{has_words, without_sound_tags};

/// The decoder's output, before it is believed.
#[derive(Debug, Default, Clone)]
pub(super) struct Hypothesis {
    pub(super) tokens: Vec<Token>,
    pub(super) language: Token,
    pub(super) rival: Option<Rival>,
    pub(super) language_probability: f32,
    pub(super) no_speech_probability: f32,
    /// The log of the probability of each token, and of the end.
    pub(super) scores: Vec<f32>,
}

impl Hypothesis {
    pub(super) fn transcript(&self, vocabulary: &Vocabulary) -> Transcript {
        let text = vocabulary.text(&self.tokens);
        if self.is_invented() || !has_words(&text) {
            return Transcript::default();
        }
        let text = without_sound_tags(&text);
        let language = vocabulary.code_of(self.language).map(Into::into);
        Transcript { text, language, may_be_cut_off: self.may_be_cut_off() }
    }

    /// The words that have a token which the model thought less likely than not.
    pub(super) fn doubted_words(&self, vocabulary: &Vocabulary) -> Vec<String> {
        let mut letters = Vec::new();
        for (&token, score) in self.tokens.iter().zip(&self.scores) {
            letters.extend(vocabulary.text(&[token]).chars().map(|it| (it, score.exp() < 0.5)));
        }
        let words = letters.split(|&(letter, _)| !is_in_word(letter));
        let doubted = words.filter(|word| word.iter().any(|&(_, is_doubted)| is_doubted));
        doubted.map(|word| word.iter().map(|&(letter, _)| letter).collect()).collect()
    }

    pub(super) fn log_probability(&self) -> f32 {
        self.scores.iter().sum()
    }

    pub(super) fn mean_score(&self) -> f32 {
        self.log_probability() / self.scores.len() as f32
    }

    /// Speech that breaks off leaves the model unsure of its last word, the mark after that, and
    /// the end. Of a word or two it is unsure anyway.
    fn may_be_cut_off(&self) -> bool {
        let ending = self.scores.last_chunk::<3>().filter(|_| self.tokens.len() > 3);
        ending.is_some_and(|scores| scores.iter().sum::<f32>().exp() < 0.3)
    }

    /// A slurred "yes" can score 0.7 for no speech, as noise does, but it still has a language.
    fn is_invented(&self) -> bool {
        let is_guess = self.language_probability < 0.2 || self.mean_score() < -1.5;
        self.no_speech_probability > if is_guess { 0.6 } else { 0.8 }
    }
}

/// If `tokens` end in more repeats than people make, how many tokens the repeats are.
pub(super) fn looping_tail(tokens: &[Token]) -> Option<usize> {
    const MIN_COPIES: usize = 4;
    const MIN_LOOP_TOKENS: usize = 24;
    (1..=tokens.len() / MIN_COPIES).find_map(|period| {
        let pairs = tokens.iter().rev().zip(tokens.iter().rev().skip(period));
        let repeats = pairs.take_while(|(a, b)| a == b).count();
        (repeats + period >= MIN_LOOP_TOKENS.max(MIN_COPIES * period)).then_some(repeats)
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_loop_is_cut_to_one_copy_but_a_repeated_word_is_no_loop() {
        let looping = [vec![1, 2], [7, 8, 9].repeat(8)].concat();
        assert_eq!(looping_tail(&looping), Some(21));
        assert_eq!(looping_tail(&[5, 6].repeat(5)), None);
        assert_eq!(looping_tail(&(0..100).collect::<Vec<_>>()), None);
    }
}
