//! One run of an extension, from its folder to its result.

use rusqlite::Transaction;
use tokio_util::sync::CancellationToken;

use super::{
    Extension, ExtensionId, ExtensionState, ScriptOutcome, Stage,
    liveness::sign_of_life,
    records, script,
    worktree::{Worktree, cannot_use},
};
use crate::{
    AgentError, Result, Switchboard,
    store::{Lock, off_thread, private_folder},
};

pub(super) struct Run<'a> {
    pub(super) board: &'a Switchboard,
    pub(super) extension: Extension,
    /// Cancelled when the user or the system wants the run to end.
    pub(super) halt: &'a CancellationToken,
    alive: &'a Lock,
}

impl Switchboard {
    /// Is the worker of an extension that a [`Launcher`](super::Launcher) was given, until that has
    /// settled. Once `stop` resolves, the extension is interrupted in good order.
    ///
    /// # Errors
    /// If the extension is not waiting for a worker, or the store cannot be used. The extension's
    /// own failure is no error: it is reported to its session.
    pub async fn run_extension(
        &self,
        id: ExtensionId,
        stop: impl Future<Output = ()>,
    ) -> Result<()> {
        let store = self.store().clone();
        let claimed = self.store().publish(move |db| {
            let claim =
                "UPDATE extensions SET state = 'running' WHERE id = ? AND state = 'starting'";
            match db.execute(claim, [id])? {
                0 => Ok(None),
                _ => Ok(Some((records::get(db, id)?, sign_of_life(&store, id)?))),
            }
        });
        let Some((extension, alive)) = claimed.await? else {
            return Err(AgentError::refused(format!("extension {id} is not waiting for a worker")));
        };
        let halt = CancellationToken::new();
        let watch = async {
            tokio::select! {
                () = stop => {}
                () = self.cancel_requested(id) => {}
            }
            halt.cancel();
            std::future::pending::<Result<()>>().await
        };
        let run = Run { board: self, extension, halt: &halt, alive: &alive };
        tokio::select! {
            settled = run.until_settled() => settled,
            never = watch => never,
        }
    }

    async fn cancel_requested(&self, id: ExtensionId) {
        let mut changes = self.store().changes();
        while !self.store().extension(id).await.is_ok_and(|found| found.cancel_requested) {
            changes.next().await;
        }
    }
}

impl Run<'_> {
    async fn until_settled(mut self) -> Result<()> {
        loop {
            let worked = self.work().await;
            let halted = matches!(worked, Err(AgentError::Stopped));
            let saved = self.save().await;
            let problem = worked.err().filter(|_| !halted).or(saved.err());
            self.extension.evidence.problem =
                problem.map(|problem| self.board.redactor().redact(&problem.to_string()));
            let extension = self.extension.clone();
            if self.board.store().publish_durably(move |db| conclude(db, extension, halted)).await?
            {
                return self.board.reap_extensions().await;
            }
            self.extension.evidence.start_over();
        }
    }

    /// Fails with [`AgentError::Stopped`] if it is halted.
    async fn work(&mut self) -> Result<()> {
        if !self.extension.has_folder() {
            self.make_folder().await?;
        }
        let directory = self.extension.directory();
        if !tokio::fs::try_exists(&directory).await.map_err(cannot_use(&directory))? {
            let gone = directory.display();
            return Err(AgentError::refused(format!(
                "{gone} is gone; merge or discard what is left"
            )));
        }
        if self.extension.stage == Stage::Made {
            if let Some(outcome) = self.script(self.extension.terms.setup.clone()).await?
                && !outcome.passed()
            {
                return Err(AgentError::refused(format!("the set-up command {outcome}")));
            }
            self.reach(Stage::Ready).await?;
        }
        self.converse().await?;
        self.extension.evidence.check = self.script(self.extension.terms.check.clone()).await?;
        match self.extension.evidence.check.as_ref().is_none_or(ScriptOutcome::passed) {
            true => Ok(()),
            false => Err(AgentError::refused("the agent finished, but the check did not pass")),
        }
    }

    async fn make_folder(&mut self) -> Result<()> {
        if self.extension.stage == Stage::Making {
            self.board.remove_half_made_folder(&self.extension).await?;
        }
        self.reach(Stage::Making).await?;
        let folder = self.extension.folder.clone();
        let made = off_thread(move || private_folder(&folder));
        made.await.map_err(cannot_use(&self.extension.folder))?;
        self.extension.git_dir = match Worktree::of(&self.extension, self.board) {
            Some(worktree) => Some(worktree.add(self.alive).await?),
            None => None,
        };
        self.reach(Stage::Made).await
    }

    async fn reach(&mut self, stage: Stage) -> Result<()> {
        let Extension { id, git_dir, .. } = &self.extension;
        self.board.store().set_stage(*id, stage, git_dir.clone()).await?;
        self.extension.stage = stage;
        Ok(())
    }

    async fn script(&mut self, line: Option<String>) -> Result<Option<ScriptOutcome>> {
        let Some(line) = line else { return Ok(None) };
        self.report_activity(&format!("running `{line}`")).await?;
        let directory = self.extension.directory();
        let outcome = self.halt.run_until_cancelled(script::run(self.board, &line, &directory));
        outcome.await.ok_or(AgentError::Stopped)?.map(Some)
    }

    /// Commits the work to the branch, however the run ended, and notes how much there is.
    async fn save(&mut self) -> Result<()> {
        let worktree = Worktree::of(&self.extension, self.board);
        if let Some(worktree) = worktree.filter(|_| self.extension.has_folder()) {
            let commit = worktree.save().await?;
            self.board.take_stock(&mut self.extension, &commit).await?;
        }
        Ok(())
    }

    pub(super) async fn report_activity(&mut self, activity: &str) -> Result<()> {
        self.extension.evidence.activity = Some(self.board.redactor().redact(activity));
        self.store_evidence().await
    }

    pub(super) async fn store_evidence(&self) -> Result<()> {
        let Extension { id, evidence, .. } = &self.extension;
        Ok(self.board.store().set_evidence(*id, evidence.clone()).await?)
    }
}

/// Settles the extension, unless it would be done although a message has come for it meanwhile.
fn conclude(db: &Transaction, mut extension: Extension, halted: bool) -> rusqlite::Result<bool> {
    let state = if halted && records::get(db, extension.id)?.cancel_requested {
        ExtensionState::Cancelled
    } else if halted {
        ExtensionState::Interrupted
    } else if extension.evidence.problem.is_some() {
        ExtensionState::Failed
    } else if records::unheard(db, extension.id, 0)?.is_empty() {
        ExtensionState::Done
    } else {
        return Ok(false);
    };
    records::settle(db, &mut extension, state).map(|()| true)
}
