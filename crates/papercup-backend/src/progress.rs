//! What a turn has sent so far.

use crate::{
    Billing, Prompt, ThoughtFilter, TurnEvent, Usage, billing::Unreported, patience::Patience,
};

#[derive(Debug, Default)]
pub(crate) struct Progress {
    /// All the text that the backend gave, thoughts included.
    pub(crate) text_bytes: usize,
    /// Whether the model has said or done anything.
    pub(crate) has_begun: bool,
    pub(crate) is_retry: bool,
    pub(crate) patience: Patience,
    pub(crate) unreported: Unreported,
    thoughts: ThoughtFilter,
    /// Text that is ready to go out with the next event.
    unsent: String,
    has_said: bool,
    paragraph_due: bool,
}

impl Progress {
    /// Takes note of an event. Gives the text to send before it, or in its place if it is text.
    pub(crate) fn observe(&mut self, event: &TurnEvent) -> String {
        match event {
            TurnEvent::Text(delta) if !delta.is_empty() => {
                self.has_begun = true;
                self.text_bytes += delta.len();
                self.unreported.add_text(delta.len());
                let reply = self.thoughts.push(delta.clone());
                self.say(&reply);
            }
            TurnEvent::ToolStart(_) => {
                self.has_begun = true;
                self.patience.reset();
                self.end_message();
            }
            TurnEvent::Usage(usage) => self.unreported.add_report(usage),
            _ => {}
        }
        std::mem::take(&mut self.unsent)
    }

    /// What a turn that has been cancelled used beyond its reports.
    pub(crate) fn unreported_usage(&self, prompt: &Prompt, billing: Billing) -> Option<Usage> {
        let is_first_call = !self.has_begun && !self.patience.is_waiting();
        self.unreported.estimate(prompt.full_text().len(), is_first_call, billing)
    }

    pub(crate) fn end_message(&mut self) {
        let rest = self.thoughts.finish();
        self.say(&rest);
        self.paragraph_due = self.has_said;
    }

    fn say(&mut self, text: &str) {
        if text.is_empty() {
            return;
        }
        if std::mem::take(&mut self.paragraph_due) {
            self.unsent += "\n\n";
        }
        self.unsent += text;
        self.has_said = true;
    }
}
