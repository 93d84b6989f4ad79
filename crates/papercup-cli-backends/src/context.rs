//! What several agents need to know of a session.

#[cfg(any(feature = "claude-code", feature = "codex", feature = "pi"))]
use papercup_backend::{BackendError, Result};

use crate::Session;

impl Session {
    /// The id of an agent that uses UUIDs. It could take anything else for a title or a path.
    #[cfg(any(feature = "claude-code", feature = "codex", feature = "pi"))]
    pub(crate) fn uuid(&self) -> Result<Option<uuid::Uuid>> {
        let lost = |id| BackendError::SessionLost(format!("{id} is no id of this agent's"));
        self.id().map(|id| id.as_str().parse().map_err(|_| lost(id))).transpose()
    }

    /// The system prompt and the further directories, for an agent that has no flag for those.
    #[cfg(any(feature = "amp", feature = "codex", feature = "pi"))]
    pub(crate) fn instructions(&self) -> Option<String> {
        let further = self.options.directories.iter().skip(1);
        let further = further.map(|folder| format!("The project includes {}.", folder.display()));
        let parts: Vec<_> = self.options.system_prompt.clone().into_iter().chain(further).collect();
        (!parts.is_empty()).then(|| parts.join("\n\n"))
    }
}
