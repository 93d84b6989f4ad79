//! Aider's chat history file. Unlike its standard output, this tells the model's words from its own.

use papercup_backend::Usage;

use super::usage;
use crate::transcript::Exchange;

const PROMPT_MARK: &str = "#### ";
const REASONING_TAGS: [&str; 2] = ["thinking-content-7bbeb8e1441453ad999a0bbba8a46d4b", "think"];
/// Where Python's `splitlines` splits.
const LINE_BREAKS: [char; 10] =
    ['\n', '\r', '\x0b', '\x0c', '\x1c', '\x1d', '\x1e', '\u{85}', '\u{2028}', '\u{2029}'];

/// A file from which `--restore-chat-history` gets these exchanges.
pub(super) fn write(exchanges: &[Exchange]) -> String {
    let mut log = String::new();
    for Exchange { prompt, reply } in exchanges {
        log.extend(prompt.split(LINE_BREAKS).flat_map(|line| [PROMPT_MARK, line, "\n"]));
        let reply = if reply.trim().is_empty() { "(interrupted)" } else { reply };
        for line in reply.split(LINE_BREAKS) {
            // Aider would take a heading or a quotation for a line of its own, and drop it.
            log.extend([if line.starts_with(['#', '>']) { " " } else { "" }, line, "\n"]);
        }
    }
    log
}

/// What one run added to the file.
#[derive(Debug, Default, PartialEq)]
pub(super) struct Run {
    /// What Aider said before it had the prompt.
    pub(super) banner: Vec<String>,
    /// The model's complete messages. Aider asks again when it has added a file or an edit fails.
    pub(super) replies: Vec<String>,
    /// What Aider said since the model last spoke.
    pub(super) remarks: Vec<String>,
    /// The files that were changed.
    pub(super) edited: Vec<String>,
    /// One for each model call.
    pub(super) usage: Vec<Usage>,
}

impl Run {
    pub(super) fn parse(log: &str) -> Self {
        let mut run = Self::default();
        // With a cache, the report of a call takes two lines, of which neither looks like Aider's.
        let log = log.replace(" received.\nCost: $", " received. Cost: $");
        let mut lines = log.lines().peekable();
        while let Some(line) = lines.next_if(|line| own(PROMPT_MARK, line).is_none()) {
            run.banner.extend(own("> ", line).map(Into::into));
        }
        let mut message = String::new();
        for line in lines.skip_while(|line| line.starts_with("####")) {
            let Some(remark) = own(">", line).map(str::trim) else {
                message.extend([line, "\n"]);
                continue;
            };
            let message = std::mem::take(&mut message);
            // What precedes an error is only the part of a reply that got through.
            if !is_api_error(remark) {
                run.add_reply(&message);
            }
            run.edited.extend(remark.strip_prefix("Applied edit to ").map(Into::into));
            run.usage.extend(usage::parse(remark, usage::model(&run.banner)));
            run.remarks.push(remark.into());
        }
        run.add_reply(&message);
        run
    }

    /// The latest error from the model's service, unless the model has answered since.
    pub(super) fn api_error(&self) -> Option<&str> {
        self.remarks.iter().map(String::as_str).rfind(|remark| is_api_error(remark))
    }

    fn add_reply(&mut self, message: &str) {
        let reply = REASONING_TAGS.iter().fold(message.trim(), |text, tag| {
            let thought = text.strip_prefix(&format!("<{tag}>"));
            thought.map_or(text, |rest| rest.split_once(&format!("</{tag}>")).unwrap_or_default().1)
        });
        if !reply.trim().is_empty() {
            self.replies.push(reply.trim().into());
            self.remarks.clear();
        }
    }
}

/// Aider ends its own lines with a Markdown line break.
fn own<'a>(mark: &str, line: &'a str) -> Option<&'a str> {
    line.strip_suffix("  ")?.strip_prefix(mark.trim_end()).map(str::trim_start)
}

fn is_api_error(remark: &str) -> bool {
    remark.starts_with("litellm.")
}

#[cfg(test)]
mod tests {
    use papercup_backend::Cost;

    use super::*;

    #[test]
    fn a_report_on_two_lines_is_usage_and_no_part_of_the_reply() {
        let run = Run::parse(
            "#### Hi  \n\nHello.\n\n> Tokens: 12k sent, 1.5k cache write, 500 cache hit, 7 received.\n\
             Cost: $0.04 message, $0.09 session.  \n",
        );
        assert_eq!(run.replies, ["Hello."]);
        let [usage] = &run.usage[..] else { panic!("{run:?}") };
        assert_eq!(
            (usage.input_tokens, usage.output_tokens, usage.cost),
            (10_000, 7, Cost::Usd(0.04))
        );
    }
}
