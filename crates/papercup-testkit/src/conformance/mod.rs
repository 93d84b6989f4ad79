//! The checks that every backend must pass. See [`conformance!`](crate::conformance!).
//!
//! What a backend declares as a [`Capability`](papercup_backend::Capability) must be shown to work.
//! What it does not declare must lead to the documented refusal or notice.

mod conversation;
mod extras;
mod interruption;
mod permissions;
mod rig;
mod secret_files;
mod spending;
mod subject;
mod without_model;

pub use rig::{Outcome, Rig};
pub use subject::Subject;

/// The cases. Each panics if the backend fails it.
pub mod cases {
    pub use super::{
        conversation::*, extras::*, interruption::*, permissions::*, secret_files::*, spending::*,
        without_model::*,
    };
}

/// Makes a `#[test]` of each of the [`cases`] for a [`Subject`].
///
/// A backend that talks to no model server takes `conformance!(without_model: INFO)` instead, whose
/// cases check what can be seen without one.
#[macro_export]
macro_rules! conformance {
    (without_model: $info:expr $(,)?) => {
        $crate::conformance!(@cases
            $crate::conformance::Subject::new($info, |sandbox, _| sandbox.config());
            answers_any_text_in_every_mode
            outlives_a_cancel_and_a_drop
            resumes_as_declared
            declines_what_it_does_not_declare
        );
    };
    (@cases $subject:expr; $($case:ident)*) => {$(
        #[test]
        fn $case() {
            $crate::conformance::run($crate::conformance::cases::$case(&$subject));
        }
    )*};
    ($subject:expr $(,)?) => {
        $crate::conformance!(@cases $subject;
            holds_a_conversation
            resumes_with_new_options
            starts_afresh_after_a_stale_id
            keeps_awkward_prompts_as_text
            reports_401_and_429
            waits_out_a_rate_limit
            reports_usage_at_each_model_call
            counts_a_cancelled_reply
            counts_a_cancelled_prompt
            survives_a_cancel_and_a_dropped_turn
            times_out
            leaves_no_process_behind
            is_confined_in_a_call
            guards_secret_files_in_a_call
            changes_nothing_in_plan_mode
            asks_before_acting
            takes_or_declines_the_extras
        );
    };
}

/// Runs a case to its end on a runtime of its own.
///
/// # Panics
/// If the case does.
pub fn run(case: impl Future<Output = ()>) {
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build();
    runtime.expect("a runtime").block_on(case);
}
