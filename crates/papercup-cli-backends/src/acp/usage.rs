//! The usage that the protocol itself carries: a running cost, and tokens at the end of a turn.

use agent_client_protocol::v1::schema::{PromptResponse, UsageUpdate};
use papercup_backend::{Cost, Usage};
use serde_json::json;

/// A session's cost in dollars.
#[derive(Default)]
pub(super) struct RunningCost {
    /// Unknown after a resume, until the agent has said.
    reported: Option<f64>,
    latest: Option<f64>,
    /// Whether some of this turn's cost has been reported.
    is_turn_priced: bool,
}

impl RunningCost {
    pub(super) fn new(is_resumed: bool) -> Self {
        Self { reported: (!is_resumed).then_some(0.0), ..Self::default() }
    }

    pub(super) fn update(&mut self, update: UsageUpdate) {
        let dollars = update.cost.filter(|cost| cost.currency == "USD");
        self.latest = dollars.map(|cost| cost.amount).or(self.latest);
    }

    /// The cost since it was last taken, without its tokens.
    pub(super) fn take(&mut self) -> Option<Usage> {
        let now = self.latest?;
        // A model with no known price, or a subscription, shows as nothing spent.
        let usd = Some(now - self.reported.replace(now)?).filter(|usd| *usd > 0.0)?;
        self.is_turn_priced = true;
        Some(Usage { cost: Cost::Usd(usd), ..Usage::default() })
    }

    /// The rest of a turn's cost, with all its tokens if the agent has answered with them.
    pub(super) fn end_turn(
        &mut self,
        response: Option<&PromptResponse>,
        model: Option<String>,
    ) -> Option<Usage> {
        let rest = self.take();
        let is_priced = std::mem::take(&mut self.is_turn_priced);
        let Some(tokens) = response.and_then(|response| tokens(response, model)) else {
            return rest;
        };
        let otherwise = if is_priced { Cost::Usd(0.0) } else { Cost::Unknown };
        Some(Usage { cost: rest.map_or(otherwise, |rest| rest.cost), ..tokens })
    }
}

fn tokens(response: &PromptResponse, model: Option<String>) -> Option<Usage> {
    let tokens = response.usage.as_ref().filter(|tokens| tokens.total_tokens > 0)?;
    let read = tokens.cached_read_tokens.unwrap_or(0);
    let written = tokens.cached_write_tokens.unwrap_or(0);
    let cached = read.saturating_add(written);
    // Some agents count cached tokens as input too, which the total gives away.
    let apart = tokens.input_tokens.saturating_add(tokens.output_tokens).saturating_add(cached);
    let overlap = if tokens.total_tokens < apart { cached } else { 0 };
    let by_gemini =
        json!(response.meta)["quota"]["model_usage"][0]["model"].as_str().map(Into::into);
    Some(Usage {
        model: model.or(by_gemini),
        input_tokens: tokens.input_tokens.saturating_sub(overlap),
        cache_read_tokens: read,
        cache_write_tokens: written,
        output_tokens: tokens.output_tokens.saturating_add(tokens.thought_tokens.unwrap_or(0)),
        cost: Cost::Unknown,
    })
}
