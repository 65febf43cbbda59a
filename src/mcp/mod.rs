//! A Model Context Protocol server on standard input and output, for an agent that hands out jobs.
//! It calls the same `ops` functions as the commands. The protocol is `rmcp`'s job. The server is
//! asynchronous, and each call leaves it for a thread of its own.

mod arguments;
mod handlers;
mod tools;
mod truncate;

use std::collections::HashMap;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use rmcp::model::{
    CallToolRequestParams, CallToolResponse, CallToolResult, ContentBlock, Implementation,
    ListToolsResult, PaginatedRequestParams, ProgressNotificationParam, ServerCapabilities,
    ServerConfig,
};
use rmcp::service::RequestContext;
use rmcp::transport::async_rw::AsyncRwTransport;
use rmcp::{ErrorData, RoleServer, ServerHandler};
use tokio::sync::{OwnedMutexGuard, RwLock, mpsc};

pub use self::tools::ToolAccess;
use self::tools::{Order, ToolCall};
use crate::cancel::{Cancel, TICK};
use crate::error::Result;
use crate::job::JobId;
use crate::process::lock;
use crate::store::{Event, Project};
use crate::text::{self, MIB};
use crate::ui::{self, UserMessage};

const MESSAGE_LIMIT: usize = 2 * MIB;

/// How often a call reports progress when nothing new has happened. Clients give up on a silent one.
const HEARTBEAT: Duration = Duration::from_secs(3);

const INSTRUCTIONS: &str = "Each job is one change, which an agent makes in a git worktree and branch of its own. \
    Start one with 'run', then 'wait' for it, and read it with 'show' and 'diff'. That agent knows nothing but \
    its task. Only a person can approve a job that is blocked for approval.";

struct Server {
    project: Project,
    access: ToolAccess,
    /// A lock for each job, by which the calls that name it keep their order.
    turns: Mutex<HashMap<JobId, Arc<tokio::sync::Mutex<()>>>>,
    /// Shared by every call's thread, so that the server can wait for all of them.
    calls: Arc<RwLock<()>>,
}

/// Runs the server until its input ends or it gets a signal. Calls still at work are then cancelled.
pub fn serve(project: &Project, access: ToolAccess) -> Result<()> {
    Cancel::on_signals()?;
    let calls = Arc::new(RwLock::new(()));
    let server = Server {
        project: project.reloaded(),
        access,
        turns: Mutex::default(),
        calls: calls.clone(),
    };
    let runtime = tokio::runtime::Builder::new_current_thread()
        .enable_time()
        .build()?;
    let served = runtime.block_on(async {
        let transport = AsyncRwTransport::new_server(tokio::io::stdin(), tokio::io::stdout())
            .with_max_line_length(MESSAGE_LIMIT);
        let service = rmcp::service::serve_directly(server, transport, None);
        let stop = service.cancellation_token();
        tokio::spawn(async {
            while !Cancel::default().is_requested() {
                tokio::time::sleep(TICK).await;
            }
            stop.cancel();
        });
        let ended = service.waiting().await;
        drop(calls.write().await);
        ended
    });
    // The thread that reads standard input can't be interrupted, so it is not waited for.
    runtime.shutdown_background();
    served?;
    Ok(())
}

impl ServerHandler for Server {
    fn get_info(&self) -> ServerConfig {
        ServerConfig::new(ServerCapabilities::builder().enable_tools().build())
            .with_server_info(Implementation::new("git-agent", env!("CARGO_PKG_VERSION")))
            .with_instructions(INSTRUCTIONS)
    }

    async fn list_tools(
        &self,
        _: Option<PaginatedRequestParams>,
        _: RequestContext<RoleServer>,
    ) -> Result<ListToolsResult, ErrorData> {
        Ok(ListToolsResult::with_all_items(tools::list(self.access)))
    }

    async fn call_tool(
        &self,
        request: CallToolRequestParams,
        context: RequestContext<RoleServer>,
    ) -> Result<CallToolResponse, ErrorData> {
        let call = ToolCall::parse(
            &request.name,
            request.arguments.unwrap_or_default(),
            self.access,
        )
        .map_err(|error| {
            ErrorData::invalid_params(truncate::truncate_text(&error.to_string()), None)
        })?;
        let turn = self.wait_for_turn(call.job.clone(), call.order).await;
        let running = self.calls.clone().read_owned().await;

        let (sender, messages) = mpsc::unbounded_channel();
        let cancel = CancelOnDrop(Cancel::default());
        let project =
            self.project
                .cancelled_by(&cancel.0)
                .with_listener(Arc::new(move |event: Event| {
                    if let Some(message) = ui::describe(&event) {
                        let _ = sender.send(message);
                    }
                }));
        let work = tokio::task::spawn_blocking(move || {
            let _held = (turn, running);
            call.perform(&project)
        });
        Ok(follow(work, messages, &context).await?.into())
    }
}

impl Server {
    /// Waits for the earlier calls that set up the call's job. Returns the lock if this is one too.
    async fn wait_for_turn(&self, job: Option<JobId>, order: Order) -> Option<OwnedMutexGuard<()>> {
        let id = job.filter(|_| order != Order::AtOnce)?;
        let turn = lock(&self.turns).entry(id).or_default().clone();
        Some(turn.lock_owned().await).filter(|_| order == Order::SetsUp)
    }
}

/// Cancels a call's work when the client has cancelled the request, or has gone.
struct CancelOnDrop(Cancel);

impl Drop for CancelOnDrop {
    fn drop(&mut self) {
        self.0.request();
    }
}

/// Waits for a call's work, and reports its messages as progress if the client has asked for that.
/// Any warnings follow the result, in a second text.
async fn follow(
    mut work: tokio::task::JoinHandle<Result<String>>,
    mut messages: mpsc::UnboundedReceiver<UserMessage>,
    context: &RequestContext<RoleServer>,
) -> Result<CallToolResult, ErrorData> {
    let mut warnings = Vec::new();
    let mut latest = "at work".to_owned();
    let mut reports = 0.0;
    let outcome = loop {
        tokio::select! {
            biased;
            () = context.ct.cancelled() => return Err(ErrorData::internal_error("the call was cancelled", None)),
            Some(message) = messages.recv() => {
                latest = text::title(&message.plain(), 200);
                warnings.extend(message.is_warning_or_error().then(|| message.plain()));
            }
            ended = &mut work => break ended.unwrap_or_else(|panic| Err(panic.into())),
            () = tokio::time::sleep(HEARTBEAT) => {}
        }
        if let Some(token) = context.meta.get_progress_token() {
            reports += 1.0;
            let progress = ProgressNotificationParam::new(token, reports).with_message(&latest);
            let _ = context.peer.notify_progress(progress).await;
        }
    };

    let mut result = match outcome {
        Ok(words) => CallToolResult::success(vec![ContentBlock::text(words)]),
        Err(error) => CallToolResult::error(vec![ContentBlock::text(truncate::truncate_text(
            &UserMessage::error(&error).plain(),
        ))]),
    };
    if !warnings.is_empty() {
        result.content.push(ContentBlock::text(text::head(
            &warnings.join("\n"),
            truncate::LIMIT / 8,
        )));
    }
    Ok(result)
}
