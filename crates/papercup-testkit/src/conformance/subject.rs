use std::fmt;

use papercup_backend::{BackendConfig, BackendInfo};

use crate::{agents::Sandbox, model::Reply, pins::Pin};

type Configure = Box<dyn Fn(&mut Sandbox, &str) -> BackendConfig>;

/// A backend under test, and the little that the cases must know about it.
pub struct Subject {
    pub(super) info: BackendInfo,
    pub(super) configure: Configure,
    pub(super) model: &'static str,
    pub(super) read: Option<fn(&str) -> Reply>,
    pub(super) read_secret: Option<fn(&str) -> Reply>,
    pub(super) search: Option<fn(&str, &str, &str) -> Reply>,
    pub(super) write: Option<fn(&str, &str) -> Reply>,
    pub(super) shell: Option<fn(&str) -> Reply>,
}

impl Subject {
    /// `configure` is given a new sandbox and the model server's URL, and points the backend there.
    pub fn new(
        info: BackendInfo,
        configure: impl Fn(&mut Sandbox, &str) -> BackendConfig + 'static,
    ) -> Self {
        let configure = Box::new(configure);
        Self {
            info,
            configure,
            model: "test-model",
            read: None,
            read_secret: None,
            search: None,
            write: None,
            shell: None,
        }
    }

    /// A backend that drives one of the pinned agents.
    pub fn agent(info: BackendInfo, agent: Pin) -> Self {
        Self::new(info, move |sandbox, url| sandbox.add_agent(agent, url).config())
    }

    /// Sets the model to ask for. The server must see its name, less any `provider/`, unless a
    /// notice says that "`model` is not used".
    #[must_use]
    pub fn model(mut self, model: &'static str) -> Self {
        self.model = model;
        self
    }

    /// Says how its model reads the file at an absolute path.
    #[must_use]
    pub fn read_tool(mut self, call: fn(&str) -> Reply) -> Self {
        self.read = Some(call);
        self
    }

    /// Says how its model reads a `.env` file, if the [`read_tool`](Self::read_tool) always refuses.
    #[must_use]
    pub fn secret_read_tool(mut self, call: fn(&str) -> Reply) -> Self {
        self.read_secret = Some(call);
        self
    }

    /// Says how its model searches, given a pattern, an absolute path and a glob for file names.
    /// The reply should call every search tool that it may have.
    #[must_use]
    pub fn search_tool(mut self, call: fn(&str, &str, &str) -> Reply) -> Self {
        self.search = Some(call);
        self
    }

    /// Says how its model creates a file at an absolute path, with one line of text.
    #[must_use]
    pub fn write_tool(mut self, call: fn(&str, &str) -> Reply) -> Self {
        self.write = Some(call);
        self
    }

    /// Says how its model runs a command line in the project.
    #[must_use]
    pub fn shell_tool(mut self, call: fn(&str) -> Reply) -> Self {
        self.shell = Some(call);
        self
    }

    /// Each way in which its model can create the file at `path`, by name.
    pub(super) fn ways_to_create(&self, path: &str) -> Vec<(&'static str, Reply)> {
        let write = self.write.map(|write| ("write tool", write(path, "created")));
        let shell = self.shell.map(|shell| ("shell tool", shell(&format!("touch '{path}'"))));
        write.into_iter().chain(shell).collect()
    }
}

impl fmt::Debug for Subject {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Subject").field("id", &self.info.id).finish_non_exhaustive()
    }
}
