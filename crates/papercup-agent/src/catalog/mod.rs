//! Which backends run which models, and at what price.

mod price;
mod snapshot;
mod speech;

use std::collections::{BTreeMap, BTreeSet};

use futures_util::future::join_all;
use papercup_backend::{Backend, BackendInfo, Billing, Registry};
use serde::Serialize;

pub(crate) use self::price::Tariff;
pub use self::{price::Price, speech::SpeechPrice};
use self::{price::is_sold_by, snapshot::SNAPSHOT};
use crate::{AgentError, Store, StoreError, Switchboard};

/// What is known of one model.
#[derive(Debug, Clone, Default, PartialEq, Serialize)]
#[non_exhaustive]
pub struct CatalogEntry {
    /// Its id.
    pub id: String,
    /// The backends that may be able to run it.
    pub backends: BTreeSet<&'static str>,
    /// `None` if it is not known.
    pub price: Option<Price>,
    /// The date on which its provider withdraws it, if one is announced.
    pub shutdown_date: Option<String>,
}

/// The models in the shipped snapshot, and those that backends listed when last asked.
#[derive(Debug, Clone)]
pub struct Catalog(BTreeMap<String, CatalogEntry>);

impl Catalog {
    /// The catalog for the backends in `registry`. It contacts nobody.
    ///
    /// # Errors
    /// If the store cannot be read.
    pub async fn load(registry: &Registry, store: &Store) -> Result<Self, StoreError> {
        Self::with_billing(registry, store, |_| Billing::default()).await
    }

    /// The catalog for a switchboard's backends as they are set up, so with the models and prices
    /// of a preset's provider. It contacts nobody.
    ///
    /// # Errors
    /// If the store cannot be read.
    pub async fn of(board: &Switchboard) -> Result<Self, StoreError> {
        let billing =
            |info: &_| board.create_backend(info).map(|it| it.billing()).unwrap_or_default();
        Self::with_billing(board.registry(), board.store(), billing).await
    }

    async fn with_billing(
        registry: &Registry,
        store: &Store,
        billing: impl Fn(&BackendInfo) -> Billing,
    ) -> Result<Self, StoreError> {
        let mut catalog = Self(BTreeMap::new());
        let backends: Vec<_> = registry.iter().map(|info| (info, billing(info))).collect();
        for model in SNAPSHOT.text.iter().filter(|model| model.is_offered) {
            let sellers = backends.iter().filter(|(info, it)| is_sold_by(info, it, model.provider));
            let entry = catalog.entry(model.id);
            entry.backends.extend(sellers.map(|(info, _)| info.id));
            entry.price = Some(model.price);
        }
        for (id, model) in store.listed_models().await? {
            let Some((info, billing)) = backends.iter().find(|(info, _)| info.id == id) else {
                continue;
            };
            let entry = catalog.entry(&model.id);
            entry.backends.insert(info.id);
            let tariff =
                Tariff::find(info, billing, &model.id).filter(|_| *billing != Billing::Free);
            entry.price = entry.price.or(tariff.map(|tariff| tariff.price()));
            entry.shutdown_date = model.shutdown_date.or(entry.shutdown_date.take());
        }
        catalog.0.retain(|_, entry| !entry.backends.is_empty());
        Ok(catalog)
    }

    /// Asks one backend, or all that are set up, for their models, and stores them for
    /// [`load`](Self::load). Returns what went wrong; a backend that fails keeps its earlier list.
    pub async fn refresh(board: &Switchboard, only: Option<&BackendInfo>) -> Vec<AgentError> {
        let backends: Vec<_> = match only {
            Some(info) => vec![board.create_backend(info)],
            None => board
                .registry()
                .iter()
                .map(|info| board.create_backend(info))
                .filter(Result::is_ok)
                .collect(),
        };
        let refresh = |backend: Result<Backend, AgentError>| async move {
            let backend = backend?;
            let id = backend.info().id;
            let models = backend.models().await.map_err(AgentError::of(id))?;
            Ok(board.store().set_listed_models(id, models).await?)
        };
        join_all(backends.into_iter().map(refresh))
            .await
            .into_iter()
            .filter_map(Result::err)
            .collect()
    }

    /// The model with this id.
    pub fn get(&self, id: &str) -> Option<&CatalogEntry> {
        self.0.get(id)
    }

    /// Every model, in order of id.
    pub fn iter(&self) -> impl Iterator<Item = &CatalogEntry> {
        self.0.values()
    }

    fn entry(&mut self, id: &str) -> &mut CatalogEntry {
        self.0
            .entry(id.into())
            .or_insert_with(|| CatalogEntry { id: id.into(), ..Default::default() })
    }
}
