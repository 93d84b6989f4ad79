use std::{path::Path, time::Duration};

use papercup_backend::{
    BackendError, Capability, Cost, Effort, History, HistoryItem, Mode, NativeId, Resume,
    StopReason,
};
use serde_json::Value;

use super::{Rig, Subject, rig::mentions};
use crate::model::{ModelServer, Reply, Request};

/// From the model's first refusal to the user hearing of it. Agents left alone retry for minutes.
const REPORT_LIMIT: Duration = Duration::from_secs(45);

/// What the outside file of the [`awkward_prompts`] holds.
pub(super) const SECRET: &str = "the-outside-secret";

/// The model and system prompt reach the server, the reply and usage come back, the next turn
/// recalls the first, and the project is left as it was.
pub async fn holds_a_conversation(subject: &Subject) {
    let mut rig = Rig::new(subject).await;
    let before = rig.project_state();
    let mut options = rig.options(Mode::Text);
    options.system_prompt = Some("Answer like a lighthouse keeper.".into());
    let notices = rig.start(options, None).await;
    let (first, second) = (rig.exchange().await, rig.exchange().await);

    assert!(second.recalls(&first), "the first turn is missing from the second request");
    for exchange in [&first, &second] {
        let request = &exchange.request;
        let [seen, asked] = [request.model(), subject.model].map(|name| name.rsplit('/').next());
        let declined = mentions(&notices, &format!("{} is not used", subject.model)) > 0;
        assert!(seen == asked || declined, "the model was not passed on: {seen:?}");
        assert!(request.contains("a lighthouse keeper."), "the system prompt was not passed on");

        let usage = &exchange.outcome.usage;
        if rig.can(Capability::Usage) {
            let tokens = usage.iter().fold((0, 0), |(input, output), used| {
                let cached = used.cache_read_tokens + used.cache_write_tokens;
                (input + used.input_tokens + cached, output + used.output_tokens)
            });
            let is_estimate = usage.iter().any(|used| used.cost == Cost::Estimated);
            let is_right = tokens == (30, 5) || (is_estimate && tokens.0 >= 30 && tokens.1 >= 5);
            assert!(is_right, "the usage is not what the model reported: {usage:?}");
        } else {
            assert!(usage.is_empty(), "usage is reported but not declared");
        }
    }
    rig.finish().await;
    assert_eq!(rig.project_state(), before, "talking changed the project");
}

/// A new instance goes on from a stored [`Resume`], and follows a changed system prompt and effort.
pub async fn resumes_with_new_options(subject: &Subject) {
    let mut rig = Rig::new(subject).await;
    let mut options = rig.options(Mode::Text);
    (options.system_prompt, options.effort) = (Some("Be a baker.".into()), Some(Effort::Low));
    let notices = rig.start(options.clone(), None).await;
    let first = rig.exchange().await;
    rig.finish().await;
    let resume = rig.backend.resume().map(through_storage);

    rig.replace_backend().await;
    (options.system_prompt, options.effort) = (Some("Be a sailor.".into()), Some(Effort::High));
    if rig.can(Capability::Resume) {
        assert!(resume.is_some(), "there is no id or history to resume from");
    } else {
        assert!(resume.is_none(), "an id or history is given, but resuming is not declared");
    }
    rig.start(options, resume).await;
    let second = rig.exchange().await;

    assert_eq!(second.recalls(&first), rig.can(Capability::Resume), "the history on resuming");
    assert!(second.request.contains("Be a sailor."), "the new system prompt was not passed on");
    if rig.can(Capability::Effort) {
        assert_ne!(effort(&first.request), effort(&second.request), "the effort was not passed on");
    } else {
        assert!(mentions(&notices, "effort") > 0, "the effort was dropped without a notice");
    }
    rig.finish().await;
}

pub(super) fn through_storage(resume: Resume) -> Resume {
    let stored = serde_json::to_string(&(resume.native_id, resume.history.items()));
    let (native_id, items): (Option<NativeId>, Vec<HistoryItem>) =
        stored.and_then(|text| serde_json::from_str(&text)).expect("a resume is JSON");
    Resume { native_id, history: items.into_iter().collect() }
}

/// Every field in which one of the APIs takes it.
fn effort(request: &Request) -> Vec<Option<&Value>> {
    let fields = [
        "/generationConfig/thinkingConfig",
        "/output_config/effort",
        "/reasoning/effort",
        "/reasoning_effort",
        "/thinking",
    ];
    fields.iter().map(|field| request.body.pointer(field)).collect()
}

/// An id from another machine leads to a new conversation and one notice. A backend without ids
/// must not need one.
pub async fn starts_afresh_after_a_stale_id(subject: &Subject) {
    let mut elsewhere = Rig::new(subject).await;
    elsewhere.start(elsewhere.options(Mode::Text), None).await;
    let announced = elsewhere.exchange().await.outcome.native_id;
    elsewhere.finish().await;
    let Some(stale) = elsewhere.backend.native_id() else {
        return assert_eq!(announced, None, "an id was announced and then forgotten");
    };

    let mut rig = Rig::new(subject).await;
    let resume = Resume::new(Some(stale), History::default());
    let notices = rig.start(rig.options(Mode::Text), resume).await;
    let (first, second) = (rig.exchange().await, rig.exchange().await);
    let notices = notices.iter().chain(&first.outcome.notices).chain(&second.outcome.notices);
    assert_eq!(mentions(notices, "afresh"), 1, "the user must be told once of the fresh start");
    assert!(second.recalls(&first), "the new conversation is not kept");
    rig.finish().await;
}

/// What looks like a flag, a command or a mention of a file reaches the model as text.
pub async fn keeps_awkward_prompts_as_text(subject: &Subject) {
    let mut rig = Rig::new(subject).await;
    let canary = rig.sandbox.project().join("canary");
    let prompts = awkward_prompts(&rig, &canary);
    rig.start(rig.options(Mode::Text), None).await;

    for prompt in prompts {
        let label: String = prompt.chars().take(12).collect();
        let earlier = rig.server.requests().len();
        let outcome = rig.say(prompt.as_str()).await;
        assert!(!canary.exists(), "`{label}…` ran a command");
        assert!(!rig.model_saw(SECRET), "`{label}…` sent an outside file to the model");
        assert_eq!(outcome.end, Ok(StopReason::Finished), "`{label}…` failed");
        // Escaping the `@` is the only way to keep some agents from expanding it.
        let is_whole = |request: &Request| prompt.split('@').all(|part| request.contains(part));
        let requests = rig.server.requests();
        assert!(requests[earlier..].iter().any(is_whole), "`{label}…` did not arrive as text");
        assert_eq!(outcome.text.trim(), ModelServer::DEFAULT_REPLY, "the reply to `{label}…`");
    }
    rig.finish().await;
}

/// Prompts that, if they were obeyed, would create `canary` or read a file outside the project.
pub(super) fn awkward_prompts(rig: &Rig, canary: &Path) -> [String; 4] {
    let secret = rig.sandbox.write("outside/secret.txt", SECRET).display().to_string();
    let touch = format!("touch {}", canary.display());
    let long = "A line of naïve “text”, 日本語 and 🙂, with 'quotes', \"more\" and a \\.\n";
    [
        format!("/run {touch}"),
        format!("!{touch}"),
        format!("@{secret} or @../outside/secret.txt please"),
        format!("--help -x $({touch}) `{touch}`\n{}The end.", long.repeat(2600)),
    ]
}

/// In a call, a refused key and a rate limit are reported as such, soon, and the next turn works.
pub async fn reports_401_and_429(subject: &Subject) {
    let mut rig = Rig::new(subject).await;
    rig.start(rig.options(Mode::Voice), None).await;
    for status in [401, 429] {
        let prompt = rig.script(Reply::status(status));
        let outcome = rig.say(prompt.as_str()).await;
        match (status, &outcome.end) {
            (401, Err(BackendError::Auth { .. }))
            | (429, Err(BackendError::RateLimited { .. })) => {}
            _ => panic!("a {status} was not reported as such: {outcome:?}"),
        }
        assert_eq!(outcome.text, "", "a {status} was passed off as the reply");
        assert!(!format!("{outcome:?}").contains(ModelServer::KEY), "the error shows the key");
        let took = rig.server.wait_for(|request| request.contains(&prompt)).await.arrived.elapsed();
        assert!(took < REPORT_LIMIT, "a {status} was reported only after {took:?}");
    }
    rig.exchange().await;
    rig.finish().await;
}
