//! Deleting what a session has left outside the store.

use std::io;

use serde_json::Value;

use super::{Switchboard, SwitchboardConfig};
use crate::{AgentError, Result, SessionName, store::Deletion};

impl Switchboard {
    /// Deletes a session as [`Store::delete_session`](crate::Store::delete_session) does, and with it
    /// its lines of the audit log and the conversations that its agents keep in papercup's folders.
    ///
    /// # Errors
    /// If there is no such session, it is open, it has an extension that is neither merged nor
    /// discarded, or a file cannot be written.
    pub async fn delete_session(&self, name: &SessionName) -> Result<()> {
        self.reap_extensions().await?;
        let board = self.clone();
        self.store().delete_session_with(name, move |it| erase(board.config(), it)).await
    }
}

fn erase(config: &SwitchboardConfig, deletion: &Deletion) -> Result<()> {
    let failed = |what: &str, cause: io::Error| {
        AgentError::refused(format!("the session was not deleted: cannot erase {what}: {cause}"))
    };
    (config.erase_conversations)(&|id| deletion.is_needed(id).map_err(io::Error::other))
        .map_err(|cause| failed("its agents' files", cause))?;

    let Some(log) = &config.audit_log else { return Ok(()) };
    let (calls, instructions) = (deletion.call_ids()?, deletion.instructions()?);
    let is_its_own = |line: &Value| {
        let instruction = line["input"]["task"].as_str().or(line["input"]["message"].as_str());
        line["call"].as_str().is_some_and(|id| calls.contains(id))
            || instruction.is_some_and(|text| instructions.contains(text.trim()))
    };
    log.erase_session(deletion.session, is_its_own)
        .map_err(|cause| failed("its lines of the audit log", cause))
}
