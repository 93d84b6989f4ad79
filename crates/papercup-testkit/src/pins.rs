//! The versions of the programs that the tests run, and where `cargo xtask setup` puts them.

use std::path::PathBuf;

/// One version of one program.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Pin {
    /// The name of its executable.
    pub program: &'static str,
    /// Its version.
    pub version: &'static str,
    /// Where it comes from.
    pub package: Package,
}

/// A package's name in its registry.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Package {
    /// On conda-forge.
    Conda(&'static str),
    /// On npm. It is installed and run with [`NODE`].
    Npm(&'static str),
    /// On PyPI. It is installed and run with [`PYTHON`].
    Pip(&'static str),
}

/// Node.js. Debian's is too old for Gemini CLI and pi.
pub const NODE: Pin = Pin::new("node", "26.10.0", Package::Conda("nodejs"));
/// Python. Debian's may be too new for Aider.
pub const PYTHON: Pin = Pin::new("python", "3.12.15", Package::Conda("python"));

/// Aider.
pub const AIDER: Pin = Pin::new("aider", "0.86.2", Package::Pip("aider-chat"));
/// Amp.
pub const AMP: Pin = Pin::new("amp", "0.0.1790142911-g7618fb", Package::Npm("@ampcode/cli"));
/// Claude Code.
pub const CLAUDE: Pin = Pin::new("claude", "2.1.358", Package::Npm("@anthropic-ai/claude-code"));
/// Codex.
pub const CODEX: Pin = Pin::new("codex", "0.177.4", Package::Npm("@openai/codex"));
/// Crush.
pub const CRUSH: Pin = Pin::new("crush", "0.46.1", Package::Conda("crush"));
/// Gemini CLI.
pub const GEMINI: Pin = Pin::new("gemini", "0.72.0", Package::Npm("@google/gemini-cli"));
/// OpenCode.
pub const OPENCODE: Pin = Pin::new("opencode", "1.19.5", Package::Npm("opencode-ai"));
/// pi.
pub const PI: Pin = Pin::new("pi", "1.11.0", Package::Npm("@earendil-works/pi-coding-agent"));

/// The Smart Turn model, which its makers ship in this package. Only its folder is of use.
pub const SMART_TURN: Pin = Pin::new("smart-turn", "1.15.0", Package::Pip("pipecat-ai"));

/// OpenAI's Python SDK, whose types judge the Realtime events. Its `python` can import it.
pub const OPENAI_SDK: Pin = Pin::new("openai", "3.77.0", Package::Pip("openai"));

/// All the coding agents.
pub const AGENTS: &[Pin] = &[AIDER, AMP, CLAUDE, CODEX, CRUSH, GEMINI, OPENCODE, PI];

impl Pin {
    /// Names a version of a program.
    pub const fn new(program: &'static str, version: &'static str, package: Package) -> Self {
        Self { program, version, package }
    }

    /// The folder that it is installed in, under the user's cache.
    ///
    /// # Panics
    /// If the user has no home folder.
    pub fn folder(&self) -> PathBuf {
        let dirs = directories::BaseDirs::new().expect("a home folder");
        dirs.cache_dir().join(format!("papercup/test-tools/{}-{}", self.program, self.version))
    }

    /// The file that is written last, so that an interrupted installation does not count.
    pub fn receipt(&self) -> PathBuf {
        self.folder().join(".installed")
    }

    /// Its executable.
    ///
    /// # Panics
    /// If it is not installed.
    pub fn path(&self) -> PathBuf {
        let Self { program, version, .. } = self;
        assert!(
            self.receipt().exists(),
            "{program} {version} is not installed; run `cargo xtask setup`"
        );
        self.folder().join("bin").join(program)
    }
}
