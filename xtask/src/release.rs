//! A release is rehearsed in a clone, and changes the checkout only once all of it has worked.

use anyhow::{Context, Result, ensure};
use semver::Version;
use toml_edit::{DocumentMut, Item, value};
use xshell::{Shell, cmd};

use crate::{builds, dist, workspace};

const UNRELEASED: &str = "## Unreleased\n";

#[derive(clap::Args)]
pub(crate) struct Release {
    /// By default the workspace's version or, if that has been released, its next patch
    version: Option<Version>,
    /// Build everything, but leave the checkout and its tags as they are
    #[arg(long)]
    dry_run: bool,
    /// Upload the crates to crates.io as well
    #[arg(long, conflicts_with = "dry_run")]
    publish: bool,
}

impl Release {
    pub(crate) fn run(self, sh: &Shell) -> Result<()> {
        let commit = clean_commit(sh)?;
        let tags = cmd!(sh, "git tag --list v*").read()?;
        let version = choose(self.version, workspace::version(sh)?, &tags)?;
        let date = cmd!(sh, "date +%F").read()?;
        if !self.dry_run {
            let identity = cmd!(sh, "git var GIT_COMMITTER_IDENT").read();
            identity.context("git cannot commit; set user.name and user.email")?;
        }

        let clone = workspace::target()?.join("dist/checkout");
        sh.remove_path(&clone)?;
        cmd!(sh, "git -c advice.detachedHead=false clone --quiet . {clone}").run()?;
        let archive = {
            let _inside = sh.push_dir(&clone);
            bump(sh, &version, &date)?;
            builds::semver(sh)?;
            dist::build(sh)?
        };
        eprintln!("Built {}", archive.display());
        if self.dry_run {
            eprintln!("{version} can be released. The checkout is unchanged.");
            return Ok(());
        }

        ensure!(clean_commit(sh)? == commit, "a commit was made meanwhile; run this again");
        bump(sh, &version, &date)?;
        let (tag, message) = (format!("v{version}"), format!("Release {version}"));
        cmd!(sh, "git commit --quiet --all --message {message}").run()?;
        cmd!(sh, "git tag --annotate {tag} --message {message}").run()?;
        if self.publish {
            cmd!(sh, "cargo publish --workspace --locked").run().with_context(|| {
                format!("{tag} is tagged; upload the rest with `cargo publish -p NAME`")
            })?;
        }
        eprintln!("Tagged {tag}. Send it with `git push --follow-tags`.");
        Ok(())
    }
}

fn clean_commit(sh: &Shell) -> Result<String> {
    let changes = cmd!(sh, "git status --porcelain").read()?;
    ensure!(changes.is_empty(), "a release is made of a commit; commit or remove:\n{changes}");
    Ok(cmd!(sh, "git rev-parse HEAD").read()?)
}

fn choose(asked: Option<Version>, current: Version, tags: &str) -> Result<Version> {
    let is_released = |version: &Version| tags.lines().any(|tag| tag == format!("v{version}"));
    let version = asked.unwrap_or_else(|| match is_released(&current) {
        true => Version::new(
            current.major,
            current.minor,
            current.patch + u64::from(current.pre.is_empty()),
        ),
        false => current.clone(),
    });
    ensure!(version >= current, "{version} is older than {current}; name a later version");
    ensure!(!is_released(&version), "{version} has been released; name a later version");
    Ok(version)
}

fn bump(sh: &Shell, version: &Version, date: &str) -> Result<()> {
    sh.write_file("CHANGELOG.md", dated(&sh.read_file("CHANGELOG.md")?, version, date)?)?;
    sh.write_file("Cargo.toml", with_version(workspace::manifest(sh, ".")?, version)?)?;
    Ok(cmd!(sh, "cargo update --workspace --quiet").run()?)
}

/// Gives the unreleased changes their version, under a new and empty heading.
fn dated(changelog: &str, version: &Version, date: &str) -> Result<String> {
    let (before, after) = changelog.split_once(UNRELEASED).unwrap_or_default();
    let changes = after.lines().take_while(|line| !line.starts_with("## "));
    ensure!(
        !changes.collect::<String>().trim().is_empty(),
        "CHANGELOG.md has nothing under `## Unreleased`; say there what has changed"
    );
    Ok(format!("{before}{UNRELEASED}\n## {version} ({date})\n{after}"))
}

/// Sets the one version, and what the crates ask of each other.
fn with_version(mut manifest: DocumentMut, version: &Version) -> Result<String> {
    let set = |item: &mut Item| {
        let decor = item.as_value().map(|old| old.decor().clone());
        *item = value(version.to_string());
        if let Some((new, decor)) = item.as_value_mut().zip(decor) {
            *new.decor_mut() = decor;
        }
    };
    set(&mut manifest["workspace"]["package"]["version"]);
    let dependencies = manifest["workspace"]["dependencies"].as_table_mut();
    for (_, dependency) in dependencies.context("the workspace has no dependencies")?.iter_mut() {
        if dependency.get("path").and(dependency.get("version")).is_some() {
            set(&mut dependency["version"]);
        }
    }
    Ok(manifest.to_string())
}

#[cfg(test)]
mod tests {
    use super::*;

    fn version(text: &str) -> Version {
        text.parse().unwrap()
    }

    #[test]
    fn a_version_is_released_once_and_never_goes_back() {
        let choose = |asked: Option<&str>, current, tags| {
            choose(asked.map(version), version(current), tags).ok().map(|it| it.to_string())
        };
        assert_eq!(choose(None, "0.1.0", "").unwrap(), "0.1.0");
        assert_eq!(choose(None, "0.1.0", "v0.0.9\nv0.1.0").unwrap(), "0.1.1");
        assert_eq!(choose(None, "1.0.0-rc.1", "v1.0.0-rc.1").unwrap(), "1.0.0");
        assert_eq!(choose(Some("0.1.0"), "0.1.0", "v0.1.0"), None);
        assert_eq!(choose(Some("0.9.0"), "0.10.0", ""), None);
    }

    #[test]
    fn the_changelog_gets_a_heading_and_must_have_news() {
        let first = dated("# Log\n\n## Unreleased\n\nAll.\n", &version("0.1.0"), "2027-01-01");
        let first = first.unwrap();
        assert_eq!(first, "# Log\n\n## Unreleased\n\n## 0.1.0 (2027-01-01)\n\nAll.\n");
        assert!(dated(&first, &version("0.1.1"), "2027-01-02").is_err());
    }

    #[test]
    fn only_our_own_versions_change() {
        let manifest = |ours: &str| {
            format!(
                "[workspace.package]\nversion = \"{ours}\" # one\n[workspace.dependencies]\n\
                 a = {{ path = \"a\", version = \"{ours}\" }}\nkit = {{ path = \"kit\" }}\n\
                 other = {{ version = \"0.1.0\" }}\nplain = \"0.1.0\"\n"
            )
        };
        let bumped = with_version(manifest("0.1.0").parse().unwrap(), &version("0.2.0"));
        assert_eq!(bumped.unwrap(), manifest("0.2.0"));
    }
}
