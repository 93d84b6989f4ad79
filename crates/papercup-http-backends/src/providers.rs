//! The three backends that speak a provider's own API.

use papercup_backend::{
    AgentBackend, BackendConfig, BackendInfo, Result, Setting, register_backend,
};

use crate::{
    api_backend::{ApiBackend, CAPABILITIES},
    endpoint::{Address, Endpoint, STALL_TIMEOUT},
    wire::{Anthropic, Gemini, Responses, Wire},
};

/// A provider's API, and the settings that lead to it.
pub(crate) struct Provider {
    pub(crate) key: Setting,
    pub(crate) base_url: Setting,
    pub(crate) default_url: &'static str,
    pub(crate) default_model: &'static str,
    pub(crate) wire: &'static dyn Wire,
}

const ANTHROPIC: Provider = Provider {
    key: Setting::secret("ANTHROPIC_API_KEY", "your Anthropic API key"),
    base_url: Setting::plain("ANTHROPIC_BASE_URL", "the address of Anthropic's API or a gateway"),
    default_url: "https://api.anthropic.com",
    default_model: "claude-sonnet-5-6",
    wire: &Anthropic,
};

const GEMINI: Provider = Provider {
    key: Setting::secret("GEMINI_API_KEY", "your Gemini API key"),
    base_url: Setting::plain("GEMINI_BASE_URL", "the address of Gemini's API or a gateway"),
    default_url: "https://generativelanguage.googleapis.com",
    default_model: "gemini-3.8-flash",
    wire: &Gemini,
};

pub(crate) const OPENAI: Provider = Provider {
    key: Setting::secret("OPENAI_API_KEY", "your OpenAI API key"),
    base_url: Setting::plain("OPENAI_BASE_URL", "the address of OpenAI's API or a gateway"),
    default_url: "https://api.openai.com/v1",
    default_model: "gpt-6.1-terra",
    wire: &Responses,
};

const CONVERSATIONS: Setting =
    Setting::plain("OPENAI_CONVERSATIONS", "`true` to keep conversations at OpenAI too");

/// Anthropic's Messages API.
pub const ANTHROPIC_API: BackendInfo =
    BackendInfo::new("anthropic-api", "Claude through Anthropic's API", |config| {
        Ok(Box::new(ANTHROPIC.backend(config)?))
    })
    .with_capabilities(CAPABILITIES)
    .with_settings(&[ANTHROPIC.key, ANTHROPIC.base_url, STALL_TIMEOUT])
    .with_providers(&["anthropic"])
    .with_detection_rank(60);

/// OpenAI's Responses API, optionally with Conversations.
pub const OPENAI_API: BackendInfo =
    BackendInfo::new("openai-api", "GPT through OpenAI's Responses API", openai)
        .with_capabilities(CAPABILITIES)
        .with_settings(&[OPENAI.key, OPENAI.base_url, CONVERSATIONS, STALL_TIMEOUT])
        .with_providers(&["openai"])
        .with_detection_rank(61);

/// Google's Gemini API.
pub const GEMINI_API: BackendInfo =
    BackendInfo::new("gemini-api", "Gemini through Google's API", |config| {
        Ok(Box::new(GEMINI.backend(config)?))
    })
    .with_capabilities(CAPABILITIES)
    .with_settings(&[GEMINI.key, GEMINI.base_url, STALL_TIMEOUT])
    .with_providers(&["google"])
    .with_detection_rank(62);

register_backend!(ANTHROPIC_API);
register_backend!(OPENAI_API);
register_backend!(GEMINI_API);

impl Provider {
    fn backend(&self, config: &BackendConfig) -> Result<ApiBackend> {
        config.require(&self.key)?;
        let url = config.get(&self.base_url).unwrap_or(self.default_url);
        let address = Address::parse(url, self.base_url)?;
        let endpoint = Endpoint::new(self.wire, address, self.key, config)?;
        Ok(ApiBackend::new(endpoint, Some(self.default_model)))
    }
}

fn openai(config: &BackendConfig) -> Result<Box<dyn AgentBackend>> {
    let backend = OPENAI.backend(config)?;
    match CONVERSATIONS.is_on(config.get(&CONVERSATIONS))? {
        true => Ok(Box::new(backend.with_conversations())),
        false => Ok(Box::new(backend)),
    }
}
