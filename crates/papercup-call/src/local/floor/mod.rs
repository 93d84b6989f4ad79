//! Turn-taking: who has the floor. No I/O and no clock; time is the position in the caller's audio.

#[cfg(test)]
mod tests;

use std::{collections::VecDeque, mem, ops::Range};

use papercup_audio::SampleRate;
use papercup_speech::Activity;

use super::unfinished::Ending;
use crate::yes_or_no::plain;

pub(super) const fn ms(milliseconds: u64) -> u64 {
    milliseconds * SampleRate::SPEECH.hz() as u64 / 1000
}

/// Voice detection fires a little after a soft first sound.
const LEAD_IN: u64 = ms(300);
/// Over other voices it fires only at the first loud syllable.
const LEAD_IN_OVER_BACKGROUND: u64 = ms(600);
/// This much of what may be speech silences the reply, before it is sure.
const STIR: u64 = ms(48);
/// What may be speech holds back the end of a turn for this long at most.
const LONGEST_STIR: u64 = ms(300);
/// The new speech that makes another draft worth its cost.
const DRAFT_STEP: u64 = ms(700);
/// With drafts, this much silence starts the try that may turn out to be the last.
const LULL: u64 = ms(48);
/// A background hides soft sounds, so short lulls are common in the middle of a sentence.
const LULL_OVER_BACKGROUND: u64 = ms(96);
/// The silence that ends a turn.
const END_OF_TURN: u64 = ms(500);
/// The same, when there may be more to come, and when there surely is.
const BENEFIT_OF_DOUBT: u64 = ms(1_100);
const TIME_TO_THINK: u64 = ms(2_000);
/// Someone who forgets their closing word is still answered, after this long.
const WAIT_FOR_CLOSING_WORD: u64 = ms(4_000);
/// A guess is made this long before the turn would end, at most: enough to have a reply ready.
const HEAD_START: u64 = ms(600);
/// After this much speech, a pause ends a part, whose words are then final.
const LONG_PART: u64 = ms(8_000);
/// Without any pause, a part is cut here, inside what Whisper can take at once.
const LONGEST_PART: u64 = ms(25_000);
/// Speech that goes on and on, as a radio's does, is handed over after this long.
const LONGEST_UTTERANCE: u64 = ms(600_000);
/// How far back the start of speech can lie when it is reported, with its lead-in.
const LOOK_BACK: u64 = ms(2_000);

/// What a transcription came to.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub(crate) struct Words {
    /// Empty if there was no speech.
    pub(crate) text: String,
    pub(crate) language: Option<String>,
    pub(crate) ending: Ending,
}

impl Words {
    /// Two hearings of the same speech often differ in punctuation.
    fn is_same_as(&self, other: &Self) -> bool {
        plain(&self.text) == plain(&other.text)
    }
}

/// What the call must do.
#[derive(Debug, Clone, PartialEq, Eq)]
pub(crate) enum Order {
    /// The caller may be about to speak: keep the reply silent.
    Duck,
    /// The caller is speaking.
    Hold {
        since: u64,
    },
    /// It was not speech: let the reply go on.
    Release,
    /// Replaces the transcription of audio with the same start, if one is running.
    Transcribe {
        audio: Range<u64>,
        is_draft: bool,
    },
    /// The caller has probably finished. An `Answer` with the same words or a `Retract` follows.
    Guess {
        words: Words,
        ended_at: u64,
    },
    Retract,
    /// The caller has finished.
    Answer {
        words: Words,
        ended_at: u64,
    },
}

#[derive(Debug, Clone, Copy, Default)]
enum Caller {
    #[default]
    Quiet,
    Stirring,
    Speaking,
    Paused {
        since: u64,
    },
}

/// A stretch of an utterance that is transcribed as one, and the latest try at it.
#[derive(Debug)]
struct Part {
    audio: Range<u64>,
    /// Where the silence began in which the try was made, unless it is a draft.
    lull: Option<u64>,
    /// `None` while the try is running.
    words: Option<Words>,
    /// Where the caller ended their turn with this part, if they did.
    ends_turn: Option<u64>,
}

#[derive(Debug, Default)]
pub(crate) struct Floor {
    /// Whether to transcribe while the caller speaks.
    pub(crate) drafts: bool,
    /// Whether voice detection is keeping other voices out.
    pub(crate) has_background: bool,
    now: u64,
    /// For how long the sound has been at odds with the last voice activity.
    wavered: u64,
    caller: Caller,
    /// Where the current utterance began, its words that are final, and its other parts, of which
    /// the last can still grow.
    began: u64,
    said: Words,
    parts: VecDeque<Part>,
    /// Where the last part that counts ends. No audio is in two parts.
    covered: u64,
    /// The guess that is out, and where its words ended. A brief sound without new words leaves
    /// it standing.
    guess: Option<(Words, u64)>,
    /// The sound that goes on had no words, or follows a closing word. Only words hold the reply again.
    in_noise: bool,
    is_pushed: bool,
    orders: VecDeque<Order>,
}

impl Floor {
    /// The caller's audio has reached `now`, with this voice activity since the last call. From
    /// `wavering` on, it has been at odds with the last activity.
    pub(crate) fn advance(
        &mut self,
        now: u64,
        activity: impl IntoIterator<Item = Activity>,
        wavering: Option<u64>,
    ) {
        self.now = now;
        for change in activity {
            match change {
                Activity::Started { at } => self.speech_started(at),
                Activity::Stopped { at } => self.speech_stopped(at),
            }
        }
        self.wavered = wavering.map_or(0, |since| now - since);
        match self.caller {
            Caller::Quiet if self.is_stirring() && self.wavered >= STIR => {
                self.order(Order::Duck, Caller::Stirring);
            }
            Caller::Stirring if !self.is_stirring() => self.order(Order::Release, Caller::Quiet),
            Caller::Speaking => self.follow_speech(),
            _ => {}
        }
        self.settle();
    }

    /// No more audio will come, which ends the turn.
    pub(crate) fn input_ended(&mut self) {
        self.speech_stopped(self.now);
        self.advance(self.now + WAIT_FOR_CLOSING_WORD, [], None);
    }

    /// The talk key is pushed. A turn begins here, in place of any sound that was under way.
    pub(crate) fn push_key(&mut self) {
        while self.parts.pop_back_if(|part| part.ends_turn.is_none()).is_some() {}
        if self.parts.is_empty() {
            self.said = Words::default();
            self.retract_unless(&Words::default());
        }
        (self.began, self.in_noise, self.is_pushed) = (self.now, false, true);
        self.order(Order::Hold { since: self.now }, Caller::Speaking);
        self.begin_part(self.now);
    }

    /// The talk key is let go, so no silence is waited for.
    pub(crate) fn release_key(&mut self) {
        self.is_pushed = false;
        self.speech_stopped(self.now);
        if let Some(last) = self.parts.back() {
            self.end_turn_with(&last.audio.clone());
        }
        self.settle();
    }

    /// The caller has ended their turn in this `audio`, which was last ordered to be transcribed.
    pub(crate) fn end_turn_with(&mut self, audio: &Range<u64>) {
        let Some(part) = self.parts.iter_mut().rfind(|part| part.audio == *audio) else { return };
        part.ends_turn = Some(part.lull.unwrap_or(audio.end));
        if self.parts.back().is_some_and(|last| last.ends_turn.is_some()) {
            self.begin_part(audio.end);
        }
    }

    /// The result of an [`Order::Transcribe`].
    pub(crate) fn transcribed(&mut self, audio: &Range<u64>, words: Words) {
        if let Some(part) = self.parts.iter_mut().find(|part| part.audio == *audio) {
            if self.in_noise && !words.text.is_empty() {
                self.in_noise = false;
                self.orders.push_back(Order::Hold { since: self.began });
            }
            part.words = Some(words);
        }
        self.settle();
    }

    pub(crate) fn next_order(&mut self) -> Option<Order> {
        self.orders.pop_front()
    }

    /// Whether the caller has nothing under way.
    pub(crate) fn is_quiet(&self) -> bool {
        matches!(self.caller, Caller::Quiet)
    }

    /// No later order will ask for audio from before this position.
    pub(crate) fn needs_audio_from(&self) -> u64 {
        let recent = self.now.saturating_sub(LOOK_BACK);
        self.parts.back().map_or(recent, |part| part.audio.start.min(recent))
    }

    fn is_stirring(&self) -> bool {
        (1..LONGEST_STIR).contains(&self.wavered)
    }

    fn is_lull(&self) -> bool {
        self.wavered >= if self.has_background { LULL_OVER_BACKGROUND } else { LULL }
    }

    fn order(&mut self, order: Order, caller: Caller) {
        self.orders.push_back(order);
        self.caller = caller;
    }

    fn speech_started(&mut self, at: u64) {
        match self.caller {
            Caller::Speaking => return,
            Caller::Quiet | Caller::Stirring => {
                (self.began, self.in_noise) = (at, false);
                self.orders.push_back(Order::Hold { since: at });
            }
            Caller::Paused { .. } => {}
        }
        self.caller = Caller::Speaking;
        // Whisper hears a sentence better whole than in pieces.
        if self.parts.back().is_none_or(|last| self.now - last.audio.start >= LONG_PART) {
            let lead_in = if self.has_background { LEAD_IN_OVER_BACKGROUND } else { LEAD_IN };
            self.begin_part(at.saturating_sub(lead_in).max(self.covered));
        }
    }

    fn speech_stopped(&mut self, at: u64) {
        if let Caller::Speaking = self.caller {
            self.try_part(Some(at));
            self.caller = Caller::Paused { since: at };
        }
    }

    fn follow_speech(&mut self) {
        // Preparing a reply that will not be wanted would slow the drafts.
        let sounded_until = self.now - self.wavered;
        self.retract_if(|_, ended_at| sounded_until > ended_at + END_OF_TURN);
        let Some(part) = self.parts.back() else { return };
        let length = self.now - part.audio.start;
        let is_lull = self.is_lull();
        if length >= LONGEST_PART || is_lull && length >= LONGEST_PART - LONG_PART {
            self.try_part(Some(self.now));
            self.begin_part(self.now);
        } else if self.drafts && is_lull {
            self.try_part(Some(self.now - self.wavered));
        } else if self.drafts && self.wavered == 0 && part.words.is_some() {
            let new_speech =
                self.now - part.audio.end.max(part.audio.start + LEAD_IN).min(self.now);
            if new_speech >= DRAFT_STEP {
                self.try_part(None);
            }
        }
    }

    fn begin_part(&mut self, at: u64) {
        let words = Some(Words::default());
        self.parts.push_back(Part { audio: at..at, lull: None, words, ends_turn: None });
    }

    /// Transcribes the last part up to now, unless that has been done in this lull or it is all lull.
    fn try_part(&mut self, lull: Option<u64>) {
        let has_news =
            |part: &&mut Part| lull.is_none_or(|at| part.lull != lull && at > part.audio.start);
        if let Some(part) = self.parts.back_mut().filter(has_news) {
            (part.audio.end, part.lull, part.words) = (self.now, lull, None);
            self.covered = self.now;
            let (audio, is_draft) = (part.audio.clone(), lull.is_none());
            self.orders.push_back(Order::Transcribe { audio, is_draft });
        }
    }

    /// Takes in the parts that are final, and ends the turn if nothing is left to wait for.
    fn settle(&mut self) {
        self.take_final_parts();
        let [Part { words: Some(last), lull, .. }] = &*self.parts.make_contiguous() else { return };
        let (words, lull) = (joined(&self.said, last), *lull);
        self.retract_unless(&words);
        let is_in_lull = self.is_lull() && lull == Some(self.now - self.wavered);
        // The words of a lull can be ready before it has lasted long enough to be a pause.
        let (since, is_pause) = match self.caller {
            Caller::Paused { since } if !self.is_stirring() => (since, true),
            Caller::Speaking if is_in_lull && !self.has_background => {
                (self.now - self.wavered, false)
            }
            _ => return,
        };
        let patience = match words.ending {
            // Where noise is common, it must hold the reply as briefly as can be.
            _ if words.text.is_empty() && self.has_background => 0,
            Ending::Finished => END_OF_TURN,
            Ending::Doubtful => BENEFIT_OF_DOUBT,
            Ending::Unfinished => TIME_TO_THINK,
            Ending::Unclosed => WAIT_FOR_CLOSING_WORD,
        };
        let silence = self.now - since;
        if is_pause && silence >= patience {
            (self.said, self.caller) = (words, Caller::Quiet);
            self.parts.clear();
            self.hand_over(since);
        } else if self.guess.is_none() && silence + HEAD_START >= patience && !words.text.is_empty()
        {
            self.guess = Some((words.clone(), since));
            self.orders.push_back(Order::Guess { words, ended_at: since });
        }
    }

    fn take_final_parts(&mut self) {
        while self.parts.len() > 1
            && let Some(Part { audio, words: Some(words), ends_turn, .. }) =
                self.parts.pop_front_if(|part| part.words.is_some())
        {
            self.said = joined(&self.said, &words);
            let is_speaking = matches!(self.caller, Caller::Speaking);
            // Noise that never stops must not hold the line: so long without a word is silence.
            let is_noise = words.text.is_empty();
            if let Some(ended_at) = ends_turn {
                self.hand_over(ended_at);
                (self.began, self.in_noise) = (audio.end, !self.is_pushed);
                if self.is_pushed {
                    self.orders.push_back(Order::Hold { since: self.began });
                } else if !is_speaking && self.parts.iter().all(|part| part.audio.is_empty()) {
                    self.parts.clear();
                    self.caller = Caller::Quiet;
                }
            } else if is_speaking && (is_noise || audio.end - self.began >= LONGEST_UTTERANCE) {
                self.hand_over(if is_noise { audio.start } else { audio.end });
                (self.began, self.in_noise) = (audio.end, is_noise);
            }
        }
    }

    fn retract_unless(&mut self, words: &Words) {
        self.retract_if(|guess, _| !guess.is_same_as(words));
    }

    fn retract_if(&mut self, is_wrong: impl FnOnce(&Words, u64) -> bool) {
        if self.guess.take_if(|(words, ended_at)| is_wrong(words, *ended_at)).is_some() {
            self.orders.push_back(Order::Retract);
        }
    }

    fn hand_over(&mut self, ended_at: u64) {
        let said = mem::take(&mut self.said);
        self.retract_unless(&said);
        self.orders.push_back(match self.guess.take().map_or(said, |(guess, _)| guess) {
            words if words.text.is_empty() => Order::Release,
            words => Order::Answer { words, ended_at },
        });
    }
}

fn joined(earlier: &Words, later: &Words) -> Words {
    match (earlier.text.is_empty(), later.text.is_empty()) {
        (true, true) => Words::default(),
        (true, false) => later.clone(),
        (false, true) => earlier.clone(),
        (false, false) => Words {
            text: format!("{} {}", earlier.text, later.text),
            language: earlier.language.clone(),
            ending: later.ending,
        },
    }
}
