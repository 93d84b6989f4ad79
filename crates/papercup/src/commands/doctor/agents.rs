//! Which agents and keys are here, and whether they work.

use anyhow::{Result, anyhow};
use futures_util::future::join_all;
use papercup_backend::{BackendConfig, BackendError, BackendInfo, Mode, SessionOptions};

use super::report::{Finding, Report, patiently};
use crate::{context::Context, settings};

pub(crate) struct Found {
    pub(crate) info: BackendInfo,
    /// Its version or address, or why it cannot answer.
    pub(crate) status: Result<String, BackendError>,
}

/// The backends that are installed or have a key. The first is the one that a new session gets.
pub(crate) async fn present(context: &Context) -> Vec<Found> {
    use BackendError::{MissingSetting, NotInstalled};

    let named = context.settings.get(&settings::BACKEND);
    let is_named = |info: &BackendInfo| named.is_some_and(|id| id.eq_ignore_ascii_case(info.id));
    let mut candidates: Vec<_> = context.registry.iter().copied().collect();
    candidates.retain(|info| is_named(info) || info.detection_rank.is_some());
    candidates.sort_by_key(|info| (!is_named(info), info.detection_rank));

    let configs = &context.backend_configs();
    let probes = candidates
        .into_iter()
        .map(|info| async move { Found { info, status: probe(&info, &configs(&info)).await } });
    let mut found = patiently("agent", join_all(probes)).await;
    found.retain(|Found { info, status }| {
        is_named(info) || !matches!(status, Err(NotInstalled { .. } | MissingSetting(_)))
    });
    found
}

pub(crate) async fn probe(
    info: &BackendInfo,
    config: &BackendConfig,
) -> Result<String, BackendError> {
    let detail = info.create(config)?.probe().await?.detail;
    Ok(if detail.is_empty() { info.about.into() } else { detail })
}

/// Only the backend in use must work.
pub(super) async fn check(context: &Context, report: &mut Report) -> Result<()> {
    let named = context.settings.get(&settings::BACKEND);
    if let Some(Err(unknown)) = named.map(|id| context.registry.get(id)) {
        return report.add("agent", Err(anyhow!("{}: {unknown}", settings::BACKEND.name))).await;
    }
    let mut found = present(context).await.into_iter();
    let in_use = match found.next() {
        Some(Found { info, status: Ok(detail) }) => Ok(in_use(&info, &detail)),
        Some(Found { info, status: Err(error) }) => Err(anyhow!("{}: {error}", info.id)),
        None => Err(anyhow!(
            "none was found; install one such as Claude Code or Codex, or give an API key to \
             `papercup init agent`"
        )),
    };
    report.add("agent", in_use).await?;
    for other in found {
        report.add("agent", Ok(other.finding())).await?;
    }
    Ok(())
}

impl Found {
    pub(crate) fn finding(&self) -> Finding {
        match &self.status {
            Ok(detail) => Finding::Good(format!("{}: {detail}", self.info.id)),
            Err(error) => Finding::Note(format!("{}: {error}", self.info.id)),
        }
    }
}

fn in_use(info: &BackendInfo, detail: &str) -> Finding {
    let in_use = format!("{} is in use: {detail}", info.id);
    let unenforced = info.unenforced(&SessionOptions::new(Mode::Voice));
    let risks: Vec<_> = unenforced.into_iter().map(|limit| limit.consequence()).collect();
    match risks.is_empty() {
        true => Finding::Good(in_use),
        false => Finding::Note(format!(
            "{in_use}; in a call it {}, which needs your consent once",
            risks.join(", and ")
        )),
    }
}
