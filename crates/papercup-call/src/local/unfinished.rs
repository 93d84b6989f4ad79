//! Judges from its words whether an utterance has more to come.

use papercup_speech::Transcript;

/// How an utterance ends, from the surest end to the least.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Ending {
    #[default]
    Finished,
    Doubtful,
    Unfinished,
    /// The caller uses a closing word, and has not said it.
    Unclosed,
}

/// Words that a request hardly ever ends on, by language.
const OPENERS: &[(&str, &str)] = &[
    ("en", "a an and as because but called if i my named or our some than the uh um whose your"),
    ("de", "aber als dass dem der des einem einen einer für oder ob und von weil wenn äh ähm"),
    ("es", "a al con de del el en la las los o para pero por porque que un una y"),
    ("fr", "au aux dans de des du et euh mais ou parce pour que sur un une"),
    ("it", "che con del della di e il in ma o per un una"),
    ("pt", "a com da de do e em mas o ou para por que um uma"),
    ("ko", "그리고 그런데 근데 그러니까 그래서 또는 아니면 어 음 그 저"),
];
/// English prepositions, which end a sentence only in the likes of "what is it for?".
const PREPOSITIONS: &str = "at by for from into of to with without";
/// How a "to" before a pause is often written, since that makes a whole sentence.
const LIKE_PREPOSITIONS: &str = "too two";
const QUESTION_WORDS: &str = "how what where which who";
/// Particles and linking endings, which Korean and Japanese join to the word before.
const SUFFIXES: &[(&str, &str)] = &[
    ("ko", "을 를 의 에서 으로 하고 이랑 면 지만 해서"),
    ("ja", "を が は に で と の けど から"),
];

pub(super) fn ending_of(transcript: &Transcript) -> Ending {
    let text = transcript.text.trim_end().to_lowercase();
    let words: Vec<&str> =
        text.split(|c: char| !c.is_alphanumeric()).filter(|word| !word.is_empty()).collect();
    let Some(&last) = words.last() else { return Ending::Finished };
    let language = transcript.language.as_deref().unwrap_or("en");
    let of_language = |lists: &[(&str, &'static str)]| {
        lists
            .iter()
            .find(|(code, _)| *code == language)
            .map_or("", |(_, list)| *list)
            .split_whitespace()
    };
    let is_among = |list: &str, word: &str| list.split(' ').any(|listed| listed == word);

    let is_question = text.ends_with(['?', '？']);
    let asks_for_object = words.iter().any(|word| is_among(QUESTION_WORDS, word));
    let is_open = of_language(OPENERS).any(|opener| opener == last)
        || of_language(SUFFIXES).any(|suffix| last.ends_with(suffix))
        || language == "en" && is_among(PREPOSITIONS, last) && !(is_question && asks_for_object);
    let trails_off = text.ends_with([',', '…', '-', '—', '、', '，']) || text.ends_with("...");
    // A lone word often gets no full stop.
    let lacks_stop = words.len() > 1 && text.ends_with(char::is_alphanumeric);
    let may_be_open = is_open || language == "en" && is_among(LIKE_PREPOSITIONS, last);
    if trails_off || is_open && !is_question {
        Ending::Unfinished
    } else if may_be_open || lacks_stop || transcript.may_be_cut_off {
        Ending::Doubtful
    } else {
        Ending::Finished
    }
}

#[cfg(test)]
mod tests {
    use super::{Ending::*, *};

    #[test]
    fn the_words_tell_whether_more_is_to_come() {
        for (language, text, ending) in [
            ("en", "Rename it to.", Unfinished),
            ("en", "Then we...", Unfinished),
            ("en", "Could you replace it with?", Doubtful),
            ("en", "Then I would like", Doubtful),
            ("en", "Rename the function too.", Doubtful),
            ("en", "What is it for?", Finished),
            ("en", "Turn it on.", Finished),
            ("en", "Yes", Finished),
            ("en", "", Finished),
            ("ko", "그 파일 이름을", Unfinished),
            ("ko", "테스트를 돌려 줘.", Finished),
            ("de", "Mach das Licht an.", Finished),
            ("es", "Cambia el nombre a", Unfinished),
        ] {
            let language = Some(language.into());
            let transcript = Transcript { text: text.into(), language, may_be_cut_off: false };
            assert_eq!(ending_of(&transcript), ending, "{text}");
        }
    }
}
