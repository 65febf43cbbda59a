//! The options with which `board` and `review` open in a browser.

#[derive(clap::Args)]
pub struct WebArgs {
    /// Open it in a browser, and serve it until Ctrl-C
    #[arg(long)]
    pub web: bool,
    /// With --web, the port to listen on, as for 'ssh -L'
    #[arg(long, value_name = "n", requires = "web")]
    pub port: Option<u16>,
}
