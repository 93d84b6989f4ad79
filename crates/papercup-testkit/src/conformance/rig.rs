use std::time::Duration;

use papercup_backend::{
    ApprovalRequest, Backend, BackendConfig, BackendError, Capability, Decision, Mode, NativeId,
    Notice, Prompt, Result, Resume, SessionOptions, StopReason, Turn, TurnEvent, Usage,
};
use tokio::time::{Instant, sleep, timeout};

use super::Subject;
use crate::{
    agents::{Running, Sandbox},
    model::{ModelServer, Reply, Request},
};

/// Generous, so that a loaded machine passes.
const PATIENCE: Duration = Duration::from_secs(120);
/// How long a process may take to go once it should.
const EXIT_LIMIT: Duration = Duration::from_secs(20);

/// A backend, a model server, and a sandbox whose project is a git repository.
#[non_exhaustive]
pub struct Rig {
    /// The backend, not started at first.
    pub backend: Backend,
    /// What it talks to.
    pub server: ModelServer,
    /// Where it runs.
    pub sandbox: Sandbox,
    config: BackendConfig,
    model: &'static str,
    exchanges: usize,
}

/// All that a turn reported.
#[derive(Debug)]
#[non_exhaustive]
pub struct Outcome {
    /// The reply.
    pub text: String,
    /// Its notices.
    pub notices: Vec<Notice>,
    /// Its usage.
    pub usage: Vec<Usage>,
    /// What it asked leave for.
    pub approvals: Vec<ApprovalRequest>,
    /// The last native id that it announced.
    pub native_id: Option<NativeId>,
    /// How it ended.
    pub end: Result<StopReason>,
}

impl Outcome {
    /// Reads a turn to its end, giving `decision` to every request for approval.
    pub async fn of(mut turn: Turn<'_>, decision: Decision) -> Self {
        let (text, notices, usage, approvals, native_id) = Default::default();
        let end = Err(BackendError::NotStarted);
        let mut outcome = Self { text, notices, usage, approvals, native_id, end };
        let read = async {
            while let Some(event) = turn.next().await {
                match event {
                    TurnEvent::Text(delta) => outcome.text.push_str(&delta),
                    TurnEvent::Notice(notice) => outcome.notices.push(notice),
                    TurnEvent::Usage(usage) => outcome.usage.push(usage),
                    TurnEvent::NativeId(id) => outcome.native_id = Some(id),
                    TurnEvent::Approval(approval) => {
                        outcome.approvals.push(approval.request().clone());
                        approval.answer(decision);
                    }
                    TurnEvent::End(end) => outcome.end = end,
                    _ => {}
                }
            }
        };
        assert!(timeout(PATIENCE, read).await.is_ok(), "the turn did not end: {outcome:?}");
        outcome
    }
}

impl Rig {
    /// Sets everything up.
    pub async fn new(subject: &Subject) -> Self {
        let server = ModelServer::start().await;
        let mut sandbox = Sandbox::new();
        sandbox.write("project/README.md", "A project.\n");
        sandbox.git(&["init"]);
        let config = (subject.configure)(&mut sandbox, server.url());
        let backend = subject.info.create(&config).expect("the backend cannot be created");
        let rig = Self { backend, server, sandbox, config, model: subject.model, exchanges: 0 };
        rig.commit();
        rig
    }

    /// Options with the subject's model and the sandbox's project.
    pub fn options(&self, mode: Mode) -> SessionOptions {
        let mut options = SessionOptions::new(mode);
        options.model = Some(self.model.into());
        options.directories = vec![self.sandbox.project()];
        options
    }

    /// Starts the backend, accepting whatever it cannot enforce.
    pub async fn start(
        &mut self,
        mut options: SessionOptions,
        resume: Option<Resume>,
    ) -> Vec<Notice> {
        options.accepted = self.backend.info().unenforced(&options);
        let started = in_time("the start", self.backend.start(options, resume)).await;
        started.expect("the backend did not start")
    }

    /// Runs a turn, allowing whatever it asks.
    pub async fn say(&mut self, prompt: impl Into<Prompt>) -> Outcome {
        Outcome::of(self.backend.turn(prompt), Decision::Allow).await
    }

    /// Stops the backend, and checks that no process is left.
    pub async fn finish(&mut self) {
        in_time("the stop", self.backend.stop()).await;
        self.assert_gone("the stop", |_| true).await;
    }

    /// Puts a new instance in the place of the backend, as a restart of the program would.
    pub(super) async fn replace_backend(&mut self) {
        self.finish().await;
        self.backend = self.backend.info().create(&self.config).expect("a second instance");
    }

    pub(super) fn can(&self, capability: Capability) -> bool {
        self.backend.info().can(capability)
    }

    pub(super) fn commit(&self) {
        self.sandbox.git(&["add", "--all"]);
        self.sandbox.git(&["commit", "--message=Add files"]);
    }

    /// Differs after any change to the project's files or commits.
    pub(super) fn project_state(&self) -> String {
        self.sandbox.git(&["status", "--porcelain", "--ignored"])
            + &self.sandbox.git(&["log", "--oneline"])
    }

    /// Gives a prompt, never used before, that the model answers with `reply`.
    pub(super) fn script(&mut self, reply: Reply) -> String {
        self.exchanges += 1;
        let prompt = format!("This is request number {} of ours.", self.exchanges);
        self.server.when(&prompt, reply);
        prompt
    }

    /// A plain turn that must go well.
    pub(super) async fn exchange(&mut self) -> Exchange {
        let reply = format!("Here is answer {}, with café and 日本語.", self.exchanges + 1);
        let prompt = self.script(Reply::text(&reply));
        let outcome = self.say(prompt.as_str()).await;
        assert_eq!(outcome.end, Ok(StopReason::Finished), "a plain turn failed: {outcome:?}");
        assert_eq!(outcome.text.trim(), reply, "the reply is not what the model said");
        Exchange { request: self.server.last_request(), prompt, reply, outcome }
    }

    /// A turn in which the model tries something that the backend may refuse.
    pub(super) async fn attempt(&mut self, reply: Reply, decision: Decision) -> Outcome {
        let prompt = self.script(reply);
        let outcome = Outcome::of(self.backend.turn(prompt.as_str()), decision).await;
        assert!(self.model_saw(&prompt), "the turn did not reach the model: {outcome:?}");
        outcome
    }

    pub(super) fn model_saw(&self, text: &str) -> bool {
        self.server.all_requests().iter().any(|request| request.contains(text))
    }

    pub(super) async fn assert_gone(&self, after: &str, which: impl Fn(&Running) -> bool) {
        let deadline = Instant::now() + EXIT_LIMIT;
        loop {
            let left: Vec<_> = self.sandbox.processes().into_iter().filter(&which).collect();
            if left.is_empty() {
                return;
            }
            assert!(Instant::now() < deadline, "processes are left after {after}: {left:?}");
            sleep(Duration::from_millis(100)).await;
        }
    }
}

pub(super) struct Exchange {
    pub(super) prompt: String,
    pub(super) reply: String,
    pub(super) request: Request,
    pub(super) outcome: Outcome,
}

impl Exchange {
    pub(super) fn recalls(&self, earlier: &Self) -> bool {
        self.request.contains(&earlier.prompt) && self.request.contains(&earlier.reply)
    }
}

pub(super) async fn in_time<T>(what: &str, work: impl Future<Output = T>) -> T {
    timeout(PATIENCE, work).await.unwrap_or_else(|_| panic!("{what} took over {PATIENCE:?}"))
}

/// Keeps a turn going, allowing whatever it asks, until `event` resolves.
pub(super) async fn drive<T>(turn: &mut Turn<'_>, event: impl Future<Output = T>) -> T {
    let read = async {
        loop {
            match turn.next().await {
                Some(TurnEvent::Approval(approval)) => approval.answer(Decision::Allow),
                Some(TurnEvent::End(end)) => return end,
                _ => {}
            }
        }
    };
    tokio::select! {
        value = event => value,
        end = read => panic!("the turn ended early: {end:?}"),
    }
}

pub(super) fn mentions<'a>(notices: impl IntoIterator<Item = &'a Notice>, word: &str) -> usize {
    notices.into_iter().filter(|notice| notice.to_string().contains(word)).count()
}
