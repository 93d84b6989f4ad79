//! What a request used when the server does not say, as when the request is cancelled.

use papercup_backend::{Cost, Usage, estimate_tokens};

use crate::api_backend::Session;

/// A run of base64 is a picture or encrypted reasoning. It counts as this many bytes at most, which
/// is about what a picture costs.
const LONGEST_RUN: usize = 6000;

/// For a request with the history from the item `first` on, of whose reply `reply_bytes` came.
pub(crate) fn usage(session: &Session, first: usize, reply_bytes: usize) -> Usage {
    let input = prompt_tokens(session, first);
    let cached = session.cached_tokens.min(input);
    Usage {
        model: Some(session.model.clone()),
        input_tokens: input - cached,
        cache_read_tokens: cached,
        cache_write_tokens: 0,
        output_tokens: estimate_tokens(reply_bytes),
        cost: Cost::Estimated,
    }
}

pub(crate) fn prompt_tokens(session: &Session, first: usize) -> u64 {
    let items = session.transcript.items().iter().skip(first).map(|item| text_bytes(item.get()));
    let tools = session.tools.specs().filter(|_| session.offers_tools);
    let tools = tools.map(|tool| tool.description.len() + tool.parameters.to_string().len());
    let system = session.system_prompt.iter().map(String::len);
    estimate_tokens(items.chain(tools).chain(system).sum())
}

fn text_bytes(json: &str) -> usize {
    let ends_run = |byte: &u8| !byte.is_ascii_alphanumeric() && !b"+/-_".contains(byte);
    json.as_bytes().split_inclusive(ends_run).map(|run| run.len().min(LONGEST_RUN)).sum()
}
