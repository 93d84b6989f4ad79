//! An amount used, in tokens and dollars.

use std::{fmt, ops::AddAssign};

use papercup_backend::{BackendInfo, Billing, Cost, Usage};
use serde::{Deserialize, Serialize};

use crate::catalog::Tariff;

/// An amount used.
#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct Spending {
    /// All tokens, in and out.
    pub tokens: u64,
    /// What the billed ones cost, in US dollars.
    pub usd: f64,
    /// How much of that is an estimate.
    pub estimated_usd: f64,
    /// How many of the tokens a subscription covered.
    pub subscription_tokens: u64,
    /// How many of the tokens have no known price, and so do not count towards the cap.
    pub unpriced_tokens: u64,
}

impl Spending {
    /// What `usage` comes to: as its backend reported, or else at the list price of `backend`'s provider.
    pub fn of(usage: &Usage, backend: Option<&BackendInfo>) -> Self {
        Self::billed(usage, backend, &Billing::default())
    }

    /// Dollars that are an estimate, for use that is not billed by the token.
    pub fn estimate(usd: f64) -> Self {
        Self { usd, estimated_usd: usd, ..Self::default() }
    }

    pub(crate) fn billed(usage: &Usage, backend: Option<&BackendInfo>, billing: &Billing) -> Self {
        let tokens = usage.total_tokens();
        let used = Self { tokens, ..Self::default() };
        match usage.cost {
            Cost::Subscription => return Self { subscription_tokens: tokens, ..used },
            Cost::Usd(usd) if usd.is_finite() && usd >= 0.0 => return Self { usd, ..used },
            _ if *billing == Billing::Free => return used,
            _ => {}
        }
        // A server may answer under another name than the model was asked for by.
        let asked_for = match billing {
            Billing::ListPrice { model, .. } => model,
            _ => &None,
        };
        let mut names = usage.model.iter().chain(asked_for);
        let Some(tariff) = names.find_map(|model| Tariff::find(backend?, billing, model)) else {
            return Self { unpriced_tokens: tokens, ..used };
        };
        let usd = tariff.usd(usage);
        let is_estimate = tariff.is_estimate || usage.cost == Cost::Estimated;
        Self { usd, estimated_usd: if is_estimate { usd } else { 0.0 }, ..used }
    }
}

impl AddAssign for Spending {
    fn add_assign(&mut self, more: Self) {
        self.tokens = self.tokens.saturating_add(more.tokens);
        self.usd += more.usd;
        self.estimated_usd += more.estimated_usd;
        self.subscription_tokens =
            self.subscription_tokens.saturating_add(more.subscription_tokens);
        self.unpriced_tokens = self.unpriced_tokens.saturating_add(more.unpriced_tokens);
    }
}

/// Such as `$0.12 for 5000 tokens, 800 under a subscription`.
impl fmt::Display for Spending {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "${:.2}", self.usd)?;
        // Hosted speech is not billed by the token.
        if self.tokens > 0 || self.usd == 0.0 {
            write!(f, " for {} tokens", self.tokens)?;
        }
        match self.estimated_usd {
            ..=0.0 => {}
            estimated if estimated >= self.usd => f.write_str(", all of it estimated")?,
            ..0.005 => f.write_str(", under a cent of it estimated")?,
            estimated => write!(f, ", ${estimated:.2} of it estimated")?,
        }
        [
            (self.subscription_tokens, "under a subscription"),
            (self.unpriced_tokens, "at an unknown price"),
        ]
        .into_iter()
        .filter(|(tokens, _)| *tokens > 0)
        .try_for_each(|(tokens, how)| write!(f, ", {tokens} {how}"))
    }
}
