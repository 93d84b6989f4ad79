//! Asking the user, and remembering what they allowed for the session.

use papercup_backend::{Action, ApprovalRequest, Decision, TurnContext};

use crate::Session;

/// An agent's own "always" is never used: it is wider than what the user was shown, and is either
/// written to a settings file or lost with the process.
#[derive(Default)]
pub(crate) struct Grants(Vec<Action>);

impl Grants {
    /// What was allowed lasts as long as the conversation.
    pub(crate) fn forget_unless_resumed(&mut self, session: &Session) {
        if session.id().is_none() {
            self.0.clear();
        }
    }

    /// Whether the user allows it, now or earlier.
    pub(crate) async fn ask(&mut self, request: ApprovalRequest, turn: &TurnContext) -> bool {
        if self.0.iter().any(|granted| covers(granted, &request.action)) {
            return true;
        }
        let action = request.action.clone();
        let decision = turn.ask(request).await;
        if decision == Decision::AllowForSession {
            self.0.push(action);
        }
        decision != Decision::Deny
    }
}

/// The same command or tool call, or any change to the same files.
fn covers(granted: &Action, asked: &Action) -> bool {
    match (granted, asked) {
        (Action::Edit { paths, .. }, Action::Edit { paths: asked, .. }) => {
            !asked.is_empty() && asked.iter().all(|path| paths.contains(path))
        }
        _ => granted == asked,
    }
}
