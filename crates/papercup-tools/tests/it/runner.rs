//! The error formatter, the hooks and saved runs.

use std::{
    future::{pending, ready},
    sync::{Arc, Mutex},
};

use papercup_backend::*;
use papercup_tools::{AuditLog, FunctionTool, RunState, ToolRunner};
use serde_json::{Map, Value, json};

const FORMAT_1: &str = include_str!("../fixtures/run-state-1.json");

/// The names of the tools that have run.
pub(crate) type Ran = Arc<Mutex<Vec<&'static str>>>;

/// `ring` is free, `pay` needs approval, and `crash` and `own` fail.
pub(crate) fn runner(mode: PermissionMode) -> (ToolRunner, Ran) {
    let ran = Ran::default();
    let tool = |name: &'static str| {
        let ran = ran.clone();
        FunctionTool::new(name, "", move |_: Map<String, Value>| {
            ran.lock().unwrap().push(name);
            ready(match name {
                "crash" | "own" => Err(ToolError::Exception("postgres://secret".into())),
                _ => Ok(format!("{name} ran")),
            })
        })
    };
    let own = tool("own").on_error(|_| "its own words".into());
    let tools = [tool("ring"), tool("pay").needing_approval(), tool("crash"), own];
    (ToolRunner::new(tools.map(|tool| Arc::new(tool) as Arc<dyn Tool>), mode), ran)
}

fn call(name: &str) -> ToolCall {
    ToolCall { id: ToolCallId(name.into()), name: name.into(), input: json!({"pin": ["4711"]}) }
}

async fn denying(runner: &ToolRunner, name: &str) -> String {
    runner.run_with(&call(name), |_| ready(Decision::Deny), pending()).await.output
}

/// Gives every save.
async fn advance(runner: &ToolRunner, state: &mut RunState) -> Vec<String> {
    let mut saves = Vec::new();
    let save = |json| {
        saves.push(json);
        ready(Ok::<(), ()>(()))
    };
    runner.advance(state, save).await.unwrap();
    saves
}

#[tokio::test]
async fn the_formatter_words_each_kind_unless_the_tool_does() {
    let (plain, ran) = runner(PermissionMode::Default);
    assert_eq!(denying(&plain, "crash").await, "The tool failed with an internal error.");
    let mut policy = ToolPolicy::default();
    policy.error_formatter = Some(Arc::new(|failure: &ToolFailure| {
        let error = failure.error.map(ToString::to_string).unwrap_or_default();
        (failure.call.name != "other").then(|| format!("{} {error}", failure.kind))
    }));
    let worded = plain.with_policy(policy);
    for (name, wording) in [
        ("crash", "tool_exception postgres://secret"),
        ("pay", "approval_rejected "),
        ("none", "tool_not_found "),
        ("own", "its own words"),
        ("other", "There is no tool named 'other'."),
    ] {
        assert_eq!(denying(&worded, name).await, wording);
    }
    assert!(!ran.lock().unwrap().contains(&"pay"));
}

#[tokio::test]
async fn the_audit_log_is_private_redacted_and_has_refusals() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("audit.jsonl");
    let log = AuditLog::open(&path).unwrap().redacting(|text| text.replace("4711", "****"));
    let mut policy = ToolPolicy::default();
    policy.hooks.push(Arc::new(log));
    let runner = runner(PermissionMode::Default).0.with_policy(policy);
    denying(&runner, "ring").await;
    denying(&runner, "pay").await;
    let text = std::fs::read_to_string(&path).unwrap();
    let lines = text.lines().map(|line| serde_json::from_str::<Value>(line).unwrap());
    let seen: Value = lines.map(|it| json!([it["event"], it["tool"], it["outcome"]])).collect();
    let ends = [["end", "ring", "succeeded"], ["end", "pay", "approval_rejected"]];
    assert_eq!(seen, json!([["start", "ring", null], ends[0], ends[1]]));
    assert!(text.contains(r#"{"pin":["****"]}"#) && !text.contains("annotations"));
    #[cfg(unix)]
    assert_eq!(std::os::unix::fs::MetadataExt::mode(&path.metadata().unwrap()) & 0o777, 0o600);
}

#[tokio::test]
async fn a_format_1_run_goes_on_where_it_waited() {
    let (runner, ran) = runner(PermissionMode::Default);
    let mut state = RunState::from_json(FORMAT_1).unwrap();
    advance(&runner, &mut state).await;
    assert!(state.waiting().unwrap().name == "pay" && state.results().is_none());
    assert!(state.answer(Decision::Allow) && !state.answer(Decision::Allow));
    advance(&runner, &mut state).await;
    assert_eq!(*ran.lock().unwrap(), ["pay", "ring"]);
    assert_eq!(state.results().unwrap().len(), 3);
    assert_eq!(state.history().items()[0].get(), r#"{"role":"user","content":"Ring, then pay."}"#);
}

#[tokio::test]
async fn no_tool_runs_twice_after_a_crash_or_at_all_without_a_save() {
    let (runner, ran) = runner(PermissionMode::Default);
    let mut state = RunState::new(&History::default(), [call("ring")]);
    assert!(runner.advance(&mut state, |_| ready(Err("disk full"))).await.is_err());
    assert!(ran.lock().unwrap().is_empty());
    let saves = advance(&runner, &mut state).await;
    for (save, told) in [(&saves[0], "interrupted"), (&saves[1], "ring ran")] {
        let mut state = RunState::from_json(save).unwrap();
        advance(&runner, &mut state).await;
        assert!(state.results().unwrap()[0].output.contains(told));
    }
    assert_eq!(*ran.lock().unwrap(), ["ring"]);
}

#[test]
fn a_newer_format_is_refused_whatever_its_shape() {
    let error = RunState::from_json(r#"{"steps": 7, "version": 2}"#).unwrap_err().to_string();
    assert!(error.contains("format 2") && error.contains("update"), "{error}");
}

#[test]
fn a_second_tool_of_the_same_name_is_left_out_with_a_warning() {
    let tool = |about| {
        let call = |_: Map<String, Value>| ready(Ok(String::new()));
        Arc::new(FunctionTool::new("twin", about, call)) as Arc<dyn Tool>
    };
    let log = tempfile::NamedTempFile::new().unwrap();
    let subscriber = tracing_subscriber::fmt().with_writer(log.reopen().unwrap()).finish();
    let runner = tracing::subscriber::with_default(subscriber, || {
        ToolRunner::new(["first", "second"].map(tool), PermissionMode::Default)
    });
    assert_eq!(runner.specs().map(|spec| &spec.description).collect::<Vec<_>>(), ["first"]);
    assert!(std::fs::read_to_string(&log).unwrap().contains("two tools are named twin"));
}
