//! API keys in well-known formats.

use std::{ops::Range, sync::LazyLock};

use papercup_backend::looks_generated;
use regex_automata::{meta::Regex, util::syntax};

use super::MARK;

/// Formats that no identifier has. Most lengths are minimums, since issuers lengthen their keys.
const DISTINCT: &[&str] = &[
    // OpenRouter, OpenAI Realtime, Groq, xAI, Perplexity and Replicate.
    "sk-or-v1-[0-9a-f]{64,}",
    "ek_[0-9a-f]{32,}",
    "gsk_[[:alnum:]]{52,}",
    "xai-[[:alnum:]]{80,}",
    "pplx-[[:alnum:]]{48,}",
    "r8_[[:alnum:]]{37,}",
    // AWS access keys, and Bedrock.
    r"AKIA[0-9A-Z]{16}\b",
    "ABSK[[:alnum:]+/]{109,}={0,2}",
    // GitHub, PyPI and RubyGems.
    "gh[pousr]_[[:alnum:]]{36,}",
    r"github_pat_[[:alnum:]]{22}\w{60,}",
    r"pypi-AgE[\w-]{60,}",
    "rubygems_[0-9a-f]{48,}",
    // Shopify, DigitalOcean, Supabase, Databricks and Sentry.
    "shp(?:at|ca|pa|ss)_[[:xdigit:]]{32,}",
    "do[opr]_v1_[0-9a-f]{64,}",
    "sbp_[0-9a-f]{40,}",
    r"dapi[0-9a-f]{32}\b",
    "sntryu_[0-9a-f]{64,}",
    // Linear, Notion, Atlassian, Postman, Twilio, Telegram and age.
    "lin_api_[[:alnum:]]{40,}",
    "ntn_[[:alnum:]]{46,}",
    r"ATATT3[\w=-]{186,}",
    "PMAK-[[:xdigit:]]{24}-[[:xdigit:]]{34,}",
    r"SK[0-9a-f]{32}\b",
    r"[0-9]{8,12}:AA[\w-]{33,}",
    "AGE-SECRET-KEY-1[0-9A-Z]{58,}",
    // A JSON web token, and the token of the embedded MCP server.
    r"eyJ[\w-]{8,}\.eyJ[\w-]{8,}\.[\w-]{16,}",
    "pcup_[0-9a-f]{64}",
];

/// Formats that an identifier can have too. A match counts only if it looks generated.
const AMBIGUOUS: &[&str] = &[
    // Anthropic, OpenAI, and those who follow OpenAI, such as DeepSeek and LiteLLM.
    r"sk-(?:ant|proj|svcacct|admin)-[\w-]{40,}",
    r"sk-[[:alnum:]]{22,}[\w-]*",
    // Google's API keys, access tokens and client secrets.
    r"AIza[\w-]{35,}",
    r"(?:AQ|ya29)\.[\w-]{40,}",
    r"GOCSPX-[\w-]{28,}",
    // Hugging Face, Together, Fireworks, and temporary AWS keys.
    "hf_[[:alnum:]]{34,}",
    r"tgp_v1_[\w-]{43,}",
    "fw_[[:alnum:]]{24,}",
    r"ASIA[0-9A-Z]{16}\b",
    // GitLab, npm and Docker Hub.
    r"gl(?:pat|dt|rt|ptt)-[\w-]{20,}",
    "npm_[[:alnum:]]{36,}",
    r"dckr_pat_[\w-]{27,}",
    // Stripe, SendGrid and Vault.
    "[rs]k_(?:live|test)_[[:alnum:]]{24,}",
    "whsec_[[:alnum:]]{32,}",
    r"SG\.[\w-]{22}\.[\w-]{43,}",
    r"hv[bs]\.[\w-]{90,}",
    // Slack, and Discord, whose tokens begin with a decimal id in base64.
    "(?:xox[abeprs]|xapp)-[[:alnum:]-]{30,}",
    r"[MNO][DTjz][[:alnum:]]{21,26}\.[\w-]{6}\.[\w-]{27,}",
];

const SHORTEST_KEY: usize = 20;

static FORMATS: LazyLock<Regex> = LazyLock::new(|| {
    Regex::builder()
        .syntax(syntax::Config::new().unicode(false))
        // Finding literals to skip ahead to takes longer than searching single words does.
        .configure(Regex::config().auto_prefilter(false))
        .build_many(&[DISTINCT, AMBIGUOUS].concat())
        .expect("the patterns are valid")
});

/// Whether a character belongs to a word: to a key, or to an escape that comes just before one.
pub(super) fn is_key_char(character: char) -> bool {
    character.is_ascii_alphanumeric()
        || matches!(character, '_' | '-' | '.' | ':' | '+' | '/' | '=' | '%' | '\\')
}

/// Looks at one word at a time, so that a stream can be cut between words.
pub(super) fn redact(text: &str) -> String {
    let mut redacted = String::with_capacity(text.len());
    for word in text.split_inclusive(|character| !is_key_char(character)) {
        let mut copied = 0;
        if word.len() >= SHORTEST_KEY {
            for key in keys_in(word) {
                redacted.extend([&word[copied..key.start], MARK]);
                copied = key.end;
            }
        }
        redacted += &word[copied..];
    }
    redacted
}

/// The key that has a part on either side of `at`.
pub(super) fn around(text: &str, at: usize) -> Option<Range<usize>> {
    let start = text[..at].trim_end_matches(is_key_char).len();
    let end = text.len() - text[at..].trim_start_matches(is_key_char).len();
    if end - start < SHORTEST_KEY {
        return None;
    }
    let mut keys = keys_in(&text[start..end]).map(|key| start + key.start..start + key.end);
    keys.find(|key| key.start < at && at < key.end)
}

fn keys_in(word: &str) -> impl Iterator<Item = Range<usize>> {
    let keys = FORMATS.find_iter(word).filter(|found| {
        let (before, key) = word.as_bytes().split_at(found.start());
        // Telegram's addresses put `bot` right before the digits.
        (is_boundary(before) || key[0].is_ascii_digit())
            && (found.pattern().as_usize() < DISTINCT.len()
                || looks_generated(&word[found.range()]))
    });
    keys.map(|found| found.range())
}

/// Whether a key can begin after `before`: not in mid-word, unless that is `\n` or `%20`.
fn is_boundary(before: &[u8]) -> bool {
    match before {
        [.., b'\\', b'n' | b'r' | b't'] | [.., b'%', _, _] => true,
        _ => !before.last().is_some_and(u8::is_ascii_alphanumeric),
    }
}
