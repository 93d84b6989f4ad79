use papercup_backend::*;
use papercup_http_backends::{ANTHROPIC_API, GEMINI_API, OPENAI_API, OPENAI_COMPAT};
use papercup_testkit::model::{ModelServer, Reply};
use papercup_tools::FunctionTool;
use serde_json::json;

#[derive(Debug, Clone, Copy, PartialEq)]
pub(crate) enum Api {
    Anthropic,
    Compat,
    Gemini,
    OpenAi,
    Conversations,
}

impl Api {
    pub(crate) fn info(self) -> BackendInfo {
        match self {
            Self::Anthropic => ANTHROPIC_API,
            Self::Compat => OPENAI_COMPAT,
            Self::Gemini => GEMINI_API,
            Self::OpenAi | Self::Conversations => OPENAI_API,
        }
    }

    pub(crate) fn prefix(self) -> &'static str {
        match self {
            Self::Anthropic => "ANTHROPIC",
            Self::Compat => "OPENAI_COMPAT",
            Self::Gemini => "GEMINI",
            Self::OpenAi | Self::Conversations => "OPENAI",
        }
    }

    pub(crate) fn config(self, url: &str) -> BackendConfig {
        BackendConfig::default()
            .with_setting(format!("{}_BASE_URL", self.prefix()), url)
            .with_setting(format!("{}_API_KEY", self.prefix()), ModelServer::KEY)
            .with_setting("OPENAI_CONVERSATIONS", (self == Self::Conversations).to_string())
    }
}

/// Makes a test for each API of each `async fn(Api)` named.
macro_rules! on_every_api {
    ($($test:ident),* $(,)?) => {$(
        mod $test {
            $crate::rig::on_every_api!(@ $test
                anthropic Anthropic compat Compat gemini Gemini openai OpenAi conversations Conversations);
        }
    )*};
    (@ $test:ident $($name:ident $api:ident)*) => {$(
        #[tokio::test]
        async fn $name() {
            super::$test($crate::rig::Api::$api).await;
        }
    )*};
}
pub(crate) use on_every_api;

pub(crate) struct Rig {
    pub(crate) api: Api,
    pub(crate) server: ModelServer,
    pub(crate) backend: Backend,
}

impl Rig {
    pub(crate) async fn new(api: Api) -> Self {
        Self::with(api, |_| {}).await
    }

    pub(crate) async fn with(api: Api, change: impl FnOnce(&mut SessionOptions)) -> Self {
        let server = ModelServer::start().await;
        let backend = start(api, &api.config(server.url()), change, None).await;
        Self { api, server, backend }
    }

    /// Goes on in a new backend, from a history that has been through text as in a store.
    pub(crate) async fn resume(&mut self, change: impl FnOnce(&mut SessionOptions)) {
        let stored = serde_json::to_string(self.backend.history().unwrap().items()).unwrap();
        let items: Vec<HistoryItem> = serde_json::from_str(&stored).unwrap();
        let resume = Resume::new(self.backend.native_id(), items.into_iter().collect());
        self.backend = start(self.api, &self.api.config(self.server.url()), change, resume).await;
    }

    pub(crate) async fn say(&mut self, prompt: impl Into<Prompt>) -> Heard {
        hear(self.backend.turn(prompt), |_, _| {}).await
    }

    /// Says something that must be answered.
    pub(crate) async fn chat(&mut self, prompt: impl Into<Prompt>) -> Heard {
        let heard = self.say(prompt).await;
        assert_eq!(heard.end, Ok(StopReason::Finished));
        heard
    }
}

/// Starts a backend with two tools: `upper`, and `hang`, which never returns.
pub(crate) async fn start(
    api: Api,
    config: &BackendConfig,
    change: impl FnOnce(&mut SessionOptions),
    resume: Option<Resume>,
) -> Backend {
    let mut options = SessionOptions::new(Mode::Text);
    options.model = Some("some-model".into());
    // As in a call, so that a failure is reported after the quick retries.
    options.patience = std::time::Duration::ZERO;
    let hang = FunctionTool::new("hang", "Waits", |_: Word| std::future::pending());
    options.tools = vec![std::sync::Arc::new(upper_tool()), std::sync::Arc::new(hang)];
    change(&mut options);
    let mut backend = api.info().create(config).unwrap();
    assert_eq!(backend.start(options, resume).await.unwrap(), []);
    backend
}

#[derive(serde::Deserialize, schemars::JsonSchema)]
pub(crate) struct Word {
    word: String,
}

pub(crate) fn upper_tool() -> FunctionTool {
    FunctionTool::new("upper", "Shouts", |Word { word }| async move { Ok(word.to_uppercase()) })
}

pub(crate) fn upper(word: &str) -> Reply {
    Reply::tool("upper", json!({"word": word}))
}

#[derive(Debug)]
pub(crate) struct Heard {
    pub(crate) text: String,
    pub(crate) notices: Vec<String>,
    pub(crate) usage: Vec<Usage>,
    pub(crate) results: Vec<ToolResult>,
    pub(crate) end: Result<StopReason>,
}

impl Heard {
    pub(crate) fn error(&self) -> String {
        self.end.as_ref().unwrap_err().to_string()
    }

    #[track_caller]
    pub(crate) fn assert_notice(&self, part: &str) {
        assert!(matches!(&self.notices[..], [only] if only.contains(part)), "{self:?}");
    }
}

/// Reads a turn to its end, and hands each event on to `react`.
pub(crate) async fn hear(mut turn: Turn<'_>, mut react: impl FnMut(&Turn, TurnEvent)) -> Heard {
    let (mut text, mut notices, mut usage, mut results) = (String::new(), vec![], vec![], vec![]);
    loop {
        let event = turn.next().await.unwrap();
        match &event {
            TurnEvent::Text(delta) => text += delta,
            TurnEvent::Notice(notice) => notices.push(notice.to_string()),
            TurnEvent::Usage(used) => usage.push(used.clone()),
            TurnEvent::ToolResult(result) => results.push(result.clone()),
            TurnEvent::End(end) => {
                return Heard { text, notices, usage, results, end: end.clone() };
            }
            _ => {}
        }
        react(&turn, event);
    }
}
