//! The options with which `board` and `review` open in a browser.

#[derive(clap::Args)]
pub struct WebArgs {
    /// Use a web browser instead of the terminal. The local server runs until Ctrl-C
    #[arg(long)]
    pub web: bool,
    /// With --web, the port to listen on. A fixed port is useful with 'ssh -L'
    #[arg(long, value_name = "n", requires = "web")]
    pub port: Option<u16>,
}
