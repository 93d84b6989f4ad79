use std::{
    sync::{
        Arc,
        atomic::{AtomicUsize, Ordering::SeqCst},
    },
    time::Duration,
};

use papercup_backend::{
    BackendError, Capability, Decision, Image, Mode, Prompt, StopReason, Tool, ToolError, ToolSpec,
    async_trait,
};
use serde_json::{Value, json};

use super::{Outcome, Rig, Subject, rig::mentions};
use crate::model::{Reply, Request};

/// One red pixel.
const PNG: &[u8] = b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR\0\0\0\x01\0\0\0\x01\x08\x02\0\0\0\x90wS\xde\
    \0\0\0\x0cIDATx\x9cc\xf8\xcf\xc0\0\0\x03\x01\x01\0\xc9\xfe\x92\xef\0\0\0\0IEND\xaeB`\x82";
const PNG_IN_BASE64: &str = "iVBORw0KGgo";

/// Extra tools, images, discarding and steering each work, or are declined in the open.
pub async fn takes_or_declines_the_extras(subject: &Subject) {
    let mut rig = Rig::new(subject).await;
    let bell = Arc::new(Bell::new());
    let mut options = rig.options(Mode::Text);
    options.tools = vec![bell.clone()];
    let notices = rig.start(options, None).await;

    let outcome = rig.say(with_picture()).await;
    assert_eq!(outcome.end, Ok(StopReason::Finished), "a turn with a picture failed");
    let request = rig.server.last_request();
    if rig.can(Capability::Images) {
        assert!(request.contains(PNG_IN_BASE64), "the picture did not reach the model");
    } else {
        assert!(mentions(&outcome.notices, "images") > 0, "the picture was dropped silently");
    }

    if rig.can(Capability::Tools) {
        call_tool(&mut rig, &request, &bell).await;
    } else {
        assert!(mentions(&notices, "tools") > 0, "the extra tools were dropped silently");
    }
    discard(&mut rig).await;
    if rig.can(Capability::Steer) {
        steer(&mut rig).await;
    }
    rig.finish().await;
}

pub(super) fn with_picture() -> Prompt {
    let mut prompt = Prompt::from("What is in this picture?");
    prompt.images.push(Image { media_type: "image/png".into(), bytes: PNG.into() });
    prompt
}

async fn call_tool(rig: &mut Rig, offer: &Request, bell: &Bell) {
    let names = offer.tool_names();
    let name = names.iter().find(|name| name.ends_with(&bell.spec.name));
    let call = Reply::tool(*name.expect("the extra tool is not offered"), json!({"tone": "low"}));
    if rig.can(Capability::Approvals) {
        let outcome = rig.attempt(call.clone(), Decision::Deny).await;
        assert_eq!(outcome.approvals.len(), 1, "the user was not asked once about the extra tool");
        assert_eq!(bell.rung.load(SeqCst), 0, "the extra tool ran without leave");
    }
    rig.attempt(call, Decision::Allow).await;
    assert_eq!(bell.rung.load(SeqCst), 1, "the extra tool did not run once");
    assert!(rig.model_saw("rang low"), "the extra tool's result did not reach the model");
}

async fn discard(rig: &mut Rig) {
    if !rig.can(Capability::Discard) {
        let refusal = rig.backend.discard_turn().await;
        return assert!(matches!(refusal, Err(BackendError::Unsupported(_))), "{refusal:?}");
    }
    let (kept, dropped) = (rig.exchange().await, rig.exchange().await);
    rig.backend.discard_turn().await.expect("the turn was not discarded");
    let next = rig.exchange().await;
    assert!(next.recalls(&kept), "more than one turn was discarded");
    let remains = next.request.contains(&dropped.prompt) || next.request.contains(&dropped.reply);
    assert!(!remains, "the discarded turn still reaches the model");
}

async fn steer(rig: &mut Rig) {
    let prompt = rig.script(Reply::text("At first.").first_token_delay(Duration::from_secs(3)));
    let addition = rig.script(Reply::text("And then."));
    let turn = rig.backend.turn(prompt.as_str());
    let handle = turn.handle();
    let (outcome, taken) = tokio::join!(Outcome::of(turn, Decision::Allow), async {
        rig.server.wait_for(|request| request.contains(&prompt)).await;
        handle.steer(addition.as_str().into()).await
    });
    assert!(taken.is_ok(), "a prompt in mid-turn was not taken: {outcome:?}");
    assert!(outcome.text.contains("And then."), "it was not answered in that turn: {outcome:?}");
}

pub(super) struct Bell {
    spec: ToolSpec,
    rung: AtomicUsize,
}

impl Bell {
    pub(super) fn new() -> Self {
        let parameters = json!({"type": "object", "properties": {"tone": {"type": "string"}}});
        let mut spec = ToolSpec::new("ring_bell", "Rings a bell.", parameters);
        spec.needs_approval = true;
        Self { spec, rung: AtomicUsize::new(0) }
    }
}

#[async_trait]
impl Tool for Bell {
    fn spec(&self) -> &ToolSpec {
        &self.spec
    }

    async fn call(&self, input: Value) -> Result<String, ToolError> {
        self.rung.fetch_add(1, SeqCst);
        Ok(format!("rang {}", input["tone"].as_str().unwrap_or_default()))
    }
}
