//! `openai-compat` and its presets.

use papercup_backend::{
    AgentBackend, BackendConfig, BackendInfo, Billing, Result, Setting, register_backend,
};

use crate::{
    api_backend::{ApiBackend, CAPABILITIES},
    endpoint::{Address, Endpoint, STALL_TIMEOUT},
    providers::OPENAI,
    wire::{Chat, Wire},
};

const PROVIDER: Setting =
    Setting::plain("OPENAI_COMPAT_PROVIDER", "the name of a preset, such as `ollama` or `groq`");
const BASE_URL: Setting = Setting::plain(
    "OPENAI_COMPAT_BASE_URL",
    "your server's address, such as http://localhost:8080, or set OPENAI_COMPAT_PROVIDER",
);
const API_KEY: Setting = Setting::secret("OPENAI_COMPAT_API_KEY", "your server's key");
const DEEPSEEK_KEY: Setting = Setting::secret("DEEPSEEK_API_KEY", "your DeepSeek API key");
const FIREWORKS_KEY: Setting = Setting::secret("FIREWORKS_API_KEY", "your Fireworks API key");
const GROQ_KEY: Setting = Setting::secret("GROQ_API_KEY", "your Groq API key");
const OPENROUTER_KEY: Setting = Setting::secret("OPENROUTER_API_KEY", "your OpenRouter API key");
const TOGETHER_KEY: Setting = Setting::secret("TOGETHER_API_KEY", "your Together API key");

/// Any server that speaks OpenAI's Chat Completions.
pub const OPENAI_COMPAT: BackendInfo =
    BackendInfo::new("openai-compat", "Any OpenAI-compatible server, local or hosted", create)
        .with_capabilities(CAPABILITIES)
        .with_settings(&[
            BASE_URL,
            PROVIDER,
            API_KEY,
            DEEPSEEK_KEY,
            FIREWORKS_KEY,
            GROQ_KEY,
            OPENAI.key,
            OPENAI.base_url,
            OPENROUTER_KEY,
            TOGETHER_KEY,
            STALL_TIMEOUT,
        ])
        .with_detection_rank(50);

register_backend!(OPENAI_COMPAT);

struct Preset {
    name: &'static str,
    url: &'static str,
    /// Only a hosted service has one, and it goes to `url` alone.
    key: Option<Setting>,
    model: Option<&'static str>,
    wire: &'static dyn Wire,
    /// Whether it only passes requests on, to models that may cost money.
    is_gateway: bool,
}

const PRESETS: &[Preset] = &[
    Preset {
        model: Some("deepseek-flash"),
        wire: &Chat { always_reasons: true },
        ..Preset::hosted("deepseek", "https://api.deepseek.com/v1", DEEPSEEK_KEY)
    },
    Preset::hosted("fireworks", "https://api.fireworks.ai/inference/v1", FIREWORKS_KEY),
    Preset::hosted("groq", "https://api.groq.com/openai/v1", GROQ_KEY),
    Preset::gateway("litellm", "http://localhost:4000/v1"),
    Preset::local("lm-studio", "http://localhost:1234/v1"),
    Preset::local("ollama", "http://localhost:11434/v1"),
    // On Chat Completions, OpenAI's newer models take tools only with reasoning off.
    Preset {
        model: Some(OPENAI.default_model),
        wire: OPENAI.wire,
        ..Preset::hosted("openai", OPENAI.default_url, OPENAI.key)
    },
    Preset::hosted("openrouter", "https://openrouter.ai/api/v1", OPENROUTER_KEY),
    Preset::hosted("together", "https://api.together.ai/v1", TOGETHER_KEY),
    Preset::local("vllm", "http://localhost:8000/v1"),
];

impl Preset {
    const fn local(name: &'static str, url: &'static str) -> Self {
        Self {
            name,
            url,
            key: None,
            model: None,
            wire: &Chat { always_reasons: false },
            is_gateway: false,
        }
    }

    const fn gateway(name: &'static str, url: &'static str) -> Self {
        Self { is_gateway: true, ..Self::local(name, url) }
    }

    const fn hosted(name: &'static str, url: &'static str, key: Setting) -> Self {
        Self { key: Some(key), ..Self::local(name, url) }
    }

    fn named(name: &str) -> Result<&'static Self> {
        let plain = |name: &str| name.to_ascii_lowercase().replace(['-', '_', ' '], "");
        PRESETS.iter().find(|preset| plain(preset.name) == plain(name)).ok_or_else(|| {
            let names: Vec<_> = PRESETS.iter().map(|preset| preset.name).collect();
            PROVIDER.invalid(format_args!("choose one of {}", names.join(", ")))
        })
    }

    fn is_at(&self, address: &Address) -> bool {
        Address::parse(self.url, PROVIDER).is_ok_and(|home| home.same_origin(address))
    }

    /// A hosted service is known by its address, whether or not its preset was named.
    fn billing(&self, address: &Address) -> Billing {
        match PRESETS.iter().find(|preset| preset.key.is_some() && preset.is_at(address)) {
            // It reports dollars.
            Some(hosted) if hosted.name == "openrouter" => Billing::Reported,
            Some(hosted) => Billing::ListPrice { provider: Some(hosted.name), model: None },
            None if self.is_gateway => Billing::ListPrice { provider: None, model: None },
            None => Billing::Free,
        }
    }

    /// The setting whose key may go to `address`.
    fn key_for(&self, address: &Address, config: &BackendConfig) -> Result<Setting> {
        let Some(own) = self.key else { return Ok(API_KEY) };
        if !self.is_at(address) {
            let (name, provider) = (self.name, PROVIDER.name);
            return Err(BASE_URL.invalid(format_args!(
                "it is not the address of {name}, which {provider} names; unset one of the two"
            )));
        }
        // With OPENAI_BASE_URL set, OPENAI_API_KEY is a gateway's key and not OpenAI's.
        let gateway = config.get(&OPENAI.base_url).filter(|_| own == OPENAI.key);
        let is_home = |url| Address::parse(url, OPENAI.base_url).is_ok_and(|it| self.is_at(&it));
        let keys = if gateway.is_none_or(is_home) { &[own, API_KEY][..] } else { &[API_KEY] };
        keys.iter().copied().find(|key| config.get(key).is_some()).ok_or_else(|| {
            PROVIDER.invalid(format_args!("{} needs a key; set {}", self.name, keys[0].name))
        })
    }
}

fn create(config: &BackendConfig) -> Result<Box<dyn AgentBackend>> {
    let preset = match config.get(&PROVIDER) {
        Some(name) => Preset::named(name)?,
        None => config.require(&BASE_URL).map(|_| &const { Preset::gateway("", "") })?,
    };
    let address = Address::parse(config.get(&BASE_URL).unwrap_or(preset.url), BASE_URL)?;
    let key = preset.key_for(&address, config)?;
    let billing = preset.billing(&address);
    let is_ollama = preset.name == "ollama" || Preset::named("ollama")?.is_at(&address);
    let endpoint = Endpoint::new(preset.wire, address, key, config)?;
    let backend = ApiBackend::new(endpoint, preset.model);
    Ok(Box::new(backend.with_billing(billing).with_silent_truncation(is_ollama)))
}
