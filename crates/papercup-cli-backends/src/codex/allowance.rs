//! Whether a ChatGPT subscription covers a model call.

use papercup_backend::{Billing, Cost};
use serde_json::Value;

#[derive(Default)]
pub(super) struct Allowance {
    has_subscription: bool,
    /// When the spent windows will all have reset, in seconds since 1970.
    pub(super) reset: Option<u64>,
    has_credits: bool,
}

impl Allowance {
    pub(super) fn new(login: Option<&str>) -> Self {
        Self { has_subscription: login == Some("chatgpt"), ..Self::default() }
    }

    /// Takes the `rateLimits` of an `account/rateLimits/updated`.
    pub(super) fn update(&mut self, limits: &Value) {
        let windows = [&limits["primary"], &limits["secondary"]].into_iter();
        let spent = windows.filter(|window| window["usedPercent"].as_f64() >= Some(100.0));
        self.reset = spent.filter_map(|window| window["resetsAt"].as_u64()).max();
        self.has_credits = limits["credits"]["hasCredits"].as_bool().unwrap_or(self.has_credits);
    }

    /// Past the allowance, calls are paid from bought credits, whose worth Codex does not report.
    pub(super) fn cost(&self) -> Cost {
        match (self.has_subscription, self.reset.is_some() && self.has_credits) {
            (false, _) => Cost::Unknown,
            (true, false) => Cost::Subscription,
            (true, true) => Cost::Estimated,
        }
    }

    pub(super) fn billing(&self, model: &str) -> Billing {
        match self.cost() {
            Cost::Subscription => Billing::Subscription,
            _ => Billing::ListPrice { provider: None, model: Some(model.into()) },
        }
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_call_is_paid_only_past_the_allowance_and_with_credits() {
        for (used, has_credits, cost) in [
            (99, true, Cost::Subscription),
            (100, false, Cost::Subscription),
            (100, true, Cost::Estimated),
        ] {
            let mut allowance = Allowance::new(Some("chatgpt"));
            let weekly = json!({"usedPercent": used, "resetsAt": 5});
            allowance.update(&json!({"secondary": weekly, "credits": {"hasCredits": has_credits}}));
            assert_eq!(allowance.cost(), cost);
        }
    }
}
