//! The server's addresses, and the checks and headers that every request gets.

use std::sync::Arc;

use axum::Router;
use axum::body::Bytes;
use axum::extract::{Query, Request, State};
use axum::http::StatusCode;
use axum::http::header::{self, HeaderMap, HeaderName, HeaderValue};
use axum::middleware::{self, Next};
use axum::response::{Html, IntoResponse, Response};
use axum::routing::{MethodRouter, get, post};
use serde::de::DeserializeOwned;
use serde_json::json;

use super::actions::{Action, ActionLog};
use super::session::{self, Session};
use super::{diff, jobs_page, night_page, review_page, templates, version};
use crate::error::{Result, catch_panic};
use crate::ops;
use crate::store::Project;
use crate::ui::UserMessage;

const HEADERS: [(HeaderName, &str); 5] = [
    (
        header::CONTENT_SECURITY_POLICY,
        "default-src 'none'; script-src 'self'; style-src 'self'; connect-src 'self'; img-src 'self' blob:; \
         base-uri 'none'; form-action 'none'; frame-ancestors 'none'",
    ),
    (header::X_CONTENT_TYPE_OPTIONS, "nosniff"),
    (header::REFERRER_POLICY, "same-origin"),
    (header::CACHE_CONTROL, "no-store"),
    (
        HeaderName::from_static("cross-origin-opener-policy"),
        "same-origin",
    ),
];

pub(super) struct App {
    pub project: Project,
    pub session: Session,
    pub actions: ActionLog,
}

pub(super) fn router(app: Arc<App>) -> Router {
    let shell = || {
        asset(
            "text/html; charset=utf-8",
            include_str!("assets/shell.html"),
        )
    };
    Router::new()
        .route("/view/jobs", view(jobs_page::render))
        .route("/view/night", view(night_page::render))
        .route("/view/job", view(review_page::render))
        .route("/view/files", view(review_page::render_files))
        .route("/view/log", view(review_page::render_log))
        .route("/view/diff", view(diff::render))
        .route("/evidence", read(review_page::evidence))
        .route("/pulse", get(pulse))
        .route("/act", post(act))
        // The routes above need the secret. Those below hold nothing of the project.
        .route_layer(middleware::from_fn_with_state(app.clone(), require_secret))
        .route("/", shell())
        .route("/night", shell())
        .route("/job", shell())
        .route(
            "/page.css",
            asset("text/css", include_str!("assets/page.css")),
        )
        .route(
            "/page.js",
            asset("text/javascript", include_str!("assets/page.js")),
        )
        .route(
            "/icon.svg",
            asset("image/svg+xml", include_str!("assets/icon.svg")),
        )
        .route("/session", post(start_session))
        .layer(middleware::from_fn(require_same_site))
        .with_state(app)
}

async fn require_same_site(request: Request, next: Next) -> Response {
    let mut response = if session::is_same_site(request.headers()) {
        next.run(request).await
    } else {
        (
            StatusCode::FORBIDDEN,
            "This server answers only its own pages.",
        )
            .into_response()
    };
    response
        .headers_mut()
        .extend(HEADERS.map(|(name, value)| (name, HeaderValue::from_static(value))));
    response
}

async fn require_secret(State(app): State<Arc<App>>, request: Request, next: Next) -> Response {
    if !app.session.admits(request.headers()) {
        return StatusCode::UNAUTHORIZED.into_response();
    }
    next.run(request).await
}

async fn start_session(State(app): State<Arc<App>>, headers: HeaderMap) -> Response {
    app.session
        .exchange(&headers)
        .map(String::from)
        .ok_or(StatusCode::UNAUTHORIZED)
        .into_response()
}

fn asset(kind: &'static str, content: &'static str) -> MethodRouter<Arc<App>> {
    get(move || async move { ([(header::CONTENT_TYPE, kind)], content) })
}

/// A route that renders HTML from the request's query.
fn view<Q: DeserializeOwned + Send + 'static>(
    render: fn(&Project, Q) -> Result<String>,
) -> MethodRouter<Arc<App>> {
    get(move |State(app): State<Arc<App>>, Query(query)| {
        blocking(move || render(&ops::reopen(&app.project)?, query).map(Html))
    })
}

/// A route that gives bytes, which no browser takes for a page.
fn read<Q: DeserializeOwned + Send + 'static>(
    load: fn(&Project, Q) -> Result<Vec<u8>>,
) -> MethodRouter<Arc<App>> {
    get(move |State(app): State<Arc<App>>, Query(query)| {
        blocking(move || load(&app.project, query))
    })
}

/// Tells a page whether to fetch its content again, and how the actions are going.
async fn pulse(State(app): State<Arc<App>>) -> Response {
    blocking(move || {
        let actions =
            templates::render("actions.html", json!({ "actions": app.actions.recent() }))?;
        Ok(json!({ "version": version::of(&app.project)?, "actions": actions }).to_string())
    })
    .await
}

async fn act(State(app): State<Arc<App>>, body: Bytes) -> Response {
    blocking(move || {
        let action: Action = serde_json::from_slice(&body)?;
        Ok(json!({ "ok": app.actions.perform(&app.project, action) }).to_string())
    })
    .await
}

/// Does the work on a thread of its own, where it goes on even if the browser goes away.
async fn blocking<R: IntoResponse + Send + 'static>(
    work: impl FnOnce() -> Result<R> + Send + 'static,
) -> Response {
    let done = tokio::task::spawn_blocking(|| catch_panic(work)).await;
    match done.unwrap_or_else(|error| Err(error.into())) {
        Ok(response) => response.into_response(),
        Err(error) => (
            StatusCode::UNPROCESSABLE_ENTITY,
            UserMessage::error(&error).plain(),
        )
            .into_response(),
    }
}
