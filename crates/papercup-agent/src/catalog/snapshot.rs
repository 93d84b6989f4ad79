//! The list prices that papercup ships with.

use std::sync::LazyLock;

use serde::Deserialize;

use super::{Price, SpeechPrice};

/// Written by `cargo xtask prices`.
pub(super) static SNAPSHOT: LazyLock<Snapshot> = LazyLock::new(|| {
    serde_json::from_str(include_str!("snapshot.json")).expect("the snapshot is valid")
});

#[derive(Deserialize)]
#[serde(bound(deserialize = "'de: 'static"))]
pub(super) struct Snapshot {
    pub(super) text: Vec<Listing<Price>>,
    pub(super) speech: Vec<Listing<SpeechPrice>>,
}

/// One provider's price for one model.
#[derive(Deserialize)]
pub(super) struct Listing<P> {
    pub(super) provider: &'static str,
    pub(super) id: &'static str,
    #[serde(default)]
    aliases: Vec<&'static str>,
    #[serde(default)]
    prefixes: Vec<&'static str>,
    pub(super) price: P,
    pub(super) long_prompt: Option<LongPrompt>,
    /// Whether it is current enough to be shown without being asked for.
    #[serde(default)]
    pub(super) is_offered: bool,
    /// The price changes with the time of day, and this is its highest.
    #[serde(default)]
    pub(super) varies: bool,
}

/// The price of a whole request whose prompt has more than `above` tokens.
#[derive(Deserialize)]
pub(super) struct LongPrompt {
    pub(super) above: u64,
    pub(super) price: Price,
}

/// The listing that names `model`, or else the one with the longest prefix of it.
pub(super) fn find<'a, P>(
    listings: impl Iterator<Item = &'a Listing<P>> + Clone,
    model: &str,
) -> Option<&'a Listing<P>> {
    let model = model.to_ascii_lowercase();
    let is_named = |listing: &&Listing<P>| {
        listing.aliases.iter().chain([&listing.id]).any(|name| name.eq_ignore_ascii_case(&model))
    };
    let prefix_length = |listing: &Listing<P>| {
        let matching =
            listing.prefixes.iter().filter(|it| model.starts_with(&it.to_ascii_lowercase()));
        matching.map(|prefix| prefix.len()).max()
    };
    let is_dated = |listing: &&Listing<P>| is_dated_form(&model, listing.id);
    let named = listings.clone().find(is_named).or_else(|| listings.clone().find(is_dated));
    named.or_else(|| {
        let prefixed = listings.filter_map(|listing| Some((prefix_length(listing)?, listing)));
        prefixed.max_by_key(|(length, _)| *length).map(|(_, listing)| listing)
    })
}

/// Whether `id` is `family` followed by a date, as in `-20251001` or `-2026-03-05`.
fn is_dated_form(id: &str, family: &str) -> bool {
    let date = id.strip_prefix(family).and_then(|rest| rest.strip_prefix('-'));
    let digits = date.unwrap_or_default().replace('-', "");
    digits.len() == 8 && digits.bytes().all(|byte| byte.is_ascii_digit())
}
