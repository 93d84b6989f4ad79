//! Saving a setting in `config.toml`.

use std::{
    fs,
    io::{self, Write},
    path::Path,
};

use anyhow::{Context as _, Result, anyhow};
use papercup_backend::Setting;
use toml_edit::{DocumentMut, Item};

use crate::{context::Context, terminal};

pub(super) async fn save(context: &Context, setting: &Setting, value: Item) -> Result<()> {
    let (path, name) = (context.config_file(), setting.name);
    write(path, name, value).with_context(|| format!("cannot save to {}", path.display()))?;
    terminal::print(format!("Saved {name} in {}.\n", path.display())).await?;
    if std::env::var_os(name).is_some_and(|value| !value.is_empty()) {
        terminal::note(format!("{name} is also set in the environment, which goes first")).await;
    }
    Ok(())
}

/// Keeps the rest of the file, comments too, and leaves it readable by its owner only.
fn write(path: &Path, name: &str, value: Item) -> Result<()> {
    // A link to the file stays a link.
    let path = path.canonicalize().unwrap_or_else(|_| path.into());
    let text = match fs::read_to_string(&path) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => String::new(),
        text => text?,
    };
    // The parser's own message would quote a line, which may hold a key.
    let parsed = text.trim_start_matches('\u{feff}').parse::<DocumentMut>();
    let mut config = parsed.map_err(|_| anyhow!("it is not valid TOML"))?;
    let key = config.iter().map(|(key, _)| key).find(|key| key.eq_ignore_ascii_case(name));
    let key = key.unwrap_or(name).to_owned();
    config[key.as_str()] = value;

    let folder = path.parent().context("it is in no folder")?;
    fs::create_dir_all(folder)?;
    let mut file = tempfile::NamedTempFile::new_in(folder)?;
    file.write_all(config.to_string().as_bytes())?;
    file.as_file().sync_all()?;
    file.persist(&path)?;
    // The new name is an entry of the folder, which may be new itself.
    folder.ancestors().try_for_each(papercup_agent::sync_folder)?;
    Ok(())
}
