//! Ways round a request that the model will never take as it is.
//!
//! What a model takes is learnt from its refusals, since a table of models would soon be out of date.

use papercup_backend::{Effort, Prompt};

use crate::{
    api_backend::Session,
    failure::{Failure, Kind},
};

const STALE_REASONING: &[&str] =
    &["signature", "encrypted", "reasoning_content", "reasoning_details", "'reasoning'"];
const EFFORT: &[&str] = &["effort", "thinking", "reasoning"];
/// How servers say that the model takes no effort at all.
const NO_EFFORT: &[&str] =
    &["unsupported parameter", "unrecognized", "`reasoning_effort` is not supported"];
const NO_TOOLS: &[&str] =
    &["support tool", "tool choice requires", "tools param requires", "tool calling"];
const NO_IMAGES: &[&str] = &["image", "multimodal"];

/// Moves on to the next effort in the search for the least that the model takes. That is no news
/// to the user, who asked for no particular one.
pub(crate) fn try_next_least_effort(session: &mut Session, failure: &Failure) -> bool {
    let Some(next) = session.next_least.as_mut().filter(|_| session.effort.is_some()) else {
        return false;
    };
    // A strict server may refuse a field that it does not know without naming it.
    if failure.kind != Kind::Rejected {
        return false;
    }
    let takes_another = failure.objects_to(EFFORT) && !failure.objects_to(NO_EFFORT);
    session.effort = next.pop().filter(|_| takes_another);
    true
}

/// Gives up what `failure` objects to, and says what that was. Each step can be taken only once.
pub(crate) fn adapt(session: &mut Session, prompt: &Prompt, failure: &Failure) -> Option<String> {
    let model = &session.model;
    // Reasoning is signed for one model, system prompt, set of tools and run of earlier messages.
    if failure.objects_to(STALE_REASONING) && session.transcript.drop_reasoning() {
        return Some(format!("{model} no longer takes its earlier reasoning, which was dropped"));
    }
    if let Some(asked) =
        session.effort.filter(|_| session.next_least.is_none() && failure.objects_to(EFFORT))
    {
        session.effort = (asked > Effort::High).then_some(Effort::High);
        let instead = if session.effort.is_some() { "with high" } else { "at its own default" };
        return Some(format!("{model} does not take the effort {asked}, and goes on {instead}"));
    }
    if failure.objects_to(NO_TOOLS) && std::mem::take(&mut session.offers_tools) {
        return Some(format!("{model} does not take tools, so it cannot look at the project"));
    }
    if failure.objects_to(NO_IMAGES)
        && prompt.images.is_empty()
        && session.transcript.drop_earlier_images()
    {
        return Some(format!("{model} does not take the earlier images, which were dropped"));
    }
    None
}
