use papercup_testkit::{agents::Sandbox, conformance::Subject, model::Reply};
use serde_json::json;

use crate::rig::Api;

fn subject(api: Api) -> Subject {
    Subject::new(api.info(), move |_: &mut Sandbox, url: &str| api.config(url))
        .model("some-model")
        .read_tool(|path| Reply::tool("Read", json!({"file_path": path})))
        .search_tool(|pattern, path, glob| {
            Reply::tool("Grep", json!({"pattern": pattern, "path": path, "glob": glob}))
                .and_tool("Glob", json!({"pattern": glob, "path": path}))
        })
}

macro_rules! conforms {
    ($($name:ident: $api:ident),*) => {$(
        mod $name {
            papercup_testkit::conformance!(super::subject(super::Api::$api));
        }
    )*};
}

conforms!(anthropic: Anthropic, compat: Compat, gemini: Gemini, openai: OpenAi, conversations: Conversations);
