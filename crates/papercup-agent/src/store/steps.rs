//! The tool use of a running turn, for a backend whose history is stored only when the turn ends.
//!
//! Each step is an aside until then, so after a crash the model is shown it with the next prompt.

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

    pub(crate) async fn forget_steps(&self, steps: Vec<MessageId>) -> Result<(), StoreError> {
        if steps.is_empty() {
            return Ok(());
        }
        self.write(move |db| {
            let mut delete = db.prepare_cached("DELETE FROM messages WHERE id = ?")?;
            steps.iter().try_for_each(|step| delete.execute([step]).map(drop))
        })
        .await
    }
}
