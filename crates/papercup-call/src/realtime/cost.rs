//! What Realtime use costs.

use papercup_agent::{SpeechPrice, Spending};
use papercup_backend::Cost;
use papercup_realtime::{SessionConfig, TranscriptionUsage, Usage};

pub(super) struct Prices {
    model: Option<SpeechPrice>,
    transcription: Option<SpeechPrice>,
}

impl Prices {
    pub(super) fn of(session: &SessionConfig) -> Self {
        Self {
            model: SpeechPrice::listed(&session.model),
            transcription: SpeechPrice::listed(&session.transcription_model),
        }
    }

    pub(super) fn response(&self, usage: &Usage) -> Spending {
        let [input, cached, output] =
            [usage.input, usage.cached, usage.output].map(|kind| [kind.text, kind.audio]);
        let fresh = [0, 1].map(|kind| input[kind].saturating_sub(cached[kind]));
        let counts = [fresh, cached, output];
        let usd = self.model.map(|price| {
            let prices = [
                [price.text_input, price.audio_input],
                [price.text_cache_read, price.audio_cache_read],
                [price.text_output, price.audio_output],
            ];
            let parts = counts.as_flattened().iter().zip(prices.as_flattened());
            parts.map(|(tokens, price)| *tokens as f64 * price / 1e6).sum()
        });
        spending(
            counts.as_flattened().iter().fold(0, |sum, tokens| tokens.saturating_add(sum)),
            usd,
        )
    }

    pub(super) fn transcription(&self, usage: &TranscriptionUsage) -> Spending {
        match *usage {
            TranscriptionUsage::Duration { seconds } => {
                spending(0, self.transcription.map(|price| price.audio_hour * seconds / 3600.0))
            }
            TranscriptionUsage::Tokens { input_tokens, output_tokens } => {
                let usd = self.transcription.map(|price| {
                    (input_tokens as f64 * price.audio_input
                        + output_tokens as f64 * price.text_output)
                        / 1e6
                });
                spending(input_tokens.saturating_add(output_tokens), usd.filter(|usd| *usd > 0.0))
            }
            _ => Spending::default(),
        }
    }
}

/// What a response outside a call cost, such as a voice's preview.
pub fn realtime_cost(session: &SessionConfig, usage: &Usage) -> Spending {
    Prices::of(session).response(usage)
}

fn spending(tokens: u64, usd: Option<f64>) -> Spending {
    let cost = usd.map_or(Cost::Unknown, Cost::Usd);
    Spending::of(
        &papercup_backend::Usage { input_tokens: tokens, cost, ..Default::default() },
        None,
    )
}
