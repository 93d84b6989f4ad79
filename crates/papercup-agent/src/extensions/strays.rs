//! Commits that an agent made off its own branch: on a detached `HEAD`, another branch or the stash.

use std::collections::BTreeSet;

use super::{git::Git, listing};
use crate::Result;

/// One entry of a reflog: where the reference then pointed, and why.
struct Entry {
    commit: String,
    reason: String,
}

/// The commits that the agent made and then left behind, and that `saved` does not include.
/// `checkout` runs in the user's checkout, and `worktree` sees the extension's `HEAD`.
pub(super) async fn find(
    checkout: &Git,
    worktree: Option<&Git>,
    branch: &str,
    saved: &str,
) -> Result<Vec<String>> {
    let mut tips = BTreeSet::new();
    if let Some(worktree) = worktree {
        let log = reflog(worktree, "HEAD").await?;
        let only_moved = |entry: &Entry| {
            entry.reason.is_empty()
                || ["checkout:", "reset:"].iter().any(|it| entry.reason.starts_with(it))
        };
        let made_here =
            |commit: &String| log.iter().any(|it| it.commit == *commit && !only_moved(it));
        // What it amended or reset away it meant to drop, so only a checkout leaves work behind.
        let left = log.windows(2).filter(|pair| pair[0].reason.starts_with("checkout:"));
        tips.extend(left.map(|pair| pair[1].commit.clone()));
        tips.extend(worktree.resolve("HEAD").await?);
        // With reflogs turned off, only `HEAD` is known.
        tips.retain(|commit| log.is_empty() || made_here(commit));
    }
    let own_stash = [format!("WIP on {branch}:"), format!("On {branch}:")];
    let stashes = reflog(checkout, "refs/stash").await?.into_iter();
    let stashes = stashes.filter(|entry| own_stash.iter().any(|it| entry.reason.starts_with(it)));
    tips.extend(stashes.map(|entry| entry.commit));

    let mut strays = Vec::new();
    for commit in tips {
        if !checkout.is_ancestor(&commit, saved).await? {
            strays.push(commit);
        }
    }
    Ok(strays)
}

pub(super) fn describe(commits: &[String]) -> Option<String> {
    listing::list(commits.iter().map(|commit| listing::code(commit.get(..12).unwrap_or(commit))))
}

/// The newest entry first.
async fn reflog(git: &Git, reference: &str) -> Result<Vec<Entry>> {
    if git.resolve(reference).await?.is_none() {
        return Ok(Vec::new());
    }
    let log = ["log", "--walk-reflogs", "--no-show-signature", "--format=%H %gs", reference, "--"];
    let log = git.run(&log).await?;
    let entries = log.lines().filter_map(|line| line.split_once(' '));
    Ok(entries.map(|(commit, why)| Entry { commit: commit.into(), reason: why.into() }).collect())
}
