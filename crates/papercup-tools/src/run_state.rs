use std::{collections::BTreeSet, future};

use papercup_backend::{Decision, History, HistoryItem, ToolCall, ToolResult};
use serde::{Deserialize, Serialize};

use crate::ToolRunner;

const FORMAT: u32 = 1;
const INTERRUPTED: &str = "This call was interrupted, and may or may not have taken effect.";

/// A round of tool calls that can wait for approval on disk, and go on in another process.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct RunState {
    version: Format,
    history: Vec<HistoryItem>,
    steps: Vec<Step>,
    allowed_for_session: BTreeSet<String>,
}

/// A version that this code can read.
#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(try_from = "u32")]
struct Format(u32);

impl TryFrom<u32> for Format {
    type Error = RunStateError;

    fn try_from(version: u32) -> Result<Self, RunStateError> {
        if version > FORMAT { Err(RunStateError::Newer(version)) } else { Ok(Self(version)) }
    }
}

#[derive(Debug, Clone, Serialize, Deserialize)]
struct Step {
    call: ToolCall,
    progress: Progress,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
enum Progress {
    Due,
    Waiting,
    Answered(Decision),
    Started,
    Done(ToolResult),
}

/// Why a saved [`RunState`] cannot be read.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum RunStateError {
    /// A later release wrote it.
    #[error("this run was saved in format {0}, and only {FORMAT} is known; update to resume it")]
    Newer(u32),
    /// It is damaged, or something else.
    #[error("this is not a saved run: {0}")]
    Invalid(#[from] serde_json::Error),
}

impl RunState {
    /// The `calls` that a model made at the end of `history`, none of which has run.
    pub fn new(history: &History, calls: impl IntoIterator<Item = ToolCall>) -> Self {
        Self {
            version: Format(FORMAT),
            history: history.items().to_vec(),
            steps: calls.into_iter().map(|call| Step { call, progress: Progress::Due }).collect(),
            allowed_for_session: BTreeSet::new(),
        }
    }

    /// Reads what [`to_json`](Self::to_json) wrote.
    ///
    /// # Errors
    /// If it is damaged or has a newer format.
    pub fn from_json(json: &str) -> Result<Self, RunStateError> {
        #[derive(Deserialize)]
        struct Header {
            version: u32,
        }
        Format::try_from(serde_json::from_str::<Header>(json)?.version)?;
        Ok(serde_json::from_str(json)?)
    }

    /// All of it, the conversation included.
    pub fn to_json(&self) -> String {
        serde_json::to_string(self).expect("every map here has text keys")
    }

    /// The conversation up to the calls.
    pub fn history(&self) -> History {
        self.history.iter().cloned().collect()
    }

    /// The call that waits for the user.
    pub fn waiting(&self) -> Option<&ToolCall> {
        self.steps.iter().find(|step| step.progress == Progress::Waiting).map(|step| &step.call)
    }

    /// Answers the [`waiting`](Self::waiting) call. False if there is none.
    pub fn answer(&mut self, decision: Decision) -> bool {
        let step = self.steps.iter_mut().find(|step| step.progress == Progress::Waiting);
        step.map(|step| step.progress = Progress::Answered(decision)).is_some()
    }

    /// What to tell the model, once every call is over.
    pub fn results(&self) -> Option<Vec<&ToolResult>> {
        let results = self.steps.iter().map(|step| match &step.progress {
            Progress::Done(result) => Some(result),
            _ => None,
        });
        results.collect()
    }
}

impl ToolRunner {
    /// Runs the calls of `state` in order, until one needs the user or all are over.
    ///
    /// `save` gets the state's JSON before and after each call. If a process dies in between, the
    /// next one reports that call as interrupted and does not repeat it. So resume from the latest
    /// save, and in one process at a time.
    ///
    /// # Errors
    /// That of `save`, after which nothing more runs.
    pub async fn advance<E, Saved: Future<Output = Result<(), E>>>(
        &self,
        state: &mut RunState,
        mut save: impl FnMut(String) -> Saved,
    ) -> Result<(), E> {
        self.allowed_for_session().extend(state.allowed_for_session.iter().cloned());
        for index in 0..state.steps.len() {
            let Step { call, progress } = state.steps[index].clone();
            let guard = self.guard(&call).await;
            let decision = match progress {
                Progress::Done(_) => continue,
                Progress::Started => {
                    let result =
                        ToolResult { id: call.id, output: INTERRUPTED.into(), is_error: true };
                    state.steps[index].progress = Progress::Done(result);
                    save(state.to_json()).await?;
                    continue;
                }
                Progress::Answered(decision) => Some(decision),
                Progress::Due | Progress::Waiting => self.standing_decision(&call, &guard),
            };
            let Some(decision) = decision else {
                state.steps[index].progress = Progress::Waiting;
                return save(state.to_json()).await;
            };
            state.steps[index].progress = Progress::Started;
            if let Err(error) = save(state.to_json()).await {
                state.steps[index].progress = progress;
                return Err(error);
            }
            let result = self.run_decided(&call, &guard, decision, future::pending()).await;
            state.steps[index].progress = Progress::Done(result);
            state.allowed_for_session.clone_from(&self.allowed_for_session());
            save(state.to_json()).await?;
        }
        Ok(())
    }
}
