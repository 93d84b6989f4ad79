//! Greedy decoding, which checks the tokens of an earlier try many at a time.

use rayon::prelude::*;
use rten_simd::SimdOp;
use rten_vecmath::LogSoftmax;

use super::decoder::Sequence;
use super::hypothesis::looping_tail;
use super::vocabulary::Token;
use crate::Result;

/// How far ahead in the draft a token is looked for, to fall in step with it again.
const REALIGN: usize = 3;

/// A token, and the log of its probability.
#[derive(Clone, Copy)]
pub(super) struct Choice(Token, f32);

/// The likeliest token up to `end` in each row of `logits`.
pub(super) fn choices(logits: &mut [f32], row_len: usize, end: Token) -> Vec<Choice> {
    let choose = |row: &mut [f32]| {
        let scores = LogSoftmax::new_mut(&mut row[..=end]).dispatch();
        let token = best(scores.iter().copied());
        Choice(token, scores[token])
    };
    logits.par_chunks_mut(row_len).map(choose).collect()
}

pub(super) fn best(scores: impl Iterator<Item = f32>) -> usize {
    let better = |best: (usize, f32), next: (usize, f32)| if next.1 > best.1 { next } else { best };
    scores.enumerate().fold((0, f32::MIN), better).0
}

/// Decodes on from `sequence`, whose last tokens are `draft` and whose `choices` are those before
/// and after each of them. Returns the tokens, and the log of the probability of each and of
/// the end.
///
/// The result is that of decoding token by token, whatever the draft. Brackets are not suppressed
/// as is usual: free to write "[Music]", the model invents fewer words.
pub(super) fn generate(
    sequence: &mut Sequence<'_>,
    mut choices: Vec<Choice>,
    mut draft: &[Token],
    end: Token,
    limit: usize,
) -> Result<(Vec<Token>, Vec<f32>)> {
    let start = sequence.len() - draft.len();
    let (mut tokens, mut scores) = (Vec::new(), Vec::new());
    loop {
        let mut proposed = choices.len() - 1;
        let mut is_in_step = false;
        for Choice(token, score) in choices {
            scores.push(score);
            if token == end || tokens.len() == limit {
                return Ok((tokens, scores));
            }
            tokens.push(token);
            if let Some(repeats) = looping_tail(&tokens) {
                tokens.truncate(tokens.len() - repeats);
                return Ok((tokens, scores));
            }
            let found = draft.iter().take(REALIGN).position(|&drafted| drafted == token);
            draft = &draft[found.map_or(0, |index| index + 1)..];
            is_in_step = found.is_some();
            if proposed == 0 || found != Some(0) {
                break;
            }
            proposed -= 1;
        }
        let proposal =
            if is_in_step { &draft[..draft.len().min(limit - tokens.len())] } else { &[] };
        sequence.truncate(start + tokens.len() - 1);
        let fed = [&tokens[tokens.len() - 1..], proposal].concat();
        choices = sequence.feed(&fed, &(0..fed.len()).collect::<Vec<_>>(), |logits, row_len| {
            self::choices(logits, row_len, end)
        })?;
    }
}
