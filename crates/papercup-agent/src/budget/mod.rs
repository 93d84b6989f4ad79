//! Tokens and dollars per day, and the cap on them.

mod gaps;
mod spending;

use rusqlite::params;
use serde::Serialize;
use strum::{Display, EnumString};

pub use self::spending::Spending;
use crate::{AgentError, Result, Store, store::sql::Word};

const MEMO: (&str, &str) = ("budget", "daily_cap_usd");

/// What uses tokens.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Display, EnumString, Serialize)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
#[non_exhaustive]
pub enum Spender {
    /// The agent that the user talks to.
    Speaker,
    /// Background work.
    Extensions,
    /// The Realtime voice model.
    Realtime,
    /// Servers that transcribe or speak.
    Speech,
}

/// Today's spending by every process that shares the store. A day is the machine's local one.
#[derive(Debug, Clone)]
pub struct Budget {
    store: Store,
    configured_cap: Option<f64>,
}

impl Budget {
    /// `configured_cap` is in US dollars a day. [`set_cap`](Self::set_cap) can only lower it.
    pub fn new(store: Store, configured_cap: Option<f64>) -> Self {
        Self { store, configured_cap }
    }

    /// Adds to today's spending.
    ///
    /// # Errors
    /// [`AgentError::OverBudget`] if the cap has now been reached: stop the work.
    pub async fn spend(&self, spender: Spender, spending: Spending) -> Result<()> {
        let counts = [spending.tokens, spending.subscription_tokens, spending.unpriced_tokens];
        let [tokens, subscription, unpriced] =
            counts.map(|count| u32::try_from(count).unwrap_or(u32::MAX));
        let upsert = "INSERT INTO spending VALUES (date('now', 'localtime'), ?1, ?2, ?3, ?4, ?5, ?6)
            ON CONFLICT DO UPDATE SET tokens = tokens + ?2, usd = usd + ?3,
                subscription_tokens = subscription_tokens + ?4, unpriced_tokens = unpriced_tokens + ?5,
                estimated_usd = estimated_usd + ?6";
        self.store
            .write(move |db| {
                db.prepare_cached(upsert)?.execute(params![
                    Word(spender),
                    tokens,
                    spending.usd,
                    subscription,
                    unpriced,
                    spending.estimated_usd
                ])
            })
            .await?;
        self.check().await
    }

    /// Whether there is budget left.
    ///
    /// # Errors
    /// [`AgentError::OverBudget`].
    pub async fn check(&self) -> Result<()> {
        let Some(cap) = self.cap().await? else { return Ok(()) };
        let spent = self.usd_today().await?;
        if spent < cap { Ok(()) } else { Err(AgentError::OverBudget { cap, spent }) }
    }

    /// What all have spent today, in US dollars.
    ///
    /// # Errors
    /// If the store cannot be read.
    pub async fn usd_today(&self) -> Result<f64> {
        // The `sum` of no floats is -0.0, which shows with its sign.
        Ok(self.today().await?.iter().fold(0.0, |sum, (_, spending)| sum + spending.usd))
    }

    /// What each has used today.
    ///
    /// # Errors
    /// If the store cannot be read.
    pub async fn today(&self) -> Result<Vec<(Spender, Spending)>> {
        let query =
            "SELECT spender, tokens, usd, subscription_tokens, unpriced_tokens, estimated_usd
             FROM spending WHERE day = date('now', 'localtime') ORDER BY spender DESC";
        let rows = self.store.read(move |db| {
            db.prepare_cached(query)?
                .query_map([], |row| {
                    let count = |column| row.get(column).map(i64::unsigned_abs);
                    let spending = Spending {
                        tokens: count(1)?,
                        usd: row.get(2)?,
                        estimated_usd: row.get(5)?,
                        subscription_tokens: count(3)?,
                        unpriced_tokens: count(4)?,
                    };
                    Ok((row.get::<_, Word<_>>(0)?.0, spending))
                })?
                .collect()
        });
        Ok(rows.await?)
    }

    /// The cap in US dollars a day: the lower of the configured one and the one that was set.
    ///
    /// # Errors
    /// If the store cannot be read.
    pub async fn cap(&self) -> Result<Option<f64>> {
        let set: Option<f64> = self.store.memo(MEMO.0, MEMO.1).await?;
        Ok(set.into_iter().chain(self.configured_cap).reduce(f64::min))
    }

    /// Sets or removes the stored cap, for every process.
    ///
    /// # Errors
    /// If the store cannot be written.
    pub async fn set_cap(&self, usd: Option<f64>) -> Result<()> {
        Ok(self.store.set_memo(MEMO.0, MEMO.1, usd).await?)
    }

    /// Reads an amount as people write it: `5`, `$2.50`.
    ///
    /// # Errors
    /// If it is not an amount of zero or more.
    pub fn parse_usd(text: &str) -> Result<f64> {
        let amount = text.trim().trim_start_matches('$').parse().ok();
        amount.filter(|usd: &f64| usd.is_finite() && *usd >= 0.0).ok_or_else(|| {
            AgentError::refused(format!("`{text}` is not an amount of dollars, such as 5 or 2.50"))
        })
    }
}
