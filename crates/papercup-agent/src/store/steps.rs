//! The tool use of a running turn, for a backend whose history is stored only when the turn ends.
//!
//! Each step is an aside until then, so after a crash the model is shown it with the next prompt.

use rusqlite::Transaction;

use super::{
    MessageId, Role, SessionId, Store, StoreError,
    messages::{self, Pending},
};

impl Store {
    pub(crate) async fn add_step(
        &self,
        session: SessionId,
        step: &str,
    ) -> Result<Option<MessageId>, StoreError> {
        let text = format!("Your tool use in a turn that did not finish: {step}");
        self.write(move |db| {
            messages::add(db, session, Role::System, &text, Some(Pending::Aside), None)
        })
        .await
    }
}

/// To be called in the transaction that stores the history, so that a crash leaves one or the other.
pub(super) fn forget(db: &Transaction, steps: &[MessageId]) -> rusqlite::Result<()> {
    let mut delete = db.prepare_cached("DELETE FROM messages WHERE id = ?")?;
    steps.iter().try_for_each(|step| delete.execute([step]).map(drop))
}
