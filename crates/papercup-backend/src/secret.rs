//! Telling a secret from an ordinary word.

use crate::Setting;

/// A variable whose name ends in one of these words is meant to hold a secret.
const SECRET_WORDS: &str = "apikey auth authorization authtoken cookie credential credentials \
    pass passphrase passwd password pat pgpassword pwd secret token";
/// `KEY` alone also names sort keys, cache keys and project keys. After one of these, it does not.
const KINDS_OF_KEY: &str = "access api encryption master private signing";
/// A name that ends in one of these says something about a secret, and does not hold it.
const ATTRIBUTES: &str = "address dir endpoint file header host id method mode name path sock \
    type uri url user username";

/// What people write where a key is required but not checked, or is yet to be filled in.
const PLACEHOLDER_WORDS: &str = "abc any anything api change changeme default dev development \
    dummy empty example fake here ignored key llama lm lmstudio local localhost me my needed no \
    none not ollama password placeholder production replace required secret sk studio test token \
    unused vllm your";

/// For each letter from a to z, those that commonly follow it in English words.
const FOLLOWERS: [&str; 26] = [
    "bcdfgiklmnprstuvwxyz",
    "aceijlorstuy",
    "acehiklorstuy",
    "abdegilnorstuvy",
    "abcdefghiklmnopqrstuvwxy",
    "aefilorstuy",
    "aeghilmnorsu",
    "aeimortuy",
    "abcdefgklmnoprstvxz",
    "aeosu",
    "aeins",
    "acdefilopstuvy",
    "abeilmopsuy",
    "abcdefghiklmnoprstuvwy",
    "abcdefgijklmnoprstuvwxy",
    "aehiloprstuy",
    "lu",
    "abcdefgiklmnoprstuvwy",
    "acdefhiklmopqstuwy",
    "acdefhilmoprstuwy",
    "abcdefgilmnoprstx",
    "aeio",
    "aehinors",
    "aceipt",
    "eilmnopst",
    "aeio",
];

/// What the name of a variable, header or option says about its value.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub enum Secrecy {
    /// It is no secret, as with `PORT` or `TOKEN_URL`.
    Unlikely,
    /// It may be one, as with `STRIPE_KEY` and `SORT_KEY`.
    Possible,
    /// It is meant as one, as with `DB_PASSWORD`, `X-Api-Key` or `--token`.
    Likely,
}

impl Secrecy {
    /// Judges a name in any letter case, with its words joined in any way.
    pub fn of_name(name: &str) -> Self {
        let words = words(name);
        let has = |list| words.iter().any(|word| is_listed(word, list));
        let ends_in = |list| words.last().is_some_and(|last| is_listed(last, list));
        if ends_in(ATTRIBUTES) || has("public publishable") || name == "PWD" {
            Self::Unlikely
        } else if ends_in(SECRET_WORDS)
            || (ends_in("key") && (has(KINDS_OF_KEY) || has(SECRET_WORDS)))
        {
            Self::Likely
        } else if has("key") || has(SECRET_WORDS) {
            Self::Possible
        } else {
            Self::Unlikely
        }
    }

    /// The secret in a value with such a name. A word, an identifier, a path or an address is none,
    /// since hiding it would garble ordinary text.
    ///
    /// ```
    /// use papercup_backend::Secrecy;
    ///
    /// assert_eq!(Secrecy::of_name("DB_PASSWORD").secret_in("postgres"), None);
    /// assert_eq!(Secrecy::of_name("Authorization").secret_in("Bearer q7Zk2xW9"), Some("q7Zk2xW9"));
    /// ```
    pub fn secret_in(self, value: &str) -> Option<&str> {
        let value = match value.trim().split_once(' ') {
            Some((scheme, rest)) if is_listed(scheme, "apikey basic bearer bot token") => {
                rest.trim()
            }
            _ => value.trim(),
        };
        let is_secret = match self {
            Self::Unlikely => return None,
            Self::Possible => looks_generated(value),
            Self::Likely => looks_generated(value) || looks_like_password(value),
        };
        (is_secret && !is_location(value) && !is_placeholder(value)).then_some(value)
    }
}

/// The password of an address such as `postgres://user:password@host`, unless it is a plain word.
pub fn password_in_url(url: &str) -> Option<&str> {
    let authority = url.split_once("://")?.1.split(['/', ' ']).next()?;
    Secrecy::Likely.secret_in(authority.rsplit_once('@')?.0.split_once(':')?.1)
}

/// Whether a value that was given as a key only stands in for one, as `lm-studio` and `not-needed`
/// do for local servers.
pub fn is_placeholder(value: &str) -> bool {
    let is_filler = |word: &String| {
        is_listed(word, PLACEHOLDER_WORDS)
            || "1234567890".contains(word)
            || word.bytes().all(|byte| byte == b'x')
    };
    let is_short_word = value.len() < 12
        && value.chars().all(|c| c.is_alphabetic() || is_separator(c))
        && !looks_generated(value);
    let is_template = [("<", ">"), ("${", "}"), ("{{", "}}")]
        .iter()
        .any(|(start, end)| value.starts_with(start) && value.ends_with(end));
    let is_variable = value
        .strip_prefix('$')
        .is_some_and(|name| name.bytes().all(|byte| byte.is_ascii_uppercase() || byte == b'_'));
    value.len() < Setting::SHORTEST_SECRET
        || is_short_word
        || is_template
        || is_variable
        || (!has_symbol(value) && words(value).iter().all(is_filler))
}

/// Whether text looks like random characters, and not like words or an identifier.
pub fn looks_generated(text: &str) -> bool {
    let is_random = |text| {
        let (odd, all) = odd_pairs(text);
        odd >= 3 && odd * 5 >= all
    };
    let is_hex = |run: &str| {
        run.bytes().all(|byte| byte.is_ascii_hexdigit()) && run.contains(char::is_alphabetic)
    };
    // Short runs alone are abbreviations, as in `k8s-gcp-x64`.
    let runs = || text.split(|c: char| !c.is_ascii_alphanumeric()).filter(|run| run.len() >= 7);
    runs().any(|run| run.len() >= 12 && (is_hex(run) || is_random(run)))
        || (runs().next().is_some() && is_random(text))
}

/// Whether text looks like a password that a person chose, or like a passphrase.
fn looks_like_password(text: &str) -> bool {
    let (words, (odd, all)) = (words(text), odd_pairs(text));
    let has_number = |digits: usize| {
        words.iter().any(|word| word.len() >= digits && word.bytes().all(|b| b.is_ascii_digit()))
    };
    let is_passphrase = text.len() >= 19
        && text.split(['-', ' ']).count() >= 4
        && !text.contains(['/', ':', '.'])
        && !words.iter().any(|word| is_listed(word, PLACEHOLDER_WORDS));
    has_symbol(text)
        || (odd >= 2 && odd * 4 >= all)
        || (text.len() >= 12 && has_number(5))
        || (text.len() >= 18 && has_number(3))
        // Several words run together.
        || (text.len() >= 22 && text.bytes().all(|byte| byte.is_ascii_lowercase()))
        || is_passphrase
}

/// How many pairs of neighbouring characters are unusual in a word, and how many were looked at.
fn odd_pairs(text: &str) -> (usize, usize) {
    let bytes = text.as_bytes();
    let is_common = |first: u8, second: u8| {
        let followers = FOLLOWERS[usize::from(first.to_ascii_lowercase() - b'a')];
        followers.as_bytes().contains(&second.to_ascii_lowercase())
    };
    let (mut odd, mut all) = (0, 0);
    for (at, pair) in bytes.windows(2).enumerate() {
        let is_odd = match (pair[0], pair[1]) {
            (b'0'..=b'9', b'a'..=b'z' | b'A'..=b'Z') => true,
            (b'a'..=b'z' | b'A'..=b'Z', b'0'..=b'9') => false,
            // In camel case a word ends here, and another begins.
            (b'a'..=b'z', capital @ b'A'..=b'Z') => {
                let ends_word = at > 0 && bytes[at - 1].is_ascii_alphabetic();
                let next = bytes.get(at + 2).filter(|next| next.is_ascii_lowercase());
                !(ends_word && next.is_some_and(|next| is_common(capital, *next)))
            }
            (first @ (b'a'..=b'z' | b'A'..=b'Z'), second @ (b'a'..=b'z' | b'A'..=b'Z')) => {
                !is_common(first, second)
            }
            _ => continue,
        };
        odd += usize::from(is_odd);
        all += 1;
    }
    (odd, all)
}

/// A key in base64 can begin with a slash too, but hardly with a folder's name.
fn is_location(value: &str) -> bool {
    let root = value.strip_prefix('/').and_then(|rest| rest.split('/').next());
    value.contains("://")
        || ["~/", "./", "../"].iter().any(|start| value.starts_with(start))
        || [".json", ".pem"].iter().any(|end| value.ends_with(end))
        || root.is_some_and(|root| {
            root.len() >= 3 && root.bytes().skip(1).all(|byte| byte.is_ascii_lowercase())
        })
}

/// The words and numbers of a name in snake, kebab or camel case, in lower case.
fn words(name: &str) -> Vec<String> {
    let (mut spaced, mut previous) = (String::new(), ' ');
    for next in name.chars() {
        if (previous.is_lowercase() && next.is_uppercase())
            || previous.is_numeric() != next.is_numeric()
        {
            spaced.push(' ');
        }
        spaced.push(if next.is_alphanumeric() { next } else { ' ' });
        previous = next;
    }
    spaced.split_whitespace().map(str::to_lowercase).collect()
}

fn is_listed(word: &str, list: &str) -> bool {
    list.split(' ').any(|listed| listed.eq_ignore_ascii_case(word))
}

fn is_separator(character: char) -> bool {
    "_-.:/ ".contains(character)
}

fn has_symbol(text: &str) -> bool {
    text.chars().any(|character| !character.is_alphanumeric() && !is_separator(character))
}
