use crate::{
    AgentBackend, BackendInfo, Billing, Capability, Prompt, Result, StopReason, TurnContext,
    async_trait, register_backend,
};

/// A line test, which needs nothing: it says back what it heard.
pub const ECHO: BackendInfo =
    BackendInfo::new("echo", "A line test: says back what it heard", |_| Ok(Box::new(Echo)))
        .with_capabilities(&[
            Capability::Warm,
            Capability::Approvals,
            Capability::ReadOnly,
            Capability::ConfinedReads,
            Capability::Discard,
        ]);

register_backend!(ECHO);

struct Echo;

#[async_trait]
impl AgentBackend for Echo {
    async fn respond(&mut self, prompt: &Prompt, turn: &TurnContext) -> Result<StopReason> {
        turn.text(&prompt.text).await;
        Ok(StopReason::Finished)
    }

    fn billing(&self) -> Billing {
        Billing::Free
    }

    async fn discard_turn(&mut self) -> Result<()> {
        Ok(())
    }
}
