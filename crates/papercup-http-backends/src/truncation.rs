//! Notices that Ollama has cut a conversation to fit its context, which it does without a word.

use papercup_backend::Notice;

/// No text has this few tokens, even with a picture or two in it.
const ESTIMATE_PER_TOKEN_READ: u64 = 3;

#[derive(Debug, Default)]
pub(crate) struct TruncationWatch {
    /// The estimated size of the last request, and the tokens that the server read of it.
    last: Option<(u64, u64)>,
    has_told: bool,
}

impl TruncationWatch {
    /// Takes each request in turn, and gives a notice for the first that was not read whole.
    pub(crate) fn check(&mut self, estimated: u64, read: u64) -> Option<Notice> {
        let has_stopped_growing =
            self.last.replace((estimated, read)).is_some_and(|(estimated_before, read_before)| {
                estimated > estimated_before && read <= read_before
            });
        let is_cut =
            has_stopped_growing || estimated > read.saturating_mul(ESTIMATE_PER_TOKEN_READ);
        (is_cut && !std::mem::replace(&mut self.has_told, true)).then(|| {
            Notice::new(format!(
                "Ollama read only {read} tokens of the conversation, and dropped its beginning; \
                 start it with a larger OLLAMA_CONTEXT_LENGTH"
            ))
        })
    }
}
