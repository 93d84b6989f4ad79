//! What the model is told beside the user's words.

use crate::{Message, Role};

/// These keep a note well inside a context window.
const QUOTE_BYTES: usize = 16 << 10;
const UNANSWERED_BYTES: usize = 256 << 10;
pub(super) const HANDOFF_BYTES: usize = 48 << 10;
const HEARD_BYTES: usize = 300;

pub(super) const WITHDRAWN: &str = "The user withdrew a message that you had begun on. \
    Go on with what it asked only if they ask again.";

pub(super) fn interrupted(heard: &str) -> String {
    match heard {
        "" => "The user spoke again before hearing any of your last reply.".into(),
        _ => format!(
            "The user cut in on your last reply. They heard it only as far as: \"{}\"",
            tail(heard, HEARD_BYTES)
        ),
    }
}

pub(super) fn unanswered(messages: &[String]) -> Option<String> {
    let mut quoted = messages.join("\n");
    if quoted.len() > UNANSWERED_BYTES {
        let head = &quoted[..quoted.floor_char_boundary(UNANSWERED_BYTES / 2)];
        quoted = format!("{head}{}", tail(&quoted, UNANSWERED_BYTES / 2));
    }
    (!messages.is_empty())
        .then(|| format!("The user said this earlier and got no answer: \"{quoted}\" Act on it only if they still want it."))
}

pub(super) fn asides(messages: &[Message]) -> Option<String> {
    let lines = script(messages, QUOTE_BYTES);
    (!messages.is_empty())
        .then(|| format!("Since your last turn, for your information only:\n{lines}"))
}

pub(super) fn handoff(transcript: &[Message]) -> Option<String> {
    let lines = script(transcript, HANDOFF_BYTES);
    (!transcript.is_empty())
        .then(|| format!("You are taking over this conversation. So far:\n{lines}"))
}

fn script(messages: &[Message], bytes: usize) -> String {
    let line = |message: &Message| {
        let speaker = match message.role {
            Role::User => "USER",
            Role::Agent => "AGENT",
            Role::Voice => "VOICE",
            Role::System => "SYSTEM",
        };
        format!("[{speaker}] {}\n", message.text)
    };
    tail(&messages.iter().map(line).collect::<String>(), bytes)
}

fn tail(text: &str, bytes: usize) -> String {
    match text.ceil_char_boundary(text.len().saturating_sub(bytes)) {
        0 => text.into(),
        start => {
            // A line that is quoted from somebody else must not lose its mark.
            let line = text[..start].rfind('\n').map_or(0, |end| end + 1);
            let mark = if text[line..].starts_with("> ") { "\n> " } else { "" };
            format!("{mark}…{}", &text[start..])
        }
    }
}
