//! Finding a setting by its name, or by what was probably meant.

use papercup_backend::Setting;

pub(crate) const HOME: &str = "PAPERCUP_HOME";

pub(super) fn find<'a>(key: &str, known: &'a [Setting]) -> Option<&'a Setting> {
    known.iter().find(|setting| setting.name.eq_ignore_ascii_case(key))
}

/// What to say of a name that should have been one of papercup's.
pub(super) fn unknown(key: &str, known: &[Setting]) -> String {
    let name = key.to_ascii_uppercase().replace('-', "_");
    if name == HOME {
        return format!("{HOME} is read only from the environment");
    }
    let likeness = |setting: &Setting| strsim::sorensen_dice(&name, setting.name);
    let alike = || {
        known
            .iter()
            .filter(|it| likeness(it) >= 0.5)
            .max_by(|a, b| likeness(a).total_cmp(&likeness(b)))
    };
    match near_miss(&name, known).or_else(alike) {
        Some(meant) => format!("there is no setting `{key}`; did you mean {}?", meant.name),
        None => format!("there is no setting `{key}`; see `papercup settings`"),
    }
}

/// The same, for a name that may well be another program's.
pub(super) fn misspelt(key: &str, known: &[Setting]) -> Option<String> {
    let name = key.to_ascii_uppercase().replace('-', "_");
    (name.starts_with("PAPERCUP_") || near_miss(&name, known).is_some())
        .then(|| unknown(key, known))
}

/// A short name may differ less, or `GH_TOKEN` would be taken for `HF_TOKEN`.
fn near_miss<'a>(name: &str, known: &'a [Setting]) -> Option<&'a Setting> {
    let distance = |setting: &&Setting| strsim::damerau_levenshtein(name, setting.name);
    known.iter().min_by_key(distance).filter(|setting| distance(setting) <= (name.len() / 6).min(2))
}
