//! Aider's line after each model call. Its figures are rounded.

use papercup_backend::{Cost, Usage};

pub(super) const MARK: &str = "Tokens: ";

/// From `Tokens: 12k sent, 1.5k cache hit, 5 received. Cost: $0.01 message, $0.02 session.`
pub(super) fn parse(remark: &str, model: Option<&str>) -> Option<Usage> {
    let report = remark.strip_prefix(MARK)?;
    let figure_before = |label: &str| report.split_once(label)?.0.rsplit([' ', '$']).next();
    let tokens = |label| {
        let figure = figure_before(label)?;
        let (number, unit) = figure.strip_suffix('k').map_or((figure, 1.0), |it| (it, 1000.0));
        Some((number.parse::<f64>().ok()? * unit).round() as u64)
    };
    let [read, written] = [" cache hit", " cache write"].map(|label| tokens(label).unwrap_or(0));
    let usd = figure_before(" message").and_then(|figure| figure.parse().ok());
    Some(Usage {
        model: model.map(Into::into),
        input_tokens: tokens(" sent")?.saturating_sub(read).saturating_sub(written),
        cache_read_tokens: read,
        cache_write_tokens: written,
        output_tokens: tokens(" received")?,
        cost: usd.map_or(Cost::Unknown, Cost::Usd),
    })
}

/// From `Model: openai/o4-mini with diff edit format`, without the provider.
pub(super) fn model(banner: &[String]) -> Option<&str> {
    let named = banner
        .iter()
        .find_map(|line| line.strip_prefix("Model: ").or(line.strip_prefix("Main model: ")))?;
    named.split(' ').next()?.rsplit('/').next()
}
