use std::{
    collections::BTreeMap,
    env,
    ffi::{OsStr, OsString},
};

use papercup_backend::{BackendConfig, Secrecy, is_placeholder};

use super::registry::MARKER_PREFIX;

pub(super) type Environment = BTreeMap<OsString, OsString>;

/// How the names of model providers' variables begin.
const PROVIDERS: &[&str] = &[
    "AI_GATEWAY_",
    "AMP_",
    "ANTHROPIC_",
    "AWS_BEARER_",
    "AZURE_API_",
    "AZURE_OPENAI_",
    "CEREBRAS_",
    "CLAUDE_CODE_",
    "CODEX_",
    "COHERE_",
    "DEEPSEEK_",
    "FIREWORKS_",
    "GEMINI_",
    "GOOGLE_API_",
    "GOOGLE_GENERATIVE_AI_",
    "GROQ_",
    "KIMI_",
    "LITELLM_",
    "MINIMAX_",
    "MISTRAL_",
    "MOONSHOT_",
    "OPENAI_",
    "OPENCODE_",
    "OPENROUTER_",
    "PERPLEXITY_",
    "TOGETHER",
    "XAI_",
    "ZAI_",
];

/// How the names of papercup's own variables begin.
const OURS: &[&str] = &["DISCORD_TOKEN", "OPENAI_COMPAT_", "PAPERCUP_"];

/// Which model providers' keys an agent may see.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub enum Keys {
    /// Those whose names begin with one of these, such as `OPENAI_`.
    Only(&'static [&'static str]),
    /// All of them, since it works with many providers.
    Any,
}

impl Keys {
    fn covers(self, name: &str) -> bool {
        match self {
            Self::Only(own) => begins(name, own),
            Self::Any => begins(name, PROVIDERS),
        }
    }
}

/// The part of the configured environment that an agent gets.
pub(super) fn for_agent(config: &BackendConfig, keys: Keys) -> Environment {
    let mut environment = config.environment.clone();
    environment.retain(|name, _| {
        let is_private = config.private_variables.contains(name);
        let name = name.to_string_lossy();
        let is_key = is_private || (is_secret(&name) && begins(&name, PROVIDERS));
        let is_withheld = begins(&name, OURS) || (is_key && !keys.covers(&name));
        // When papercup itself runs under an agent, that one's marker must reach all descendants.
        name.starts_with(MARKER_PREFIX) || !is_withheld
    });
    // A relative entry would let the project supply the agent, or the `node` that runs it. So would
    // an empty `PATH`.
    if let Some(path) = environment.remove(OsStr::new("PATH"))
        && let Ok(path) = env::join_paths(env::split_paths(&path).filter(|dir| dir.is_absolute()))
        && !path.is_empty()
    {
        environment.insert("PATH".into(), path);
    }
    environment
}

/// Keeps the tool server's token from a proxy. Programs differ in which spelling they read first,
/// so one that is not set takes the other's hosts.
pub(super) fn bypass_proxy_on_loopback(environment: &mut Environment) {
    let hosts = |name: &str| environment.get(OsStr::new(name)).filter(|it| !it.is_empty()).cloned();
    let lists = [("NO_PROXY", "no_proxy"), ("no_proxy", "NO_PROXY")]
        .map(|(name, other)| (name, hosts(name).or_else(|| hosts(other)).unwrap_or_default()));
    for (name, mut list) in lists {
        // A star means every host only when it stands alone.
        if list != "*" {
            list.push(if list.is_empty() { "127.0.0.1" } else { ",127.0.0.1" });
        }
        environment.insert(name.into(), list);
    }
}

/// Replaces each key from `environment` in `text` with its name.
pub(super) fn redact(environment: &Environment, text: &mut String) {
    for (name, value) in environment {
        if let (Some(name), Some(value)) = (name.to_str(), value.to_str())
            && is_key(name, value)
        {
            *text = text.replace(value, &format!("${name}"));
        }
    }
}

/// A model provider's variable is known to hold a key. Any other may hold an ordinary word.
fn is_key(name: &str, value: &str) -> bool {
    (begins(name, PROVIDERS) && is_secret(name) && !is_placeholder(value))
        || Secrecy::of_name(name).secret_in(value).is_some()
}

fn is_secret(name: &str) -> bool {
    name.split('_').any(|word| matches!(word, "KEY" | "TOKEN" | "SECRET" | "PASSWORD"))
}

fn begins(name: &str, prefixes: &[&str]) -> bool {
    prefixes.iter().any(|prefix| name.starts_with(prefix))
}
