//! A passage of a recording, which may hold several utterances and speakers.
//!
//! Whisper reads a sentence best in its context, but often leaves out one that is repeated or in
//! another voice. So the passage is decoded whole, and then the first words of each utterance are
//! decoded alone. If the whole lacks them, the passage is divided there. It is also divided
//! where the language changes.

use super::Whisper;
use super::hypothesis::Hypothesis;
use super::model::Heard;
use super::timeline::{Change, Scorer, Timeline};
use super::utterance::has_voice;
use crate::job::Job;
use crate::recording::{SECOND, speech_spans};
use crate::{Result, Transcript};

/// Enough to recognise an utterance by.
const OPENING_TOKENS: usize = 6;
const OPENING_LETTERS: usize = 20;
/// The pace of slow speech.
const SAMPLES_PER_TOKEN: usize = SECOND / 3;
/// A longer utterance in which no words were found gets a hearing of its own.
const LONGEST_NOISE: usize = SECOND / 2;
/// One letter in this many may differ between two hearings of the same words.
const LETTERS_PER_SLIP: usize = 3;

/// `usual` is the code of the language that was spoken before.
pub(super) fn transcribe(
    whisper: &Whisper,
    job: &Job,
    samples: &[f32],
    usual: Option<&str>,
) -> Result<Transcript> {
    transcribe_part(whisper, job, samples, usual, None)
}

/// `earlier` is the change of language at which `samples` were cut off, if they were.
fn transcribe_part(
    whisper: &Whisper,
    job: &Job,
    samples: &[f32],
    usual: Option<&str>,
    earlier: Option<Change>,
) -> Result<Transcript> {
    if !has_voice(samples) {
        return Ok(Transcript::default());
    }
    let (model, mut heard) = (&whisper.model, Heard::default());
    model.listen(job, samples, false, &mut heard)?;
    let scorer = Scorer { whisper, job, heard: &heard };
    if let Some(change) = Timeline::of(&scorer, samples)?.change(&scorer, samples, earlier)? {
        return in_two_languages(whisper, job, samples, usual, change);
    }
    let guess =
        Hypothesis { language: whisper.languages.likeliest(usual), ..Hypothesis::default() };
    let whole =
        model.decode(job, &heard, &[], &guess, whisper.languages.chooser(usual, samples))?;
    let whole = model.reconsider(job, &heard, whole)?.transcript(&model.vocabulary);
    Ok(recover_omission(whisper, job, samples, usual, &mut heard, &whole)?.unwrap_or(whole))
}

/// Transcribes each side of `change` by itself.
pub(super) fn in_two_languages(
    whisper: &Whisper,
    job: &Job,
    samples: &[f32],
    usual: Option<&str>,
    change: Change,
) -> Result<Transcript> {
    let (before, after) = samples.split_at(change.at);
    let mut whole = transcribe_part(whisper, job, before, usual, Some(change))?;
    whole.append(transcribe_part(whisper, job, after, usual, Some(change))?);
    Ok(whole)
}

/// A transcript in two parts, if `whole` leaves out an utterance of what was `heard`.
pub(super) fn recover_omission(
    whisper: &Whisper,
    job: &Job,
    samples: &[f32],
    usual: Option<&str>,
    heard: &mut Heard,
    whole: &Transcript,
) -> Result<Option<Transcript>> {
    let Some(cut) = cut_at_omission(whisper, job, samples, heard, whole)? else {
        return Ok(None);
    };
    let usual = whole.language.as_deref().or(usual);
    let mut first = transcribe(whisper, job, &samples[..cut], usual)?;
    first.append(transcribe(whisper, job, &samples[cut..], usual)?);
    Ok(adds_to(&first.text, &whole.text).then_some(first))
}

/// Whether `divided` is `whole` with more words. If it has other words instead, nothing was left
/// out: halting speech is heard worse in pieces.
fn adds_to(divided: &str, whole: &str) -> bool {
    let [divided, whole] = [divided, whole].map(letters_of);
    let added = divided.len().saturating_sub(whole.len());
    let edits = strsim::levenshtein(&String::from_iter(&divided), &String::from_iter(&whole));
    added > 2 * (edits - added) + 1
}

/// Whether `later` has about the first words of `earlier`, and is longer.
pub(super) fn goes_on_from(later: &str, earlier: &str) -> bool {
    let (later, earlier) = (letters_of(later), letters_of(earlier));
    later.len() > earlier.len() + 1
        && after_rough_match(&earlier[..earlier.len().min(OPENING_LETTERS)], &later).is_some()
}

/// The middle of a pause next to the first utterance that `whole` leaves out, if there is one.
fn cut_at_omission(
    whisper: &Whisper,
    job: &Job,
    samples: &[f32],
    heard: &mut Heard,
    whole: &Transcript,
) -> Result<Option<usize>> {
    let utterances = speech_spans(samples, 0);
    let pauses: Vec<usize> = utterances
        .array_windows()
        .map(|[before, after]| before.end.midpoint(after.start))
        .collect();
    if pauses.is_empty() {
        return Ok(None);
    }
    let (model, language) = (&whisper.model, whole.language.as_deref());
    let guess =
        Hypothesis { language: whisper.languages.likeliest(language), ..Hypothesis::default() };
    let letters = letters_of(&whole.text);
    let mut unmatched = &letters[..];
    let edges = [&[0], &pauses[..], &[samples.len()]].concat();
    for (utterance, &[start, end]) in utterances.iter().zip(edges.array_windows()) {
        // Given more tokens than the utterance has, the model repeats it or makes up a sequel.
        heard.focus(start..end, (utterance.len() / SAMPLES_PER_TOKEN).clamp(3, OPENING_TOKENS));
        let choose = whisper.languages.chooser(language, &samples[start..end]);
        let opening = model.decode(job, heard, &[], &guess, choose)?.transcript(&model.vocabulary);
        let rest = match opening.text.as_str() {
            // Amid other speech, the model may find no words where it would alone.
            "" => (utterance.len() < LONGEST_NOISE).then_some(unmatched),
            text => after_rough_match(&letters_of(text), unmatched),
        };
        let Some(rest) = rest else {
            return Ok(Some(start.max(pauses[0])));
        };
        unmatched = rest;
    }
    Ok(None)
}

/// In lower case, with one space at the start and for each run of other symbols.
fn letters_of(text: &str) -> Vec<char> {
    let letter_or_space = |symbol: char| if symbol.is_alphanumeric() { symbol } else { ' ' };
    let mut letters: Vec<char> =
        format!(" {text}").to_lowercase().chars().map(letter_or_space).collect();
    letters.dedup_by(|a, b| [*a, *b] == [' '; 2]);
    letters
}

/// What follows the first place where `text` has about the letters of `wanted`.
fn after_rough_match<'a>(wanted: &[char], text: &'a [char]) -> Option<&'a [char]> {
    let slips = wanted.iter().filter(|&&letter| letter != ' ').count() / LETTERS_PER_SLIP;
    let wanted = String::from_iter(wanted);
    let len = wanted.chars().count();
    let matches = |&start: &usize| {
        strsim::levenshtein(&wanted, &String::from_iter(text[start..].iter().take(len))) <= slips
    };
    let start = (0..text.len()).find(matches)?;
    // The last letters that were compared may already be those of the next utterance.
    Some(text.get(start + len - slips - 1..).unwrap_or_default())
}
