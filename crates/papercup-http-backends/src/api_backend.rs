//! The [`AgentBackend`] that all four APIs share.

use std::sync::Arc;

use papercup_backend::{
    AgentBackend, BackendError, Billing, Capability, Effort, History, Model, NativeId, Notice,
    Prompt, Readiness, Result, Resume, SessionOptions, StopReason, TurnContext, async_trait,
};
use papercup_tools::{ToolRunner, file_tools};
use reqwest::Method;
use tokio::task::JoinSet;

use crate::{
    conversation::Conversation,
    endpoint::{Endpoint, fetch},
    failure::{Failure, Kind},
    tool_loop::ToolLoop,
    transcript::Transcript,
    truncation::TruncationWatch,
};

pub(crate) const CAPABILITIES: &[Capability] = &[
    Capability::Deltas,
    Capability::Resume,
    Capability::Warm,
    Capability::Approvals,
    Capability::ReadOnly,
    Capability::ConfinedReads,
    Capability::Effort,
    Capability::Tools,
    Capability::Images,
    Capability::Steer,
    Capability::Discard,
    Capability::Usage,
];

const MAX_MODEL_PAGES: usize = 100;
const MODELS_TO_SUGGEST: usize = 8;

pub(crate) struct ApiBackend {
    endpoint: Arc<Endpoint>,
    default_model: Option<&'static str>,
    billing: Billing,
    truncates_silently: bool,
    uses_conversations: bool,
    session: Option<Session>,
    warm_up: JoinSet<()>,
}

/// One conversation, and its options as far as the model has taken them.
pub(crate) struct Session {
    pub(crate) model: String,
    pub(crate) system_prompt: Option<String>,
    pub(crate) effort: Option<Effort>,
    /// The efforts to try next if the model refuses one that was only to be the least, last first.
    pub(crate) next_least: Option<Vec<Effort>>,
    pub(crate) tools: ToolRunner,
    pub(crate) offers_tools: bool,
    pub(crate) transcript: Transcript,
    pub(crate) conversation: Option<Conversation>,
    /// Whether the model's replies begin within a thought, with no tag to say so.
    pub(crate) opens_in_thought: bool,
    /// How much of the next request the server is likely to have cached.
    pub(crate) cached_tokens: u64,
    pub(crate) truncation: Option<TruncationWatch>,
}

impl ApiBackend {
    pub(crate) fn new(endpoint: Endpoint, default_model: Option<&'static str>) -> Self {
        let (endpoint, warm_up) = (endpoint.into(), JoinSet::new());
        let billing = Billing::ListPrice { provider: None, model: None };
        Self {
            endpoint,
            default_model,
            billing,
            truncates_silently: false,
            uses_conversations: false,
            session: None,
            warm_up,
        }
    }

    pub(crate) fn with_silent_truncation(self, truncates_silently: bool) -> Self {
        Self { truncates_silently, ..self }
    }

    pub(crate) fn with_billing(self, billing: Billing) -> Self {
        Self { billing, ..self }
    }

    pub(crate) fn with_conversations(self) -> Self {
        Self { uses_conversations: true, ..self }
    }

    async fn list_models(&self) -> Result<Vec<Model>, Failure> {
        let (mut models, mut cursor) = (Vec::new(), None);
        for _ in 0..MAX_MODEL_PAGES {
            let request = self.endpoint.request(Method::GET, &["models"]).await?;
            let page =
                self.endpoint.wire.model_page(&fetch(request.query(cursor.as_slice())).await?);
            models.extend(page.models);
            cursor = page.next;
            if cursor.is_none() {
                return Ok(models);
            }
        }
        Err(Failure::new(Kind::Foreign, "has a list of models that does not end"))
    }

    async fn only_model(&self) -> Result<String> {
        let models = self.models().await?;
        let names = models.iter().take(MODELS_TO_SUGGEST).map(|model| model.id.as_str());
        let offer = match &models[..] {
            [only] => return Ok(only.id.clone()),
            [] => "lists none".into(),
            _ => format!("has {}, such as {}", models.len(), names.collect::<Vec<_>>().join(", ")),
        };
        Err(BackendError::Failed(format!(
            "no model is chosen, and {} {}; choose one with --model or AGENT_MODEL",
            self.endpoint.base_url(),
            self.endpoint.quote(&offer),
        )))
    }
}

#[async_trait]
impl AgentBackend for ApiBackend {
    async fn start(
        &mut self,
        options: &SessionOptions,
        resume: Option<Resume>,
    ) -> Result<Vec<Notice>> {
        let model = match options.model.as_deref().or(self.default_model) {
            Some(model) => {
                let endpoint = self.endpoint.clone();
                self.warm_up.spawn(async move { endpoint.warm_up().await });
                model.to_owned()
            }
            None => self.only_model().await?,
        };
        let Resume { native_id, mut history } = resume.unwrap_or_default();
        if let (Some(id), []) = (&native_id, history.items()) {
            if !self.uses_conversations {
                return Err(BackendError::SessionLost("its history was not kept".into()));
            }
            history = Conversation::download(&self.endpoint, id).await?;
        }
        let files = file_tools(&options.directories, &options.private_paths);
        let tools = options.tools.iter().cloned().chain(files);
        self.session = Some(Session {
            opens_in_thought: is_known_to_open_in_thought(&model),
            cached_tokens: 0,
            truncation: self.truncates_silently.then(TruncationWatch::default),
            model,
            system_prompt: options.system_prompt.clone().filter(|text| !text.trim().is_empty()),
            effort: options.effort,
            next_least: options.effort.filter(|asked| asked.is_least()).map(|asked| {
                let higher = self.endpoint.wire.least_efforts().iter().filter(|it| **it > asked);
                higher.rev().copied().collect()
            }),
            tools: ToolRunner::new(tools, options.permission_mode)
                .with_policy(options.tool_policy.clone()),
            offers_tools: true,
            transcript: Transcript::resume(self.endpoint.wire, history)?,
            conversation: self.uses_conversations.then(|| Conversation::new(native_id)),
        });
        Ok(Vec::new())
    }

    async fn respond(&mut self, prompt: &Prompt, turn: &TurnContext) -> Result<StopReason> {
        let session = self.session.as_mut().ok_or(BackendError::NotStarted)?;
        ToolLoop { endpoint: &self.endpoint, session, prompt, turn }.run().await
    }

    fn native_id(&self) -> Option<NativeId> {
        // With an id alone, a resume would bring back from the server a turn that was discarded here.
        let session = self.session.as_ref().filter(|s| !s.transcript.items().is_empty())?;
        session.conversation.as_ref()?.id().cloned()
    }

    fn history(&self) -> Option<&History> {
        Some(self.session.as_ref()?.transcript.history())
    }

    fn billing(&self) -> Billing {
        let mut billing = self.billing.clone();
        if let Billing::ListPrice { model, .. } = &mut billing {
            let chosen = self.session.as_ref().map(|session| session.model.as_str());
            *model = chosen.or(self.default_model).map(Into::into);
        }
        billing
    }

    async fn discard_turn(&mut self) -> Result<()> {
        self.session.as_mut().ok_or(BackendError::NotStarted)?.transcript.discard_turn();
        Ok(())
    }

    async fn models(&self) -> Result<Vec<Model>> {
        self.list_models().await.map_err(|failure| self.endpoint.explain(&failure))
    }

    async fn probe(&self) -> Result<Readiness> {
        let count = self.models().await?.len();
        let plural = if count == 1 { "" } else { "s" };
        Ok(Readiness::new(format!("{}, {count} model{plural}", self.endpoint.base_url())))
    }

    async fn stop(&mut self) {
        self.warm_up.shutdown().await;
    }
}

/// The open models whose chat templates write the `<think>` themselves.
fn is_known_to_open_in_thought(model: &str) -> bool {
    let model = model.to_ascii_lowercase();
    let has = |part| model.contains(part);
    has("qwq") || has("deepseek-r1") || (has("qwen") && has("thinking"))
}
