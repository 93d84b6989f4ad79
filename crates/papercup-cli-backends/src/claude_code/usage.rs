//! What Claude Code uses, model call by model call.
//!
//! Its running totals are exact, and include its sub-agents. With a key they are asked for after
//! each call. With a subscription that question would go to Anthropic each time, so the calls are
//! counted from the events, and the totals at the end of the turn add the rest.

use std::collections::{HashMap, HashSet};

use papercup_backend::{Cost, Usage};
use serde_json::Value;

use crate::{json::text, stream_json::message_usage, totals};

pub(super) struct Meter {
    has_subscription: bool,
    /// The subscription's allowance is spent, and calls are paid for.
    is_overage: bool,
    /// The main agent's latest call ended its turn, so the result and its totals are about to come.
    is_turn_ending: bool,
    /// By model, as last read.
    totals: HashMap<String, Usage>,
    /// The latest call of the main agent. Whether it was overage is told only after it.
    latest_call: Option<Usage>,
    /// The calls that have been reported since the totals were read, and their sum.
    counted_ids: HashSet<String>,
    counted: Usage,
}

impl Meter {
    pub(super) fn new(account: &Value) -> Self {
        let has_plan = account["subscriptionType"].is_string()
            || account["tokenSource"] == "CLAUDE_CODE_OAUTH_TOKEN";
        let has_key = account["apiKeySource"].as_str().is_some_and(|source| source != "none");
        Self {
            has_subscription: has_plan && !has_key,
            is_overage: false,
            is_turn_ending: false,
            totals: HashMap::new(),
            latest_call: None,
            counted_ids: HashSet::new(),
            counted: Usage::default(),
        }
    }

    /// Whether the totals should be asked for after this event.
    pub(super) fn wants_totals(&self, event: &Value) -> bool {
        let is_sub_agents_step = event["type"] == "user" && !event["parent_tool_use_id"].is_null();
        let is_own_step = event["event"]["type"] == "message_stop" && !self.is_turn_ending;
        !self.has_subscription && (is_own_step || is_sub_agents_step)
    }

    /// What an event shows to have been used.
    pub(super) fn observe(&mut self, event: &Value) -> Vec<Usage> {
        if let Some(reason) = event["event"]["delta"]["stop_reason"].as_str() {
            self.is_turn_ending = reason == "end_turn" && event["parent_tool_use_id"].is_null();
        }
        match text(&event["type"]) {
            "result" => self.advance(&event["modelUsage"]),
            "control_response" => {
                self.advance(&event["response"]["response"]["session"]["model_usage"])
            }
            _ if self.has_subscription => self.count_call(event).into_iter().collect(),
            _ => Vec::new(),
        }
    }

    /// What each model has used beyond what was reported.
    pub(super) fn advance(&mut self, totals: &Value) -> Vec<Usage> {
        let Some(totals) = totals.as_object() else { return Vec::new() };
        let mut used = Vec::from_iter(self.take_latest_call());
        let mut counted = std::mem::take(&mut self.counted);
        self.counted_ids.clear();
        for (model, total) in totals {
            let now = total_usage(model, total);
            let before = self.totals.insert(model.clone(), now.clone()).unwrap_or_default();
            let mut usage = totals::since(&before, &now);
            if self.has_subscription {
                // The events and the totals name a model differently, so only the sums are compared.
                (usage, counted) =
                    (totals::since(&counted, &usage), totals::since(&usage, &counted));
                usage.cost = self.subscription_cost();
            }
            used.extend(Some(usage).filter(|usage| !totals::is_empty(usage)));
        }
        used
    }

    fn count_call(&mut self, event: &Value) -> Option<Usage> {
        let (streamed, is_own) = (&event["event"], event["parent_tool_use_id"].is_null());
        match (text(&event["type"]), text(&streamed["type"])) {
            ("rate_limit_event", _) => {
                self.is_overage = event["rate_limit_info"]["isUsingOverage"] == true;
                self.take_latest_call()
            }
            ("assistant", _) if !is_own => {
                let message = &event["message"];
                let is_new = self.counted_ids.insert(text(&message["id"]).into());
                is_new.then(|| self.count(message_usage(message)))
            }
            (_, "message_start") if is_own => {
                let earlier = self.take_latest_call();
                self.latest_call = Some(message_usage(&streamed["message"]));
                earlier
            }
            (_, "message_delta") if is_own => {
                self.latest_call.as_mut()?.output_tokens =
                    streamed["usage"]["output_tokens"].as_u64()?;
                if self.is_overage && !self.is_turn_ending { self.take_latest_call() } else { None }
            }
            _ => None,
        }
    }

    fn take_latest_call(&mut self) -> Option<Usage> {
        self.latest_call.take().map(|call| self.count(call))
    }

    fn count(&mut self, call: Usage) -> Usage {
        self.counted.input_tokens += call.input_tokens;
        self.counted.cache_read_tokens += call.cache_read_tokens;
        self.counted.cache_write_tokens += call.cache_write_tokens;
        self.counted.output_tokens += call.output_tokens;
        Usage { cost: self.subscription_cost(), ..call }
    }

    /// Overage is billed at the list price.
    fn subscription_cost(&self) -> Cost {
        if self.is_overage { Cost::Unknown } else { Cost::Subscription }
    }

    pub(super) fn is_covered(&self) -> bool {
        self.has_subscription && !self.is_overage
    }
}

fn total_usage(model: &str, total: &Value) -> Usage {
    let tokens = |key: &str| total[key].as_u64().unwrap_or(0);
    // For a model that it does not know, it guesses.
    let usd = total["costUSD"].as_f64().filter(|_| total["costBasis"] != "unknown");
    Usage {
        model: Some(total["canonicalModel"].as_str().unwrap_or(model).into()),
        input_tokens: tokens("inputTokens"),
        cache_read_tokens: tokens("cacheReadInputTokens"),
        cache_write_tokens: tokens("cacheCreationInputTokens"),
        output_tokens: tokens("outputTokens"),
        cost: usd.map_or(Cost::Unknown, Cost::Usd),
    }
}
