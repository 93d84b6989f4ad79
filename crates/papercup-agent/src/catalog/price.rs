//! What a model's tokens cost.

use papercup_backend::{BackendInfo, Billing, Usage};
use serde::{Deserialize, Serialize};

use super::snapshot::{Listing, SNAPSHOT, find};

/// Only these run their closed models, so a gateway that offers one pays about their price.
const MAKERS: &[&str] = &["anthropic", "google", "openai"];
const OPEN_FAMILIES: &[&str] = &["gemma", "gpt-oss"];

/// A provider's list price in US dollars per million tokens, before any surcharge for long prompts.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Price {
    /// Input that is not cached.
    pub input: f64,
    /// Output.
    pub output: f64,
    /// Input read from the cache, if that has its own price.
    pub cache_read: Option<f64>,
    /// Input written to the cache, if that has its own price.
    pub cache_write: Option<f64>,
}

impl Price {
    fn of(&self, usage: &Usage) -> f64 {
        let parts = [
            (usage.input_tokens, self.input),
            (usage.cache_read_tokens, self.cache_read.unwrap_or(self.input)),
            (usage.cache_write_tokens, self.cache_write.unwrap_or(self.input)),
            (usage.output_tokens, self.output),
        ];
        parts.into_iter().map(|(tokens, price)| tokens as f64 * price / 1e6).sum()
    }
}

/// A model's price on one backend.
pub(crate) struct Tariff {
    listing: &'static Listing<Price>,
    /// The bill may differ, since the seller or the time of day decides.
    pub(crate) is_estimate: bool,
}

impl Tariff {
    pub(crate) fn find(backend: &BackendInfo, billing: &Billing, model: &str) -> Option<Self> {
        let own = SNAPSHOT.text.iter().filter(|it| is_sold_by(backend, billing, it.provider));
        if let Some(listing) = find(own, model) {
            return Some(Self { listing, is_estimate: listing.varies });
        }
        let closed = SNAPSHOT.text.iter().filter(|it| {
            MAKERS.contains(&it.provider) && !OPEN_FAMILIES.iter().any(|open| it.id.contains(open))
        });
        find(closed, model).map(|listing| Self { listing, is_estimate: true })
    }

    pub(super) fn price(&self) -> Price {
        self.listing.price
    }

    /// What one model call costs, in US dollars.
    pub(crate) fn usd(&self, usage: &Usage) -> f64 {
        let long = self.listing.long_prompt.as_ref().filter(|it| usage.prompt_tokens() > it.above);
        long.map_or(self.listing.price, |long| long.price).of(usage)
    }
}

pub(super) fn is_sold_by(backend: &BackendInfo, billing: &Billing, provider: &str) -> bool {
    match billing {
        Billing::ListPrice { provider: Some(seller), .. } => *seller == provider,
        _ => backend.providers.contains(&provider),
    }
}
