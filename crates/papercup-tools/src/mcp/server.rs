use std::{
    io,
    net::Ipv4Addr,
    sync::{Arc, Mutex, MutexGuard, PoisonError},
};

use axum::{
    Router,
    extract::Request,
    http::{StatusCode, header::AUTHORIZATION},
    response::IntoResponse,
    routing::any,
};
use futures_util::future::BoxFuture;
use papercup_backend::{Action, Decision, ToolCall, ToolCallId, ToolServer, ToolSpec};
use rmcp::{
    ErrorData, RoleServer, ServerHandler,
    model::{
        CallToolRequestParams, CallToolResponse, CallToolResult, ContentBlock, ListToolsResult,
        PaginatedRequestParams, ServerCapabilities, ServerConfig, Tool, ToolsCapability,
    },
    service::RequestContext,
    transport::{
        StreamableHttpServerConfig, StreamableHttpService,
        streamable_http_server::session::never::NeverSessionManager,
    },
};
use subtle::ConstantTimeEq;
use tokio::net::TcpListener;
use tokio_util::sync::{CancellationToken, DropGuard};
use uuid::Uuid;

use crate::ToolRunner;

type Ask = dyn Fn(Action, CancellationToken) -> BoxFuture<'static, Decision> + Send + Sync;

/// Serves a [`ToolRunner`] over HTTP on loopback, to whoever has its token, until it is dropped.
pub struct McpServer {
    address: ToolServer,
    shared: Arc<Shared>,
    _stop: DropGuard,
}

struct Shared {
    runner: ToolRunner,
    ask: Box<Ask>,
    stop: CancellationToken,
    /// The parent of every running call's token.
    calls: Mutex<CancellationToken>,
}

impl Shared {
    fn calls(&self) -> MutexGuard<'_, CancellationToken> {
        self.calls.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl McpServer {
    /// Listens on a free port. `ask` puts a call to the user, and should give up when the token
    /// that comes with it is cancelled.
    ///
    /// # Errors
    /// If it cannot listen.
    pub async fn start<Answer: Future<Output = Decision> + Send + 'static>(
        runner: ToolRunner,
        ask: impl Fn(Action, CancellationToken) -> Answer + Send + Sync + 'static,
    ) -> io::Result<Self> {
        let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).await?;
        let address = ToolServer {
            url: format!("http://{}/mcp", listener.local_addr()?),
            // By its prefix a redactor knows it, should an agent or a log repeat it.
            token: format!("pcup_{}{}", Uuid::new_v4().simple(), Uuid::new_v4().simple()).into(),
        };
        let stop = CancellationToken::new();
        let shared = Arc::new(Shared {
            runner,
            ask: Box::new(move |action, withdrawn| Box::pin(ask(action, withdrawn))),
            calls: Mutex::new(stop.child_token()),
            stop: stop.clone(),
        });
        let serving = axum::serve(listener, router(shared.clone(), address.authorization()));
        tokio::spawn(serving.with_graceful_shutdown(stop.clone().cancelled_owned()).into_future());
        Ok(Self { address, shared, _stop: stop.drop_guard() })
    }

    /// What a client needs.
    pub fn address(&self) -> &ToolServer {
        &self.address
    }

    /// Stops the calls that are running or waiting for approval, as at the end of a turn.
    pub fn cancel_calls(&self) {
        std::mem::replace(&mut *self.shared.calls(), self.shared.stop.child_token()).cancel();
    }
}

fn router(shared: Arc<Shared>, authorization: String) -> Router {
    let config = StreamableHttpServerConfig::default()
        .with_legacy_session_mode(false)
        .with_cancellation_token(shared.stop.child_token())
        // With no origin on the list, this refuses every web page.
        .enforce_origin_validation();
    let sessions = Arc::new(NeverSessionManager::default());
    let service = StreamableHttpService::new(move || Ok(Handler(shared.clone())), sessions, config);
    let guarded = move |mut request: Request| async move {
        // Taken out, so that nothing further on can log it.
        let given = request.headers_mut().remove(AUTHORIZATION);
        if given.is_some_and(|given| given.as_bytes().ct_eq(authorization.as_bytes()).into()) {
            service.handle(request).await.into_response()
        } else {
            StatusCode::UNAUTHORIZED.into_response()
        }
    };
    Router::new().route("/mcp", any(guarded))
}

struct Handler(Arc<Shared>);

impl ServerHandler for Handler {
    fn get_info(&self) -> ServerConfig {
        let mut capabilities = ServerCapabilities::default();
        capabilities.tools = Some(ToolsCapability::default());
        ServerConfig::new(capabilities).with_server_info(super::papercup())
    }

    async fn list_tools(
        &self,
        _: Option<PaginatedRequestParams>,
        _: RequestContext<RoleServer>,
    ) -> Result<ListToolsResult, ErrorData> {
        Ok(ListToolsResult::with_all_items(self.0.runner.specs().map(describe).collect()))
    }

    async fn call_tool(
        &self,
        request: CallToolRequestParams,
        context: RequestContext<RoleServer>,
    ) -> Result<CallToolResponse, ErrorData> {
        let call = ToolCall {
            id: ToolCallId(Uuid::new_v4().to_string()),
            name: request.name.into(),
            input: request.arguments.unwrap_or_default().into(),
        };
        let (shared, cancel) = (self.0.clone(), self.0.calls().child_token());
        let _abandon = cancel.clone().drop_guard();
        // A task of its own outlives the request, to withdraw its question and tell the hooks.
        let run = tokio::spawn(async move {
            let ask = |action| (shared.ask)(action, cancel.clone());
            shared.runner.run_with(&call, ask, cancel.cancelled()).await
        });
        let Some(Ok(result)) = context.ct.run_until_cancelled(run).await else {
            return Err(ErrorData::internal_error("the call did not finish", None));
        };
        let content = vec![ContentBlock::text(result.output)];
        Ok(CallToolResponse::Complete(match result.is_error {
            true => CallToolResult::error(content),
            false => CallToolResult::success(content),
        }))
    }
}

fn describe(spec: &ToolSpec) -> Tool {
    let schema = spec.parameters.as_object().cloned().unwrap_or_default();
    let mut tool = Tool::new(spec.name.clone(), spec.description.clone(), schema);
    tool.annotations = spec.annotations.as_ref().and_then(super::convert);
    tool
}
