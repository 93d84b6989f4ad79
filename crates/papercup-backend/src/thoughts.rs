//! Keeps a model's reasoning out of its reply, where the server has left it in the text.

/// What opens and closes a thought, in the chat templates of open models.
const TAGS: &[(&str, &str)] = &[
    ("<think>", THINK_END),
    ("<thinking>", "</thinking>"),
    ("<thought>", "</thought>"),
    ("<reasoning>", "</reasoning>"),
    ("<seed:think>", "</seed:think>"),
    ("[THINK]", "[/THINK]"),
    ("◁think▷", "◁/think▷"),
];
const THINK_END: &str = "</think>";
/// More blank space than this is no longer held back in case a tag follows.
const MOST_LEADING_BLANKS: usize = 256;

/// Removes the thoughts at the start of one streamed message. Further on, a tag is ordinary text.
#[derive(Debug, Default)]
pub struct ThoughtFilter {
    state: State,
    held: String,
    has_thought: bool,
}

#[derive(Debug, Default, Clone, Copy)]
enum State {
    /// Nothing but blanks and thoughts has come.
    #[default]
    Start,
    /// Within a thought, until this tag.
    Thinking(&'static str),
    /// All so far is a thought if a closing tag follows, and otherwise the reply.
    MaybeThinking,
    Replying,
}

impl ThoughtFilter {
    /// For a model whose chat template writes `<think>`, so that only `</think>` arrives. The
    /// message is held back until that tag or its end.
    pub fn opened() -> Self {
        Self { state: State::MaybeThinking, ..Self::default() }
    }

    /// Whether a reply shows that its model needs [`opened`](Self::opened).
    pub fn was_opened(reply: &str) -> bool {
        let before = reply.split_once(THINK_END).map(|(before, _)| before);
        before.is_some_and(|text| text.ends_with('\n') && !text.contains("<think>"))
    }

    /// Says that the server sends reasoning apart, so that the text is not held back for it.
    pub fn reasoning_came_apart(&mut self) {
        if matches!(self.state, State::MaybeThinking) {
            self.state = State::Start;
        }
    }

    /// Takes more of the message, and gives what of it is certainly the reply.
    pub fn push(&mut self, delta: String) -> String {
        if matches!(self.state, State::Replying) {
            return delta;
        }
        // What was held has been searched, except for a tag that it ends within.
        let searched =
            self.held.floor_char_boundary(self.held.len().saturating_sub(THINK_END.len()));
        self.held += &delta;
        if matches!(self.state, State::MaybeThinking) && self.held[searched..].contains(THINK_END) {
            self.state = State::Thinking(THINK_END);
        }
        while self.advance() {}
        match self.state {
            State::Replying => std::mem::take(&mut self.held),
            _ => String::new(),
        }
    }

    /// Ends the message, and gives the rest of the reply. The filter is then as new.
    pub fn finish(&mut self) -> String {
        let Self { state, held, .. } = std::mem::take(self);
        if matches!(state, State::Thinking(_)) { String::new() } else { held }
    }

    /// Moves past a tag, if one is there.
    fn advance(&mut self) -> bool {
        match self.state {
            State::Start => self.open_thought(),
            State::Thinking(end) => self.close_thought(end),
            State::MaybeThinking | State::Replying => false,
        }
    }

    fn open_thought(&mut self) -> bool {
        if self.has_thought {
            self.held.drain(..self.held.len() - self.held.trim_start().len());
        }
        let text = self.held.trim_start();
        if let Some((_, end)) = TAGS.iter().find(|(start, _)| text.starts_with(start)) {
            self.state = State::Thinking(end);
            return true;
        }
        let may_be_tag = TAGS.iter().any(|(start, _)| start.starts_with(text));
        if !may_be_tag || self.held.len() > MOST_LEADING_BLANKS {
            self.state = State::Replying;
        }
        false
    }

    fn close_thought(&mut self, end: &str) -> bool {
        let Some(at) = self.held.find(end) else {
            self.held
                .drain(..self.held.floor_char_boundary(self.held.len().saturating_sub(end.len())));
            return false;
        };
        self.held.drain(..at + end.len());
        (self.state, self.has_thought) = (State::Start, true);
        true
    }
}
