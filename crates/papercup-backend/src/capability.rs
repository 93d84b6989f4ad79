use serde::{Deserialize, Serialize};
use strum::{Display, EnumString, VariantArray};

use crate::{PermissionMode, SessionOptions};

/// Something that a backend can do. Callers decide by these, never by a backend's id.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Display, VariantArray, Serialize)]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "kebab-case")]
#[non_exhaustive]
pub enum Capability {
    /// Text arrives while it is being written.
    Deltas,
    /// A conversation can go on in another process.
    Resume,
    /// No process is started for a turn.
    Warm,
    /// Does nothing that the permission mode forbids without asking first.
    Approvals,
    /// Can be kept from running commands that change anything, and from editing.
    ReadOnly,
    /// In [`SessionOptions::lookup_only`], reads nothing outside the session's directories.
    ConfinedReads,
    /// Takes [`SessionOptions::effort`].
    Effort,
    /// Offers [`SessionOptions::tools`] to the model.
    Tools,
    /// Offers the tools of [`SessionOptions::tool_server`] to the model, or says why it cannot.
    /// The server asks for approval.
    Mcp,
    /// Takes [`Prompt::images`](crate::Prompt::images).
    Images,
    /// Takes further prompts in the middle of a turn.
    Steer,
    /// Can forget its last turn, and runs no tool until the turn is
    /// [confirmed](crate::TurnContext::confirmed).
    Discard,
    /// Reports the tokens that it used.
    Usage,
    /// Has tools of its own that edit files, so it can run an extension.
    Edits,
}

impl Capability {
    /// What holds for a backend that only talks: with no tools, it keeps to every permission mode.
    pub const TOOLLESS: &[Self] = &[Self::Approvals, Self::ReadOnly, Self::ConfinedReads];
}

/// A limit that a session asks for and its backend cannot enforce.
#[derive(
    Debug, Clone, Copy, PartialEq, Eq, Display, EnumString, VariantArray, Serialize, Deserialize,
)]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "kebab-case")]
#[non_exhaustive]
pub enum Unenforced {
    /// Reading only inside the project.
    Reads,
    /// Changing nothing.
    Writes,
    /// Asking first.
    Approvals,
}

impl Unenforced {
    /// What the user agrees to, to follow the backend's name in a sentence.
    pub fn consequence(self) -> &'static str {
        match self {
            Self::Reads => "can read files outside the project",
            Self::Writes => "can change files although this session is read-only",
            Self::Approvals => "can edit files or run commands without asking",
        }
    }

    pub(crate) fn of(capabilities: &[Capability], options: &SessionOptions) -> Vec<Self> {
        let read_only = options.read_only();
        let asks = !read_only && options.permission_mode != PermissionMode::BypassPermissions;
        [
            (options.lookup_only(), Capability::ConfinedReads, Self::Reads),
            (read_only, Capability::ReadOnly, Self::Writes),
            (asks, Capability::Approvals, Self::Approvals),
        ]
        .into_iter()
        .filter(|(wanted, capability, _)| *wanted && !capabilities.contains(capability))
        .map(|(.., limit)| limit)
        .collect()
    }
}
