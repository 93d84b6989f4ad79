//! Who pays for a conversation, and estimates for use that nobody reports.

use crate::{Cost, Usage};

/// A usual figure for English and for code.
const BYTES_PER_TOKEN: u64 = 4;

/// How a conversation is paid for, as far as that is known before any [`Usage`] has come.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Billing {
    /// Only the usage, which comes after each model call, will tell.
    #[default]
    Reported,
    /// The usage may come only when a turn has ended.
    ReportedLate,
    /// Nobody is paid, as with a model on this machine.
    Free,
    /// A subscription covers it.
    Subscription,
    /// The backend reports tokens alone, and the provider charges its list price.
    ListPrice {
        /// In the model catalog's terms. `None` stands for those in
        /// [`BackendInfo::providers`](crate::BackendInfo::providers).
        provider: Option<&'static str>,
        /// The model, if one has been chosen.
        model: Option<String>,
    },
}

/// Roughly how many tokens a text of this many bytes has.
pub fn estimate_tokens(bytes: usize) -> u64 {
    (bytes as u64).div_ceil(BYTES_PER_TOKEN)
}

/// Notices a reply that was cancelled before its backend had reported it. The service bills it all
/// the same.
#[derive(Debug, Default)]
pub(crate) struct Unreported {
    /// The latest report in this conversation.
    last: Option<Usage>,
    /// The size of the model call's text that no report has covered.
    text_bytes: usize,
    /// Whether a report has come since the latest text.
    has_report: bool,
}

impl Unreported {
    /// For the next turn of the same conversation.
    pub(crate) fn after(last: Option<Usage>) -> Self {
        Self { last, ..Self::default() }
    }

    pub(crate) fn take_last(&mut self) -> Option<Usage> {
        self.last.take()
    }

    pub(crate) fn add_text(&mut self, bytes: usize) {
        if std::mem::take(&mut self.has_report) {
            self.text_bytes = 0;
        }
        self.text_bytes += bytes;
    }

    pub(crate) fn add_report(&mut self, usage: &Usage) {
        let covered = usage.output_tokens.saturating_mul(BYTES_PER_TOKEN);
        self.text_bytes = self.text_bytes.saturating_sub(covered.try_into().unwrap_or(usize::MAX));
        self.has_report = true;
        if usage.prompt_tokens() > 0 {
            self.last = Some(usage.clone());
        }
    }

    /// What the cancelled call used beyond the reports, if anything. `is_first_call` says that the
    /// turn was still waiting for the model's first word.
    pub(crate) fn estimate(
        &self,
        prompt_bytes: usize,
        is_first_call: bool,
        billing: Billing,
    ) -> Option<Usage> {
        let last = self.last.clone().unwrap_or_default();
        let mut usage = Usage {
            output_tokens: estimate_tokens(self.text_bytes),
            cost: Cost::Estimated,
            ..Usage::default()
        };
        if !self.has_report {
            usage.input_tokens = estimate_tokens(prompt_bytes);
            // Agents have the conversation so far cached.
            usage.cache_read_tokens = last.prompt_tokens();
        }
        match billing {
            Billing::Subscription => usage.cost = Cost::Subscription,
            Billing::ListPrice { model, .. } => usage.model = model,
            _ => {}
        }
        usage.model = last.model.or(usage.model);
        (self.text_bytes > 0 || (is_first_call && !self.has_report)).then_some(usage)
    }
}
