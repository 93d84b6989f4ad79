//! What single words in Latin letters tell, where a text is too short for statistics.

use unicode_script::{Script, UnicodeScript};

use super::{ENGLISH, Language};
use crate::text::is_unspaced;

/// Common in English replies, and neither words of other languages nor usual in commands.
const ONLY_ENGLISH: &str = "about added after already alright and anything because been before \
    both but can can't changed could couldn't did didn't does doesn't don't done everything failed \
    finished fixed found good got great hello here here's his how i'd i'll i'm i've into isn't it \
    it's its let's looking looks many much nope nothing now our passed please really right shall \
    she should some something sorry sure than thank thanks that that's the their them there there's \
    these they this those understood very wasn't were what when where which why with without won't \
    would yeah yep yes you you're your";

/// Each language's commonest words, with those that it shares with English or another here.
const COMMON: [(&str, &str); 8] = [
    (
        "en",
        "a all also an are as at be by do for from had has have i if in is just let me my no not \
        of on one or so still to two was we will",
    ),
    (
        "de",
        "aber alle also am an auch auf aus bei bitte das dass dem den der die ein eine einen es \
        fertig für gerne gut habe hat ich im in ist ja jetzt kann klar mir mit nein nicht noch oder \
        sie sind so und von war was will wir wurde wurden zu",
    ),
    (
        "es",
        "a al claro como con de del el en es esta ha han has hay he la las listo lo los me no o \
        para pero por puedo que se su todas todo todos un una voy y ya",
    ),
    (
        "fr",
        "a as au avec bien c'est ce dans de des du elle en est et il j'ai je la le les mais me ne \
        non nous on ou oui pas pour que qui sont sur tous tout un une vais vous",
    ),
    (
        "id",
        "ada adalah akan anda baik bisa dan dari dengan di ini itu ke saya semua sudah telah \
        tidak untuk ya yang",
    ),
    (
        "it",
        "a al certo che come con del della di e fatto gli ha hanno ho i il in la le lo ma me nel \
        no non per posso questo si so sono tutti un una",
    ),
    (
        "nl",
        "aan alle dat de die dit een en er geen goed had heb heeft het ik in is ja je kan maar \
        me met naar nee niet of op te van voor was we zijn",
    ),
    (
        "pt",
        "a ao as claro com como da de do e em eu foi foram mas me na no o os para por posso que \
        se sim todos um uma vou",
    ),
];

/// The words of a text that are in Latin letters, but for paths, flags and identifiers.
pub(super) struct Words(Vec<String>);

impl Words {
    pub(super) fn of(text: &str) -> Self {
        let is_latin = |c: char| c.script() == Script::Latin;
        let is_prose = |word: &&str| {
            word.starts_with(is_latin)
                && word.chars().skip(1).all(|c| is_latin(c) && c.is_lowercase() || "'’".contains(c))
        };
        let words = text.split(|c: char| c.is_whitespace() || is_unspaced(c));
        let words = words.map(|word| word.trim_matches(|c| ".,;:!?¿¡\"“”„«»()".contains(c)));
        Self(words.filter(is_prose).map(|word| word.to_lowercase().replace('’', "'")).collect())
    }

    pub(super) fn len(&self) -> usize {
        self.0.len()
    }

    pub(super) fn text(&self) -> String {
        self.0.join(" ")
    }

    /// How many speak for `language`. An accent does for any, unless it is amid English.
    pub(super) fn speaking_for(&self, language: &Language) -> usize {
        match language.script {
            Script::Latin if language == ENGLISH => {
                self.in_list(ONLY_ENGLISH) + self.common_in(ENGLISH)
            }
            Script::Latin if self.in_list(ONLY_ENGLISH) > 0 => self.common_in(language),
            Script::Latin => {
                self.common_in(language) + self.0.iter().filter(|it| !it.is_ascii()).count()
            }
            _ => 0,
        }
    }

    /// How many are English and not of `other`, as far as is known.
    pub(super) fn english_against(&self, other: &Language) -> usize {
        match other.script == Script::Latin && list(other).is_none() {
            true => self.in_list(ONLY_ENGLISH),
            false => self.speaking_for(ENGLISH),
        }
    }

    /// The language other than English that has the most of its common words here, if two or more.
    pub(super) fn likeliest(&self) -> Option<&'static Language> {
        let counts = COMMON[1..].iter().map(|(code, list)| (self.in_list(list), code));
        Language::named(counts.max().filter(|(count, _)| *count >= 2)?.1)
    }

    fn common_in(&self, language: &Language) -> usize {
        list(language).map_or(0, |list| self.in_list(list))
    }

    fn in_list(&self, list: &str) -> usize {
        self.0.iter().filter(|word| list.split(' ').any(|known| known == *word)).count()
    }
}

fn list(language: &Language) -> Option<&'static str> {
    COMMON.iter().find(|(code, _)| *code == language.code).map(|(_, list)| *list)
}
