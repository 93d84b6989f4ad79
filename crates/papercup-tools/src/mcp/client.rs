//! Turning a server's tools into [`Tool`]s.

use std::{
    collections::{BTreeMap, HashMap, HashSet},
    sync::Arc,
    time::Duration,
};

use papercup_backend::{Tool, ToolError, ToolSpec, async_trait, is_loopback};
use reqwest::{
    Url,
    header::{HeaderName, HeaderValue},
    redirect::Policy,
};
use rmcp::{
    ClientLifecycleMode, ClientServiceExt, RoleClient, ServiceError,
    model::{
        CallToolRequestParams, CallToolResult, ClientCapabilities, ClientConfig, ContentBlock,
        ErrorCode, ProtocolVersion, ResourceContents,
    },
    service::RunningService,
    transport::{
        StreamableHttpClientTransport, streamable_http_client::StreamableHttpClientTransportConfig,
    },
};
use serde_json::{Value, json};
use tokio::process::Command;

use super::{McpEndpoint, McpError, child::Process};

const MAX_OUTPUT_BYTES: usize = 32 << 10;
const MAX_DESCRIPTION_BYTES: usize = 4 << 10;
/// Providers take 64 characters, and an agent puts `mcp__papercup__` in front.
const MAX_NAME_CHARS: usize = 49;

type Problem = Box<dyn std::error::Error + Send + Sync>;

struct Connection {
    service: RunningService<RoleClient, ClientConfig>,
    _process: Option<Process>,
}

impl McpEndpoint {
    /// Connects, and gives the server's tools, each of which needs approval and is named
    /// `name__tool`. The connection and the server's process last as long as any of them.
    ///
    /// # Errors
    /// If the server has not listed its tools within `patience`.
    pub async fn connect(
        &self,
        name: &str,
        patience: Duration,
    ) -> Result<Vec<Arc<dyn Tool>>, McpError> {
        let problem = match tokio::time::timeout(patience, self.tools(name)).await {
            Ok(Ok(tools)) => return Ok(tools),
            Ok(Err(problem)) => self.without_address(&problem),
            Err(_) => format!("it did not answer within {patience:?}"),
        };
        Err(McpError::Unavailable { name: name.into(), problem })
    }

    async fn tools(&self, server: &str) -> Result<Vec<Arc<dyn Tool>>, Problem> {
        // The handshake comes first, since some older servers fall silent at an unknown request.
        let connection = Arc::new(match self.open(ClientLifecycleMode::Initialize).await {
            Ok(connection) => connection,
            Err(problem) => {
                let preferred_versions = vec![ProtocolVersion::LATEST];
                let stateless = ClientLifecycleMode::Discover { preferred_versions };
                self.open(stateless).await.map_err(|_| problem)?
            }
        });
        let listed = connection.service.list_all_tools().await?;
        let mut taken = HashSet::new();
        let tools = listed.into_iter().map(|tool| {
            let mut schema = (*tool.input_schema).clone();
            schema.entry("type").or_insert_with(|| json!("object"));
            schema.entry("properties").or_insert_with(|| json!({}));
            let about = tool.description.unwrap_or_default().into_owned();
            let name = unique_name(server, &tool.name, &mut taken);
            let mut spec = ToolSpec::new(name, cut(about, MAX_DESCRIPTION_BYTES), schema.into());
            spec.needs_approval = true;
            spec.annotations = tool.annotations.and_then(super::convert);
            let (connection, endpoint) = (connection.clone(), self.clone());
            Arc::new(RemoteTool { spec, name: tool.name.into(), connection, endpoint }) as _
        });
        Ok(tools.collect())
    }

    async fn open(&self, lifecycle: ClientLifecycleMode) -> Result<Connection, Problem> {
        let client = ClientConfig::new(ClientCapabilities::default(), super::papercup())
            .with_protocol_version(ProtocolVersion::LATEST_WITH_INITIALIZE);
        match self {
            Self::Http { url, headers } => {
                let service = client.serve_with_lifecycle(http(url, headers)?, lifecycle).await?;
                Ok(Connection { service, _process: None })
            }
            Self::Unresolved(entry) => {
                entry.resolve(&[])?;
                Err("its entry must be resolved first".into())
            }
            Self::Stdio { command, args, env, cwd } => {
                let mut program = Command::new(command);
                program.args(args).env_clear().envs(env).current_dir(cwd);
                let (process, pipes) = Process::spawn(&mut program)
                    .map_err(|error| format!("cannot run {command}: {error}"))?;
                match client.serve_with_lifecycle(pipes, lifecycle).await {
                    Ok(service) => Ok(Connection { service, _process: Some(process) }),
                    Err(error) => Err(match process.last_words(&self.secrets()).await {
                        Some(words) => format!("{command} said: {words}").into(),
                        None => error.into(),
                    }),
                }
            }
        }
    }

    /// HTTP errors quote the address, which can hold a key.
    fn without_address(&self, problem: &dyn std::fmt::Display) -> String {
        let problem = problem.to_string();
        let Self::Http { url, .. } = self else { return problem };
        let spelled = Url::parse(url).map_or_else(|_| url.clone(), String::from);
        problem.replace(&spelled, &self.to_string())
    }
}

fn http(
    url: &str,
    headers: &BTreeMap<String, String>,
) -> Result<StreamableHttpClientTransport<reqwest::Client>, Problem> {
    let mut sent = HashMap::new();
    for (name, value) in headers {
        let mut value = HeaderValue::try_from(value)?;
        value.set_sensitive(true);
        sent.insert(HeaderName::try_from(name)?, value);
    }
    #[allow(deprecated, reason = "ring builds without CMake; a program may install another")]
    rustls::crypto::ring::default_provider().install_default().ok();
    // A redirect would take the headers to another host.
    let mut client = reqwest::Client::builder().redirect(Policy::none());
    if Url::parse(url)?.host_str().is_some_and(is_loopback) {
        client = client.no_proxy();
    }
    let config = StreamableHttpClientTransportConfig::with_uri(url).custom_headers(sent);
    Ok(StreamableHttpClientTransport::with_client(client.build()?, config))
}

/// A name that every provider takes.
fn unique_name(server: &str, tool: &str, taken: &mut HashSet<String>) -> String {
    let lead = if server.starts_with(|c: char| c.is_ascii_alphabetic()) { "" } else { "_" };
    let full = format!("{lead}{server}__{tool}").replace(|c: char| !c.is_ascii_alphanumeric(), "_");
    let (mut suffix, mut number) = (String::new(), 1);
    loop {
        let name = format!("{}{suffix}", &full[..full.len().min(MAX_NAME_CHARS - suffix.len())]);
        if taken.insert(name.clone()) {
            return name;
        }
        number += 1;
        suffix = format!("_{number}");
    }
}

struct RemoteTool {
    spec: ToolSpec,
    /// What the server calls it.
    name: String,
    connection: Arc<Connection>,
    endpoint: McpEndpoint,
}

#[async_trait]
impl Tool for RemoteTool {
    fn spec(&self) -> &ToolSpec {
        &self.spec
    }

    async fn call(&self, input: Value) -> Result<String, ToolError> {
        let mut request = CallToolRequestParams::new(self.name.clone());
        request.arguments = input.as_object().cloned();
        match self.connection.service.call_tool(request).await {
            // The protocol means these two kinds of error for the model.
            Ok(result) if result.is_error == Some(true) => Err(ToolError::BadRequest(text(result))),
            Err(ServiceError::McpError(error)) if error.code == ErrorCode::INVALID_PARAMS => {
                Err(ToolError::BadRequest(cut(error.message.into(), MAX_OUTPUT_BYTES)))
            }
            Ok(result) => Ok(text(result)),
            Err(error) => Err(ToolError::Exception(self.endpoint.without_address(&error).into())),
        }
    }
}

fn text(result: CallToolResult) -> String {
    let parts = result.content.into_iter().map(|block| match block {
        ContentBlock::Text(block) => block.text,
        ContentBlock::ResourceLink(link) => link.uri,
        ContentBlock::Resource(block) => match block.resource {
            ResourceContents::TextResourceContents { text, .. } => text,
            _ => "[a file that is not text was left out]".into(),
        },
        _ => "[a picture or sound was left out]".into(),
    });
    let text = match (parts.collect::<Vec<_>>().join("\n"), result.structured_content) {
        (text, _) if !text.is_empty() => text,
        (_, Some(structured)) => structured.to_string(),
        (_, None) => "[no output]".into(),
    };
    cut(text, MAX_OUTPUT_BYTES)
}

fn cut(text: String, limit: usize) -> String {
    if text.len() <= limit {
        return text;
    }
    format!("{}\n[cut from {} bytes]", &text[..text.floor_char_boundary(limit)], text.len())
}
