//! A backend started on a session's conversation.

use papercup_backend::{Backend, Capability, Notice, Prompt};
use papercup_tools::McpServer;

use super::{Status, notes};
use crate::{
    AgentError, Result, SessionSettings, Switchboard,
    store::{Session, StoredHistory},
    switchboard::Prepared,
};

/// More than a handoff has room for.
const HANDOFF_MESSAGES: u32 = 1000;

pub(super) struct Running {
    pub(super) backend: Backend,
    /// Serves the tools of a backend that cannot call them in process.
    pub(super) tool_server: Option<McpServer>,
    pub(super) status: Status,
    pub(super) stored_history: StoredHistory,
    /// The conversation as another backend held it, until this one has answered once.
    pub(super) handoff: Option<String>,
    /// The last turn's prompt, if that turn did nothing that rules out taking it back.
    pub(super) retractable: Option<Prompt>,
}

impl Running {
    pub(super) async fn start(
        board: &Switchboard,
        session: &Session,
        settings: SessionSettings,
    ) -> Result<(Self, Vec<Notice>)> {
        Self::start_prepared(board, session, board.prepare(session.id, settings).await?).await
    }

    /// The settings are stored only once the backend has started with them.
    pub(super) async fn start_prepared(
        board: &Switchboard,
        session: &Session,
        prepared: Prepared,
    ) -> Result<(Self, Vec<Notice>)> {
        let Prepared { mut backend, mut options, settings, mut notices } = prepared;
        let info = *backend.info();
        let resume = match info.can(Capability::Resume) {
            true => session.resume_on(info.id).await?,
            false => None,
        };
        let handoff = match resume {
            Some(_) => None,
            None => {
                let latest =
                    session.store.settled(session.id, HANDOFF_MESSAGES, notes::HANDOFF_BYTES);
                notes::handoff(&latest.await?)
            }
        };
        let status = Status {
            backend: info,
            mode: options.mode,
            permission_mode: options.permission_mode,
            unfinished_turns: 0,
        };
        notices.extend(board.add_server_tools(&info, &settings, &mut options).await);
        let tool_server = board.serve_tools(session.id, &info, &mut options).await?;
        notices.extend(backend.start(options, resume).await.map_err(AgentError::of(info.id))?);
        notices.extend(board.new_cap_gaps(info, backend.billing()).await?);
        session.save_settings(settings).await?;
        Ok((
            Self { backend, tool_server, status, stored_history: None, handoff, retractable: None },
            notices,
        ))
    }
}
