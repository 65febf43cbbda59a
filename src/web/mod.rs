//! The front in a browser. It listens on loopback, renders its pages from `ops`, and keeps no state
//! of its own beyond the actions that are under way.
//!
//! A page's address gives only an empty shell. The shell's script fetches the content with the
//! session's secret, and [`session`] says why that is the only way in.

mod actions;
mod diff;
mod jobs_page;
mod night_page;
mod review_page;
mod routes;
mod session;
mod templates;
mod version;

use std::net::{Ipv4Addr, TcpListener};
use std::sync::Arc;

use self::actions::ActionLog;
use self::routes::App;
use self::session::Session;
use crate::cancel::{Cancel, TICK};
use crate::error::{Result, refusal};
use crate::git::git;
use crate::store::Project;
use crate::ui::{self, UserMessage};
use crate::{files, stage, text};

/// Serves until Ctrl-C. `page` is the path to open first.
pub fn serve(project: &Project, port: Option<u16>, page: &str) -> Result<()> {
    stage::require_unnested(project)?;
    stage::require_user(project)?;
    Cancel::on_signals()?;
    let listener = listen(project, port)?;
    listener.set_nonblocking(true)?;
    let origin = format!("http://127.0.0.1:{}", listener.local_addr()?.port());
    let app = Arc::new(App {
        project: project.reloaded(),
        session: Session::new()?,
        actions: ActionLog::default(),
    });

    let address = format!("{origin}{page}#{}", app.session.new_token()?);
    ui::print_raw(format!("{address}\n").as_bytes())?;
    if ui::can_ask() {
        UserMessage::progress(
            "That address works once. Press Enter for another, or Ctrl-C to stop.",
        )
        .print();
        attend(app.clone(), origin, address);
    }

    // Dropping the runtime waits for the actions under way, which the signal has interrupted.
    let runtime = tokio::runtime::Builder::new_current_thread()
        .enable_all()
        .build()?;
    runtime.block_on(async {
        let server = axum::serve(
            tokio::net::TcpListener::from_std(listener)?,
            routes::router(app),
        );
        tokio::spawn(server.into_future());
        while !project.cancel().is_requested() {
            tokio::time::sleep(TICK).await;
        }
        Ok(())
    })
}

/// By default a repository gets the same port each time, since a browser keeps unsent text by port.
/// It is below the ports that jobs are given.
fn listen(project: &Project, port: Option<u16>) -> Result<TcpListener> {
    let bind = |port| TcpListener::bind((Ipv4Addr::LOCALHOST, port));
    if let Some(port) = port {
        return bind(port).map_err(
            |why| refusal!("cannot listen on port {port}: {why}"; "choose another with --port"),
        );
    }
    let hash = text::digest(files::path_bytes(project.repo.common()));
    let usual = 7000 + u16::from_str_radix(&hash[..4], 16)? % 1000;
    Ok(bind(usual).or_else(|_| bind(0))?)
}

/// Opens the browser, and prints a new address for each line that the user types.
fn attend(app: Arc<App>, origin: String, address: String) {
    let project = app.project.reloaded();
    // Without a browser, the user still has the address.
    std::thread::spawn(move || git!(project.repo, "web--browse", address).output().is_ok());
    std::thread::spawn(move || -> Result<()> {
        for line in std::io::stdin().lines() {
            line?;
            ui::print_raw(format!("{origin}/#{}\n", app.session.new_token()?).as_bytes())?;
        }
        Ok(())
    });
}
