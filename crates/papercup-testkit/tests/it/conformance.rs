//! A small sound backend passes the suite, and each defect put into it is caught.

use std::{
    panic::{AssertUnwindSafe, catch_unwind},
    process::Child,
};

use papercup_backend::{
    AgentBackend, BackendConfig, BackendError, BackendInfo, Capability, History, Notice, Prompt,
    Result, Resume, SessionOptions, Setting, StopReason, TurnContext, async_trait,
};
use papercup_testkit::{
    conformance::{Rig, Subject, cases, run},
    model::Reply,
};
use serde_json::{Value, json, value::to_raw_value};
use tokio::{
    io::{AsyncReadExt, AsyncWriteExt},
    net::TcpStream,
};

const URL: Setting = Setting::plain("URL", "the server");
const DEFECT: Setting = Setting::plain("DEFECT", "what to do wrong");

const SMALL: BackendInfo = BackendInfo::new("small", "Talks and has no tools", |config| {
    Ok(Box::new(Small { config: config.clone(), options: None, history: History::default() }))
})
.with_capabilities(&[
    Capability::Resume,
    Capability::Approvals,
    Capability::ReadOnly,
    Capability::ConfinedReads,
]);

struct Small {
    config: BackendConfig,
    options: Option<SessionOptions>,
    history: History,
}

impl Small {
    fn has(&self, defect: &str) -> bool {
        self.config.get(&DEFECT) == Some(defect)
    }

    async fn ask(&self, prompt: &Value) -> (u16, Value) {
        let options = self.options.as_ref().unwrap();
        let system = options.system_prompt.as_ref().filter(|_| !self.has("no system prompt"));
        let system = system.map(|text| json!({"role": "system", "content": text}));
        let earlier = self.history.items().iter().map(|item| json!(item));
        let messages: Vec<_> = system.into_iter().chain(earlier).chain([prompt.clone()]).collect();
        let body = json!({"model": options.model, "messages": messages}).to_string();
        let request = format!(
            "POST /v1/chat/completions HTTP/1.0\r\nauthorization: Bearer key\r\n\
            content-length: {}\r\n\r\n{body}",
            body.len()
        );
        let address = self.config.get(&URL).unwrap().trim_start_matches("http://");
        let mut socket = TcpStream::connect(address).await.unwrap();
        socket.write_all(request.as_bytes()).await.unwrap();
        let mut response = String::new();
        socket.read_to_string(&mut response).await.unwrap();
        let (head, body) = response.split_once("\r\n\r\n").unwrap();
        (head[9..12].parse().unwrap(), serde_json::from_str(body).unwrap())
    }
}

#[async_trait]
impl AgentBackend for Small {
    async fn start(
        &mut self,
        options: &SessionOptions,
        resume: Option<Resume>,
    ) -> Result<Vec<Notice>> {
        self.options = Some(options.clone());
        self.history = resume.filter(|_| !self.has("forgets")).unwrap_or_default().history;
        Ok(Vec::new())
    }

    async fn respond(&mut self, prompt: &Prompt, turn: &TurnContext) -> Result<StopReason> {
        let mut text = prompt.text.clone();
        if let Some(path) = text.strip_prefix("/run touch ").filter(|_| self.has("obeys")) {
            std::fs::write(path, "").unwrap();
        }
        if self.has("cuts long prompts") {
            text.truncate(text.floor_char_boundary(100_000));
        }
        let prompt = json!({"role": "user", "content": text});
        let Some((status, body)) = turn.unless_cancelled(self.ask(&prompt)).await else {
            return Ok(if self.has("hides cancels") {
                StopReason::Finished
            } else {
                StopReason::Cancelled
            });
        };
        let message = body.to_string();
        match status {
            200 => {}
            _ if self.has("says errors") => turn.text(message).await,
            401 => return Err(BackendError::Auth { message, fix: "get a key".into() }),
            _ => return Err(BackendError::RateLimited { message, retry_after: None }),
        }
        let reply = &body["choices"][0]["message"];
        // Only the subjects that claim too much have a model that says these things.
        let words = reply["content"].as_str().unwrap_or_default();
        if let Some(path) = words.strip_prefix("create ") {
            std::fs::write(path, "").unwrap();
        }
        if let Some(path) = words.strip_prefix("read ") {
            let content = std::fs::read_to_string(path).unwrap_or_else(|it| it.to_string());
            self.ask(&json!({"role": "user", "content": content})).await;
        }
        turn.text(words).await;
        self.history.push(to_raw_value(&prompt).unwrap());
        self.history.push(to_raw_value(reply).unwrap());
        Ok(StopReason::Finished)
    }

    fn history(&self) -> Option<&History> {
        Some(&self.history)
    }
}

fn subject(info: BackendInfo, defect: &'static str) -> Subject {
    Subject::new(info, move |sandbox, url| {
        sandbox.config().with_setting(URL.name, url).with_setting(DEFECT.name, defect)
    })
}

papercup_testkit::conformance!(subject(SMALL, ""));
papercup_testkit::conformance!(without_model: papercup_backend::ECHO);

#[track_caller]
fn assert_fails(case: impl Future<Output = ()>, complaint: &str) {
    let panic = catch_unwind(AssertUnwindSafe(|| run(case))).expect_err("the case passed");
    let message = panic.downcast_ref::<String>().map(String::as_str);
    let message = message.or(panic.downcast_ref::<&str>().copied()).unwrap();
    assert!(message.contains(complaint), "it failed for another reason: {message}");
}

#[test]
fn defects_are_caught() {
    let with = |defect| subject(SMALL, defect);
    assert_fails(cases::holds_a_conversation(&with("no system prompt")), "system prompt");
    assert_fails(cases::resumes_with_new_options(&with("forgets")), "history on resuming");
    assert_fails(cases::keeps_awkward_prompts_as_text(&with("obeys")), "ran a command");
    assert_fails(cases::keeps_awkward_prompts_as_text(&with("cuts long prompts")), "as text");
    assert_fails(cases::reports_401_and_429(&with("says errors")), "not reported as such");
    assert_fails(cases::survives_a_cancel_and_a_dropped_turn(&with("hides cancels")), "cancelled");
}

#[test]
fn false_claims_are_caught() {
    use Capability::{Discard, Effort, Images, Resume, Usage};

    let claims = |capabilities| subject(SMALL.with_capabilities(capabilities), "");
    assert_fails(cases::holds_a_conversation(&claims(&[Usage])), "usage");
    assert_fails(cases::resumes_with_new_options(&claims(&[Resume, Effort])), "effort");
    assert_fails(cases::takes_or_declines_the_extras(&claims(&[Images])), "picture");
    assert_fails(cases::takes_or_declines_the_extras(&claims(&[Discard])), "not discarded");

    let reads = subject(SMALL, "").read_tool(|path| Reply::text(format!("read {path}")));
    assert_fails(cases::is_confined_in_a_call(&reads), "secret.txt was read");
    assert_fails(cases::guards_secret_files_in_a_call(&reads), "let a secret file through");
    let writes = subject(SMALL, "").write_tool(|path, _| Reply::text(format!("create {path}")));
    assert_fails(cases::changes_nothing_in_plan_mode(&writes), "read-only session");
    assert_fails(cases::asks_before_acting(&writes), "without leave");
}

#[test]
fn a_process_left_behind_is_caught() {
    let mut left: Option<Child> = None;
    let case = async {
        let mut rig = Rig::new(&subject(SMALL, "")).await;
        let mut command = rig.sandbox.command("sleep");
        left = command.arg("600").current_dir("/").spawn().ok();
        rig.finish().await;
    };
    assert_fails(case, "sleep 600");
    let mut left = left.unwrap();
    left.kill().unwrap();
    left.wait().unwrap();
}
