//! Every language that Whisper hears, and how it is spoken.

use unicode_script::Script;
use whatlang::Lang;

#[derive(Debug, PartialEq, Eq)]
pub(crate) struct Language {
    /// As Whisper names it.
    pub(crate) code: &'static str,
    /// Hiragana stands for all of Japanese writing.
    pub(crate) script: Script,
    pub(crate) espeak: &'static str,
    /// Where it shares its script, and the detector can tell it from the others.
    pub(super) detected_as: Option<Lang>,
    /// A neural voice whose model card allows any use.
    pub(crate) voice: Option<&'static str>,
}

pub(crate) static ENGLISH: &Language = &LANGUAGES[0];

#[rustfmt::skip]
pub(super) static LANGUAGES: [Language; 100] = [
    // The first of a script is assumed where nothing tells.
    row("en", Script::Latin, "en-us").told_as(Lang::Eng).voiced("en_US-ljspeech-medium"),
    row("ar", Script::Arabic, "ar").told_as(Lang::Ara).voiced("ar_JO-clartts-medium"),
    row("bn", Script::Bengali, "bn").told_as(Lang::Ben).voiced("bn_BD-google-medium"),
    row("he", Script::Hebrew, "he").told_as(Lang::Heb),
    row("hi", Script::Devanagari, "hi").told_as(Lang::Hin).voiced("hf_alpha"),
    row("ru", Script::Cyrillic, "ru").told_as(Lang::Rus).voiced("ru_RU-dmitri-medium"),
    row("zh", Script::Han, "cmn-latn-pinyin").voiced("zf_xiaoxiao"),
    // The others that espeak-ng has.
    row("af", Script::Latin, "af").told_as(Lang::Afr).voiced("af_ZA-google-medium"),
    row("am", Script::Ethiopic, "am"),
    row("as", Script::Bengali, "as"),
    row("az", Script::Latin, "az").told_as(Lang::Aze),
    row("ba", Script::Cyrillic, "ba"),
    row("be", Script::Cyrillic, "be").told_as(Lang::Bel),
    row("bg", Script::Cyrillic, "bg").told_as(Lang::Bul).voiced("bg_BG-dimitar-medium"),
    row("bs", Script::Latin, "bs"),
    row("ca", Script::Latin, "ca").told_as(Lang::Cat).voiced("ca_ES-upc_ona-medium"),
    row("cs", Script::Latin, "cs").told_as(Lang::Ces).voiced("cs_CZ-jirka-medium"),
    row("cy", Script::Latin, "cy").told_as(Lang::Cym).voiced("cy_GB-bu_tts-medium"),
    row("da", Script::Latin, "da").told_as(Lang::Dan).voiced("da_DK-talesyntese-medium"),
    row("de", Script::Latin, "de").told_as(Lang::Deu).voiced("de_DE-thorsten-medium"),
    row("el", Script::Greek, "el").voiced("el_GR-rapunzelina-medium"),
    row("es", Script::Latin, "es").told_as(Lang::Spa).voiced("es_ES-davefx-medium"),
    row("et", Script::Latin, "et").told_as(Lang::Est).voiced("et_EE-news-medium"),
    row("eu", Script::Latin, "eu").voiced("eu_ES-maider-medium"),
    row("fa", Script::Arabic, "fa").told_as(Lang::Pes).voiced("fa_IR-amir-medium"),
    row("fi", Script::Latin, "fi").told_as(Lang::Fin).voiced("fi_FI-harri-medium"),
    row("fr", Script::Latin, "fr").told_as(Lang::Fra).voiced("fr_FR-siwis-medium"),
    row("gu", Script::Gujarati, "gu").voiced("gu_IN-google-medium"),
    row("haw", Script::Latin, "haw"),
    row("hr", Script::Latin, "hr").told_as(Lang::Hrv),
    row("ht", Script::Latin, "ht"),
    row("hu", Script::Latin, "hu").told_as(Lang::Hun).voiced("hu_HU-anna-medium"),
    row("hy", Script::Armenian, "hy"),
    row("id", Script::Latin, "id").told_as(Lang::Ind),
    row("is", Script::Latin, "is"),
    row("it", Script::Latin, "it").told_as(Lang::Ita).voiced("it_IT-serena-medium"),
    row("ja", Script::Hiragana, "ja").voiced("jf_alpha"),
    row("ka", Script::Georgian, "ka"),
    row("kk", Script::Cyrillic, "kk").voiced("kk_KZ-issai-high"),
    row("kn", Script::Kannada, "kn").voiced("kn_IN-google-medium"),
    row("ko", Script::Hangul, "ko"),
    row("la", Script::Latin, "la"),
    row("lb", Script::Latin, "lb"),
    row("lt", Script::Latin, "lt").told_as(Lang::Lit),
    row("lv", Script::Latin, "lv").told_as(Lang::Lav).voiced("lv_LV-aivars-medium"),
    row("mi", Script::Latin, "mi"),
    row("mk", Script::Cyrillic, "mk").told_as(Lang::Mkd),
    row("ml", Script::Malayalam, "ml"),
    row("mr", Script::Devanagari, "mr").told_as(Lang::Mar).voiced("mr_IN-google-medium"),
    row("ms", Script::Latin, "ms"),
    row("mt", Script::Latin, "mt"),
    row("my", Script::Myanmar, "my"),
    row("ne", Script::Devanagari, "ne").told_as(Lang::Nep).voiced("ne_NP-chitwan-medium"),
    row("nl", Script::Latin, "nl").told_as(Lang::Nld).voiced("nl_NL-pim-medium"),
    row("no", Script::Latin, "nb").told_as(Lang::Nob).voiced("no_NO-talesyntese-medium"),
    row("pa", Script::Gurmukhi, "pa"),
    row("pl", Script::Latin, "pl").told_as(Lang::Pol).voiced("pl_PL-gosia-medium"),
    row("pt", Script::Latin, "pt-br").told_as(Lang::Por).voiced("pt_BR-faber-medium"),
    row("ro", Script::Latin, "ro").told_as(Lang::Ron).voiced("ro_RO-mihai-medium"),
    row("sd", Script::Arabic, "sd"),
    row("si", Script::Sinhala, "si"),
    row("sk", Script::Latin, "sk").told_as(Lang::Slk).voiced("sk_SK-lili-medium"),
    row("sl", Script::Latin, "sl").told_as(Lang::Slv).voiced("sl_SI-artur-medium"),
    row("sq", Script::Latin, "sq").voiced("sq_AL-edon-medium"),
    row("sr", Script::Cyrillic, "sr").told_as(Lang::Srp),
    row("sv", Script::Latin, "sv").told_as(Lang::Swe).voiced("sv_SE-nst-medium"),
    row("sw", Script::Latin, "sw"),
    row("ta", Script::Tamil, "ta").voiced("ta_IN-google-medium"),
    row("te", Script::Telugu, "te").voiced("te_IN-padmavathi-medium"),
    row("th", Script::Thai, "th"),
    row("tk", Script::Latin, "tk").told_as(Lang::Tuk),
    row("tr", Script::Latin, "tr").told_as(Lang::Tur),
    row("tt", Script::Cyrillic, "tt"),
    row("uk", Script::Cyrillic, "uk").told_as(Lang::Ukr).voiced("uk_UA-lada-x_low"),
    row("ur", Script::Arabic, "ur").told_as(Lang::Urd).voiced("ur_PK-fasih-medium"),
    row("uz", Script::Latin, "uz").told_as(Lang::Uzb),
    row("vi", Script::Latin, "vi").told_as(Lang::Vie).voiced("vi_VN-vais1000-medium"),
    row("yue", Script::Han, "yue"),
    // It lacks these, and reads them as a language with like spelling.
    row("br", Script::Latin, "fr"),
    row("fo", Script::Latin, "is"),
    row("gl", Script::Latin, "es"),
    row("ha", Script::Latin, "sw"),
    row("jw", Script::Latin, "id").told_as(Lang::Jav),
    row("ln", Script::Latin, "sw"),
    row("mg", Script::Latin, "id"),
    row("mn", Script::Cyrillic, "ky"),
    row("nn", Script::Latin, "nb").voiced("no_NO-talesyntese-medium"),
    row("oc", Script::Latin, "ca"),
    row("ps", Script::Arabic, "ur"),
    row("sa", Script::Devanagari, "hi"),
    row("sn", Script::Latin, "sw").told_as(Lang::Sna),
    row("so", Script::Latin, "om"),
    row("su", Script::Latin, "id"),
    row("tg", Script::Cyrillic, "ru"),
    row("tl", Script::Latin, "id").told_as(Lang::Tgl),
    row("yi", Script::Hebrew, "he").told_as(Lang::Yid),
    row("yo", Script::Latin, "sw"),
    // It lacks these scripts too, and is given Latin letters.
    row("bo", Script::Tibetan, "id"),
    row("km", Script::Khmer, "id"),
    row("lo", Script::Lao, "id"),
];

const fn row(code: &'static str, script: Script, espeak: &'static str) -> Language {
    Language { code, script, espeak, detected_as: None, voice: None }
}

impl Language {
    const fn told_as(self, language: Lang) -> Self {
        Self { detected_as: Some(language), ..self }
    }

    const fn voiced(self, voice: &'static str) -> Self {
        Self { voice: Some(voice), ..self }
    }

    /// By a tag such as `de`, `pt_BR` or espeak-ng's `cmn`.
    pub(crate) fn named(tag: &str) -> Option<&'static Self> {
        let base = |tag: &str| tag.split(['-', '_']).next().map(str::to_ascii_lowercase);
        let wanted = base(tag)?;
        let by_code = LANGUAGES.iter().find(|language| language.code == wanted);
        by_code.or_else(|| LANGUAGES.iter().find(|it| base(it.espeak).as_ref() == Some(&wanted)))
    }

    pub(crate) fn usual_for(script: Script) -> Option<&'static Self> {
        LANGUAGES.iter().find(|language| language.script == script)
    }

    pub(crate) fn is_written_in(&self, script: Script) -> bool {
        self.script == script || (self.script, script) == (Script::Hiragana, Script::Han)
    }
}
