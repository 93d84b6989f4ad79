//! Tells an interruption from words that merely overlap the reply. No I/O.

use std::time::Duration;

use papercup_backend::Decision;
use papercup_speech::is_dense;

use crate::yes_or_no::{decision, plain};

/// An echo stops as soon as the reply is held, so it lasts only as long as it takes to notice it.
const LONGEST_ECHO_SCRAP: Duration = Duration::from_millis(400);

/// The same for one that comes back late, as over a network.
const LONGEST_LATE_ECHO: Duration = Duration::from_millis(1500);
/// After this many interruptions in a row that are no longer, we are probably answering ourselves.
const LOOP_TURNS: u32 = 3;

/// These, like any no, interrupt however short they are, and even if the reply has just used them.
const INTERRUPTIONS: &[&str] =
    &["stop", "wait", "no", "hey", "hold", "sorry", "잠깐", "아니", "그만"];
/// A Thai or Lao yes or no begins with one of these. It can answer a question, but approves nothing.
const THAI_AND_LAO_ANSWERS: &[&str] =
    &["ใช่", "ครับ", "ค่ะ", "ตกลง", "ได้", "ไม่", "ແມ່ນ", "ເຈົ້າ", "ຕົກລົງ", "ໄດ້", "ບໍ່"];
/// In these languages, such a word marks a question, and the question mark is often left out.
const THAI_AND_LAO_QUESTIONS: &[&str] = &["ไหม", "มั้ย", "หรือเปล่า", "หรือไม่", "ບໍ"];
/// What a listener says to show that they are following.
const BACKCHANNELS: &[&str] = &[
    "mm", "mmm", "hm", "hmm", "mhm", "mmhmm", "uh", "huh", "aha", "oh", "ok", "okay", "right",
    "yeah", "음", "응",
];

/// What was on the line when the caller began.
#[derive(Debug, Default)]
pub(super) enum Backdrop {
    #[default]
    Nothing,
    /// A silence in the middle of a reply, as while a tool runs.
    Gap,
    Words(String),
}

/// Remembers enough to break a loop of answers to an echo that is too garbled to recognise.
#[derive(Debug, Default)]
pub(super) struct Crosstalk {
    brief_interruptions: u32,
}

impl Crosstalk {
    /// Whether `words`, which lasted `length`, should leave the reply to go on: they are its own
    /// echo, or a murmur of agreement.
    pub(super) fn explains(&mut self, backdrop: &Backdrop, words: &str, length: Duration) -> bool {
        let (decision, words) = (decision(words), comparable(words));
        if is_objection(&words, decision) {
            self.brief_interruptions = 0;
            return false;
        }
        let is_looping = self.brief_interruptions >= LOOP_TURNS;
        let longest_scrap = if is_looping { LONGEST_LATE_ECHO } else { LONGEST_ECHO_SCRAP };
        if backdrop.explains(&words, decision, length <= longest_scrap) {
            return true;
        }
        let may_be_echo = matches!(backdrop, Backdrop::Words(_)) && length <= LONGEST_LATE_ECHO;
        self.brief_interruptions = if may_be_echo { self.brief_interruptions + 1 } else { 0 };
        false
    }

    /// Whether the last interruption was the one that made a loop of them.
    pub(super) fn has_just_found_loop(&self) -> bool {
        self.brief_interruptions == LOOP_TURNS
    }
}

impl Backdrop {
    /// Here and below, `words` are [`comparable`].
    fn explains(&self, words: &str, decision: Option<Decision>, is_scrap: bool) -> bool {
        let is_murmur = words.split(' ').all(|word| BACKCHANNELS.contains(&word));
        let playing = match self {
            Self::Nothing => return false,
            // A "yeah" may answer what was asked just before the gap.
            Self::Gap => return is_murmur && decision.is_none(),
            Self::Words(playing) => playing,
        };
        let is_repeat = repeats(words, &comparable(playing));
        let is_question = playing.trim_end().ends_with(['?', '？'])
            || THAI_AND_LAO_QUESTIONS.iter().any(|word| playing.contains(word));
        let is_answer = decision.is_some()
            || THAI_AND_LAO_ANSWERS.iter().any(|answer| words.starts_with(&comparable(answer)));
        if is_question && (is_murmur || is_answer) {
            return is_repeat;
        }
        is_scrap || is_murmur || is_repeat
    }
}

fn is_objection(words: &str, decision: Option<Decision>) -> bool {
    let is_brief = words.split(' ').count() <= 2;
    decision == Some(Decision::Deny)
        || is_brief && words.split(' ').any(|word| INTERRUPTIONS.contains(&word))
}

/// [`plain`] words, without the Thai and Lao tone marks at which it would split a word.
fn comparable(text: &str) -> String {
    plain(&text.replace(|symbol: char| is_thai_or_lao(symbol) && !symbol.is_alphanumeric(), ""))
}

fn is_thai_or_lao(symbol: char) -> bool {
    matches!(symbol, '\u{0e00}'..='\u{0eff}')
}

fn repeats(words: &str, playing: &str) -> bool {
    // In dense writing, no space need mark where an echo begins or ends. But a syllable or two,
    // such as a yes, are part of many words.
    if dense_syllables(words) >= 4 {
        playing.replace(' ', "").contains(&words.replace(' ', ""))
    } else {
        format!(" {playing} ").contains(&format!(" {words} "))
    }
}

/// A Chinese, Japanese or Korean symbol is a syllable. Thai and Lao take about three letters.
fn dense_syllables(words: &str) -> usize {
    let letters = words.chars().filter(|&symbol| is_thai_or_lao(symbol)).count();
    words.chars().filter(|&symbol| is_dense(symbol)).count() - letters + letters / 3
}

#[cfg(test)]
mod tests {
    use super::*;

    const REPLY: &str = "There are no failures in the login test.";
    const LONG: Duration = Duration::from_secs(1);
    const SHORT: Duration = Duration::from_millis(250);

    fn is_crosstalk(words: &str, length: Duration, playing: &str) -> bool {
        Crosstalk::default().explains(&Backdrop::Words(playing.into()), words, length)
    }

    #[test]
    fn an_echo_is_recognised_in_writing_without_spaces() {
        assert!(is_crosstalk("失敗はありません", LONG, "ログインのテストに失敗はありません。"));
        assert!(is_crosstalk("네트 워크 설정", LONG, "네트워크 설정을 바꿀까요?"));
        assert!(!is_crosstalk("네.", SHORT, "네트워크 설정을 바꿀까요?"));
        assert!(!is_crosstalk("どのテストですか", LONG, "ログインのテストに失敗はありません。"));
    }

    #[test]
    fn a_loop_of_garbled_echoes_is_broken_and_the_caller_still_gets_through() {
        let (mut crosstalk, reply) = (Crosstalk::default(), Backdrop::Words(REPLY.into()));
        let mut hear = |words, length| crosstalk.explains(&reply, words, length);
        let garbled = "Their own affairs.";
        assert_eq!([(); 5].map(|()| hear(garbled, LONG)), [false, false, false, true, true]);
        assert!(!hear("Which of the login tests do you mean?", 2 * LONG));
        assert_eq!([(); 4].map(|()| hear("Stop.", LONG)), [false; 4]);
        assert!(!hear("And why?", LONG));
    }

    #[test]
    fn a_short_answer_to_a_question_counts_unless_it_is_the_questions_echo() {
        for words in ["Sure.", "네.", "Nope.", "Okay."] {
            assert!(!is_crosstalk(words, SHORT, "Do you allow that?"), "{words}");
        }
        assert!(is_crosstalk("Allow.", SHORT, "Do you allow that?"));
    }

    #[test]
    fn in_a_gap_only_a_murmur_is_passed_over() {
        let explains = |backdrop, words| Crosstalk::default().explains(&backdrop, words, SHORT);
        assert!(explains(Backdrop::Gap, "Okay."));
        assert!(!explains(Backdrop::Gap, "Why?"));
        assert!(!explains(Backdrop::Nothing, "Okay."));
    }

    #[test]
    fn echoes_and_murmurs_leave_the_reply_alone() {
        for (words, length) in
            [("failures in the", LONG), ("Mm-hmm.", LONG), ("Okay, right.", LONG), ("Bye.", SHORT)]
        {
            assert!(is_crosstalk(words, length, REPLY), "{words}");
        }
    }

    #[test]
    fn real_words_interrupt() {
        for (words, length) in
            [("No!", SHORT), ("Stop.", SHORT), ("Which login test?", LONG), ("Okay, run it.", LONG)]
        {
            assert!(!is_crosstalk(words, length, REPLY), "{words}");
        }
        assert!(!is_crosstalk("Yeah.", SHORT, "Shall I run it?"));
    }
}
