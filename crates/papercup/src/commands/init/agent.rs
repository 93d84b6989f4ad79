//! Choosing a backend, and giving it what it lacks. Nothing is saved until it works.

use anyhow::{Context as _, Result, anyhow};
use papercup_backend::{BackendError, BackendInfo, Setting};

use super::{config_file::save, question};
use crate::{
    commands::doctor::{
        agents::{present, probe},
        report::{Report, patiently},
    },
    context::Context,
    settings, terminal,
};

pub(super) async fn set_up(context: &Context) -> Result<()> {
    let found = present(context).await;
    for backend in &found {
        Report::default().add("agent", Ok(backend.finding())).await?;
    }
    let working = found.iter().position(|backend| backend.status.is_ok());
    let ids: Vec<_> = context.registry.iter().map(|info| info.id).collect();
    let lead = if working.is_none() { "No coding agent or API key works here yet. " } else { "" };
    terminal::prompt(format!("{lead}The backends are:\n{}\n", ids.join(", "))).await?;

    let enter = working.map_or("skips this".into(), |at| format!("takes {}", found[at].info.id));
    while let Some(id) = question::ask(&format!("Which should answer? (Enter {enter}):")).await? {
        match choose(context, &id).await {
            Ok(()) => return Ok(()),
            Err(error) => question::refuse(error).await?,
        }
    }
    let named = context.settings.get(&settings::BACKEND);
    match working {
        Some(0) if named.is_none_or(|id| context.registry.get(id).is_ok()) => Ok(()),
        // One that does not work would be taken first.
        Some(at) => make_default(context, &found[at].info).await,
        None => {
            Err(anyhow!("there is no agent yet; install one, log in to it, or give an API key"))
        }
    }
}

async fn choose(context: &Context, id: &str) -> Result<()> {
    // A key may have been pasted here, so the answer is not repeated.
    let info = context.registry.get(id).ok().context("that is not one of the backends")?;
    let mut config = context.backend_configs()(info);
    let mut given: Vec<(Setting, String)> = Vec::new();
    let detail = loop {
        let error = match patiently(info.id, probe(info, &config)).await {
            Ok(detail) => break detail,
            Err(error) => error,
        };
        let is_new = |setting: &Setting| given.iter().all(|(asked, _)| asked != setting);
        let setting = lacking(info, &error).filter(is_new);
        let error = || anyhow!("{}: {error}", info.id);
        let setting = setting.ok_or_else(error)?;
        let (name, about) = (setting.name, setting.about);
        let value = match setting.secret {
            true => question::ask_secret(&format!("{name}, {about} (it is not shown):")).await?,
            false => question::ask(&format!("{name}, {about}:")).await?,
        };
        let value = value.ok_or_else(error)?;
        config = config.with_setting(name, &value);
        given.push((setting, value));
    };
    terminal::print(format!("{} works: {detail}\n", info.id)).await?;
    for (setting, value) in given {
        save(context, &setting, value.into()).await?;
    }
    make_default(context, info).await
}

/// The setting whose value would mend `error`.
fn lacking(info: &BackendInfo, error: &BackendError) -> Option<Setting> {
    match error {
        BackendError::MissingSetting(setting) => Some(*setting),
        BackendError::Auth { fix, .. } => {
            info.settings.iter().copied().find(|key| key.secret && fix.contains(key.name))
        }
        _ => None,
    }
}

async fn make_default(context: &Context, info: &BackendInfo) -> Result<()> {
    save(context, &settings::BACKEND, info.id.into()).await?;
    if let Some(model) = context.settings.get(&settings::MODEL) {
        let name = settings::MODEL.name;
        terminal::note(format!("{name} is `{model}`; change it if {} lacks that", info.id)).await;
    }
    Ok(())
}
