//! A git repository, and a backend that does what each line of its prompt says.

use std::{
    fs,
    os::unix::fs::PermissionsExt,
    path::{Path, PathBuf},
    process::Command,
    sync::Arc,
    time::Duration,
};

use Capability::{Approvals, ConfinedReads, Edits, ReadOnly, Resume as CanResume, Steer, Tools};
use papercup_agent::{
    Bulletin, Desk, Extension, ExtensionState, News, PendingApproval, Store, Switchboard,
};
use papercup_backend::*;
use serde_json::{Value, json};

use crate::office::{Office, User, ask, run};

const DEADLINE: Duration = Duration::from_secs(120);

const fn hand(id: &'static str, capabilities: &'static [Capability]) -> BackendInfo {
    BackendInfo::new(id, "", |_| Ok(Box::<Hand>::default())).with_capabilities(capabilities)
}

const HAND: BackendInfo =
    hand("hand", &[Approvals, ReadOnly, ConfinedReads, CanResume, Steer, Tools, Edits]);
/// Cannot edit files.
const TALKER: BackendInfo = hand("talker", &[Approvals, ReadOnly, ConfinedReads, Tools]);
/// Never asks, and cannot be steered.
const RASH: BackendInfo = hand("rash", &[CanResume, Edits]).with_detection_rank(1);

#[derive(Default)]
struct Hand {
    options: Option<SessionOptions>,
    id: Option<NativeId>,
    resumed: bool,
}

#[async_trait]
impl AgentBackend for Hand {
    async fn start(
        &mut self,
        options: &SessionOptions,
        resume: Option<Resume>,
    ) -> Result<Vec<Notice>> {
        self.id = resume.and_then(|resume| resume.native_id);
        (self.options, self.resumed) = (Some(options.clone()), self.id.is_some());
        Ok(Vec::new())
    }

    async fn respond(&mut self, prompt: &Prompt, turn: &TurnContext) -> Result<StopReason> {
        turn.emit(TurnEvent::NativeId(self.id.insert(NativeId::new("1")).clone())).await;
        let options = self.options.as_ref().unwrap();
        let folder = &options.directories[0];
        for line in prompt.text.lines() {
            let (verb, rest) = line.split_once(' ').unwrap_or((line, ""));
            let (first, second) = rest.split_once(' ').unwrap_or((rest, ""));
            match verb {
                "call" => {
                    let tool = options.tools.iter().find(|tool| tool.spec().name == first).unwrap();
                    let result = tool.call(serde_json::from_str(second).unwrap()).await;
                    turn.text(result.unwrap_or_else(|error| format!("error: {error}"))).await;
                }
                "write" => fs::write(folder.join(first), second).unwrap(),
                "git" => _ = git(folder, rest),
                "sh" => {
                    let status = Command::new("sh").current_dir(folder).args(["-c", rest]).status();
                    assert!(status.unwrap().success(), "{rest}");
                }
                "merge" => {
                    let mut git = Command::new("git");
                    git.current_dir(folder).args(["-c", "user.name=T", "-c", "user.email=t@t"]);
                    let conflicts = git.args(["merge", rest]).output().unwrap().status.code();
                    assert_eq!(conflicts, Some(1));
                }
                "say" => turn.text(rest).await,
                "Go" => turn.text(format!("resumed: {}", self.resumed)).await,
                "fail" => return Err(BackendError::Failed("it broke".into())),
                "truncate" => return Ok(StopReason::Truncated),
                "run" => {
                    let decision = turn.ask(Action::Command { command: rest.into() }).await;
                    turn.text(format!("{decision:?} ")).await;
                }
                "spend" => {
                    let cost = Cost::Usd(rest.parse().unwrap());
                    turn.emit(TurnEvent::Usage(Usage {
                        input_tokens: 10,
                        cost,
                        ..Usage::default()
                    }))
                    .await;
                }
                "wait" => match turn.unless_cancelled(turn.steered()).await {
                    Some(steer) => turn.text(format!("told {}", steer.accept().text)).await,
                    None => return Ok(StopReason::Cancelled),
                },
                _ => {}
            }
        }
        Ok(StopReason::Finished)
    }

    fn native_id(&self) -> Option<NativeId> {
        self.id.clone()
    }
}

pub(crate) fn git(folder: &Path, args: &str) -> String {
    let mut git = Command::new("git");
    git.current_dir(folder).env_clear().env("PATH", std::env::var_os("PATH").unwrap());
    git.args(["-c", "user.name=Test", "-c", "user.email=test@example.com"]);
    let output = git.args(args.split(' ')).output().expect("these tests need git");
    assert!(output.status.success(), "git {args}: {}", String::from_utf8_lossy(&output.stderr));
    String::from_utf8(output.stdout).unwrap().trim().into()
}

pub(crate) fn write_script(path: &Path, text: &str) {
    fs::write(path, format!("#!/bin/sh\n{text}\n")).unwrap();
    fs::set_permissions(path, fs::Permissions::from_mode(0o755)).unwrap();
}

/// The project is the folder `parser` of the repository `code`. Git knows no user.
pub(crate) struct Workshop {
    pub(crate) office: Office,
    pub(crate) repository: PathBuf,
    pub(crate) project: PathBuf,
}

impl Workshop {
    pub(crate) fn without_git() -> Self {
        let mut office = Office::new();
        let repository = office.root.path().join("code");
        let project = repository.join("parser");
        fs::write(project.join("a.txt"), "one").unwrap();
        office.config.defaults.backend = Some(HAND.id.into());
        office.config.defaults.directories = vec![project.clone()];
        let path = std::env::var_os("PATH").unwrap();
        office.config.extensions.environment.insert("PATH".into(), path);
        Self { office, repository, project }
    }

    pub(crate) fn new() -> Self {
        let shop = Self::without_git();
        for args in ["init -q -b main", "add .", "commit -qm first"] {
            shop.git(args);
        }
        shop
    }

    pub(crate) fn git(&self, args: &str) -> String {
        git(&self.repository, args)
    }

    /// As a new process would have, with no session open. Its user says yes.
    pub(crate) async fn desk(&self) -> Desk {
        let store = Store::open(self.office.root.path().join("state")).await.unwrap();
        let registry = Registry::new([HAND, TALKER, RASH]).unwrap();
        Desk::new(
            Switchboard::new(registry, store, self.office.config.clone()),
            Arc::new(User(true)),
        )
    }

    pub(crate) async fn pickup(&self, args: &str) -> Desk {
        let desk = self.desk().await;
        let said = run(&desk, &format!("/pickup {args}")).await;
        assert!(said.starts_with("Picked up"), "{said}");
        desk
    }
}

pub(crate) async fn call(desk: &Desk, tool: &str, arguments: Value) -> String {
    ask(&desk.agent().unwrap(), &format!("call {tool} {arguments}")).await.unwrap()
}

pub(crate) async fn spawn(desk: &Desk, name: &str, task: &str) -> String {
    call(desk, "spawn_extension", json!({"name": name, "task": task})).await
}

pub(crate) async fn eventually<T>(what: &str, mut look: impl AsyncFnMut() -> Option<T>) -> T {
    let deadline = tokio::time::Instant::now() + DEADLINE;
    while tokio::time::Instant::now() < deadline {
        if let Some(found) = look().await {
            return found;
        }
        tokio::time::sleep(Duration::from_millis(30)).await;
    }
    panic!("gave up waiting for {what}");
}

/// Waits for the extension to settle, which must be in `state`.
pub(crate) async fn settled(desk: &Desk, name: &str, state: ExtensionState) -> Extension {
    let extension = eventually(name, async || {
        let all = desk.switchboard().extensions(None).await.unwrap();
        Some(all.into_iter().find(|one| one.name == name).unwrap())
            .filter(|one| !one.state.is_active())
    })
    .await;
    assert_eq!(extension.state, state, "{extension:#?}");
    extension
}

pub(crate) async fn asked(desk: &Desk) -> PendingApproval {
    let store = desk.switchboard().store();
    eventually("a request", async || store.pending_approvals(None).await.unwrap().pop()).await
}

/// The next bulletin that the open session has not been told.
pub(crate) async fn bulletin(desk: &Desk) -> Bulletin {
    let mut news = desk.agent().unwrap().news();
    loop {
        let next = tokio::time::timeout(DEADLINE, news.next()).await.unwrap().unwrap();
        if let News::Bulletin(bulletin) = next {
            news.outstanding().await.unwrap();
            return bulletin;
        }
    }
}

#[track_caller]
pub(crate) fn has(text: &str, part: &str) {
    assert!(text.contains(part), "{part:?} is not in {text:?}");
}
