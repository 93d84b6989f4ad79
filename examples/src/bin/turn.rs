//! One turn on any backend, which may read the current folder but not change it.

use std::env;

use anyhow::{Result, bail};
use papercup_backend::{BackendConfig, Mode, PermissionMode, Registry, SessionOptions};
use papercup_examples::print_turn;
// Naming a crate links it, and that registers its backends.
use {papercup_cli_backends as _, papercup_http_backends as _};

#[tokio::main(flavor = "current_thread")]
#[allow(clippy::print_stderr)]
async fn main() -> Result<()> {
    let args: Vec<_> = env::args().skip(1).collect();
    let [id, prompt] = &args[..] else { bail!("usage: turn BACKEND PROMPT") };

    let config = BackendConfig::from_environment(env::vars_os());
    let mut backend = Registry::linked()?.get(id)?.create(&config)?;
    let mut options = SessionOptions::new(Mode::Text);
    options.permission_mode = PermissionMode::Plan;
    options.directories = vec![env::current_dir()?];
    for notice in backend.start(options, None).await? {
        eprintln!("{notice}");
    }
    let outcome = print_turn(&mut backend, prompt).await;
    backend.stop().await;
    outcome
}
