#![doc = include_str!("../README.md")]

mod approvals;
mod budget;
mod catalog;
mod commands;
mod desk;
mod error;
mod extensions;
mod news;
mod redact;
mod settings;
mod speaker;
mod store;
mod switchboard;
mod text;

pub use approvals::{ApprovalId, Asker, PendingApproval, Verdict};
pub use budget::{Budget, Spender, Spending};
pub use catalog::{Catalog, CatalogEntry, Price, SpeechPrice};
pub use commands::{Args, Command, CommandSpec, FollowUp, Output, Param, ParamKind};
pub use desk::{Desk, Frontend};
pub use error::{AgentError, Result};
pub use extensions::{
    Evidence, Extension, ExtensionConfig, ExtensionId, ExtensionState, InProcessLauncher, Launcher,
    ProcessLauncher, ScriptOutcome,
};
pub use news::{Bulletin, News, NewsFeed, NewsWatch};
pub use redact::{Redactor, StreamRedactor};
pub use settings::{Engine, Preferences, SessionSettings, Streaming};
pub use speaker::{
    Guess, MAX_PROMPT_BYTES, Placement, Progress, Reply, SpeakerAgent, Status, Submission,
    VOICE_PROMPT,
};
pub use store::{
    InvalidName, Message, Role, SessionId, SessionName, SessionSummary, Store, StoreError,
    sync_folder,
};
pub use switchboard::{ConversationEraser, Switchboard, SwitchboardConfig};
