//! From espeak-ng's phonemes to those that Kokoro was trained on, language by language.

use unicode_normalization::UnicodeNormalization;

use super::english;
use super::espeak::{Espeak, Reading};
use crate::Result;

// Each is a list of `from>to`, applied in order.
/// Kokoro has one symbol for each diphthong and affricate.
const SINGLES: &str = "aɪ>I aʊ>W eɪ>A oʊ>O əʊ>Q ɔɪ>Y dʒ>ʤ tʃ>ʧ";
const ENGLISH: &str = "ʔn\u{329}>tᵊn ʲ> ɚ>əɹ r>ɹ x>k ç>k ɐ>ə ɬ>l o>ɔ";
const AMERICAN: &str = "ɜːɹ>ɜɹ ɜː>ɜɹ ɪə>iə ː> ɹɹ>ɹ ɾ>T ʔ>t";
const BRITISH: &str = "eə>ɛː iə>ɪə";
const OTHERS: &str = "dz>ʣ ts>ʦ";
const JAPANESE: &str = "\u{308}> \u{31e}> ᵝ> ˈ> ˌ> ɽ>ɾ ɾʲao>ɾʲo nʲ>ɲ tɕ>ʨ dʑ>ʥ ʑ>ʥ ts>ʦ dz>ʣ w>β \
    sɯ>sɨ ʦɯ>ʦɨ zɯ>zɨ oɯ>oː oo>oː aa>aː ii>iː ɯɯ>ɯː ɨɯ>ɨː ee>eː kk>ʔk tt>ʔt pp>ʔp ss>ʔs";
/// From the mnemonics. A tone is an arrow after its vowel, and the neutral one has none.
const MANDARIN: &str = "'> ,> _> |> 214>↓ 21>↓ 55>→ 35>↗ 51>↘ 53>↘ tS;>ʨ S;>ɕ ts.>ꭧ s.>ʂ z.>ɻ ts>ʦ \
    h>ʰ X>x i.>ɨ i[>ɨ o->ɤ @r>ɚ @>ə A>a E>ɛ ong>ʊŋ ng>ŋ N>ŋ ŋ→>→ŋ ŋ↗>↗ŋ ŋ↓>↓ŋ ŋ↘>↘ŋ \
    ia>ja iɛ>jɛ io>jo iʊ>jʊ ua>wa uo>wo ue>we uə>wə yɛ>ɥe ya>ɥɛ y&>ɥɛ yə>y jj>j ww>w";

#[derive(Clone)]
pub(super) struct Accent {
    pub(super) language: &'static str,
    pub(super) reading: Reading,
    changes: &'static [&'static str],
}

impl Accent {
    /// Told by the first letter of a voice's name, as in `af_heart`.
    pub(super) fn of(voice: &str) -> Option<Self> {
        let (language, reading, changes): (_, _, &[_]) = match voice.as_bytes() {
            [letter, b'f' | b'm', b'_', ..] => match letter {
                b'a' => return Some(Self::american()),
                b'b' => ("en", Reading::ipa("en-gb"), &[SINGLES, ENGLISH, BRITISH]),
                b'e' => ("es", Reading::ipa("es"), &[SINGLES, OTHERS]),
                b'f' => ("fr", Reading::ipa("fr-fr"), &[SINGLES, OTHERS]),
                b'h' => ("hi", Reading::ipa("hi"), &[SINGLES, OTHERS]),
                b'i' => ("it", Reading::ipa("it"), &[SINGLES, OTHERS]),
                b'j' => ("ja", Reading::ipa("ja"), &[JAPANESE]),
                b'p' => ("pt", Reading::ipa("pt-br"), &[SINGLES, OTHERS]),
                b'z' => ("zh", Reading::mnemonic("cmn-latn-pinyin"), &[MANDARIN]),
                _ => return None,
            },
            _ => return None,
        };
        Some(Self { language, reading, changes })
    }

    fn american() -> Self {
        let changes = &[SINGLES, ENGLISH, AMERICAN];
        Self { language: "en", reading: Reading::ipa("en-us"), changes }
    }

    pub(super) async fn phonemes(&self, espeak: &Espeak, text: &str) -> Result<String> {
        if !matches!(self.language, "ja" | "zh") {
            return self.read(espeak, text).await;
        }
        // In these two, espeak-ng does not turn to English for Latin letters.
        let mut words = Vec::new();
        let mut rest = text;
        while !rest.is_empty() {
            let (own, after) =
                rest.split_at(rest.find(|c: char| c.is_ascii_alphabetic()).unwrap_or(rest.len()));
            let latin;
            (latin, rest) =
                after.split_at(after.find(|c: char| !c.is_ascii()).unwrap_or(after.len()));
            if own.contains(char::is_alphanumeric) {
                words.push(self.read(espeak, own).await?);
            }
            if !latin.is_empty() {
                words.push(Self::american().read(espeak, &english::pronounceable(latin)).await?);
            }
        }
        Ok(words.join(" "))
    }

    async fn read(&self, espeak: &Espeak, text: &str) -> Result<String> {
        let phonemes = espeak.phonemes(&self.reading, text).await?;
        // Accents are symbols of their own, but for this one.
        let phonemes = phonemes.nfd().collect::<String>().replace("c\u{327}", "ç");
        let changes = self.changes.iter().flat_map(|list| list.split(' '));
        let changes = changes.filter_map(|change| change.split_once('>'));
        Ok(changes.fold(phonemes, |phonemes, (from, to)| phonemes.replace(from, to)))
    }
}
