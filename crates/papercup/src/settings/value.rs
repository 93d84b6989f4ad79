//! A setting's value, and the items of one that is a list.

use papercup_backend::Setting;

use super::{
    ALLOWED_USERS, LOCAL_VOICE, LOG, OWN, PROJECT_DIRS, SHARE_KEYS_WITH, TRUSTED_BACKENDS,
    expand_home,
};

/// Lists whose items can hold a comma.
const PATH_LISTS: [Setting; 2] = [PROJECT_DIRS, LOCAL_VOICE];
const OTHER_LISTS: [Setting; 4] = [ALLOWED_USERS, LOG, SHARE_KEYS_WITH, TRUSTED_BACKENDS];

/// A value as its source gives it.
pub(super) enum Written {
    Text(String),
    Array(Vec<String>),
}

impl Written {
    /// A backend's setting may be a list, for all that is known here.
    pub(super) fn fits(&self, setting: &Setting) -> bool {
        let may_be_list = PATH_LISTS.contains(setting)
            || OTHER_LISTS.contains(setting)
            || !(OWN.contains(setting) || setting.secret);
        may_be_list || !matches!(self, Self::Array(items) if items.len() > 1)
    }

    pub(super) fn text(&self) -> String {
        match self {
            Self::Text(text) => text.trim().into(),
            Self::Array(items) => items.join(",").trim().into(),
        }
    }

    pub(super) fn items(&self, setting: &Setting) -> Vec<String> {
        let items = match self {
            _ if !PATH_LISTS.contains(setting) => self.text().split(',').map(Into::into).collect(),
            Self::Array(paths) => paths.clone(),
            Self::Text(text) => split_paths(text),
        };
        let items = items.iter().map(|item: &String| item.trim());
        items.filter(|item| !item.is_empty()).map(Into::into).collect()
    }
}

/// Splits at each comma that is not part of an existing path's name.
fn split_paths(text: &str) -> Vec<String> {
    let parts: Vec<_> = text.split(',').collect();
    let (mut paths, mut rest) = (Vec::new(), &parts[..]);
    while !rest.is_empty() {
        let exists = |count: &usize| expand_home(rest[..*count].join(",").trim()).exists();
        let (path, later) = rest.split_at((2..=rest.len()).rev().find(exists).unwrap_or(1));
        paths.push(path.join(","));
        rest = later;
    }
    paths
}
