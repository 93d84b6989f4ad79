//! What the daily cap cannot hold, in words for the user who has set one.

use papercup_backend::{BackendInfo, Billing, Capability, Cost, Notice, Usage};

use crate::{Result, Spending, Switchboard, catalog::Tariff};

impl Switchboard {
    /// What a cap could not hold in a new session with the default settings, a sentence for each.
    pub fn cap_gaps(&self) -> Vec<String> {
        self.cap_gaps_beside(None)
    }

    /// The same for a session that has `speaker`.
    pub(crate) fn cap_gaps_beside(&self, speaker: Option<(BackendInfo, Billing)>) -> Vec<String> {
        let config = self.config();
        let speaker = speaker.or_else(|| {
            let info = match &config.defaults.backend {
                Some(id) => self.registry().get(id).ok()?,
                None => self.registry().detect(&*config.backend_config)?,
            };
            self.billing_of(*info, &config.defaults.model)
        });
        let extension = self.extension_backend(speaker.as_ref().map(|(info, _)| info.id)).ok();
        let extension = extension.and_then(|info| self.billing_of(info, &config.extensions.model));
        let backends = speaker.iter().chain(&extension);
        let mut gaps: Vec<_> = backends.filter_map(|(info, billing)| gap(info, billing)).collect();
        gaps.extend(config.unpriced_models.iter().map(|model| unpriced(model)));
        gaps.dedup();
        gaps
    }

    /// Those gaps that this process has not told of yet, if there is a cap.
    pub(crate) async fn new_cap_gaps(
        &self,
        speaker: BackendInfo,
        billing: Billing,
    ) -> Result<Vec<Notice>> {
        if self.budget().cap().await?.is_none() {
            return Ok(Vec::new());
        }
        let gaps = self.cap_gaps_beside(Some((speaker, billing))).into_iter();
        Ok(gaps.filter(|gap| self.first_time(gap)).map(Notice::new).collect())
    }

    /// The gap that a model call has shown, unless this process has told of it.
    pub(crate) async fn new_cap_gap(
        &self,
        usage: &Usage,
        spent: Spending,
    ) -> Result<Option<String>> {
        // An estimate may lack the model's name, whose price is known all the same.
        let is_nameless = usage.cost == Cost::Estimated && usage.model.is_none();
        if spent.unpriced_tokens == 0 || is_nameless || self.budget().cap().await?.is_none() {
            return Ok(None);
        }
        let gap = unpriced(usage.model.as_deref().unwrap_or("the agent's model"));
        Ok(Some(gap).filter(|gap| self.first_time(gap)))
    }

    fn billing_of(
        &self,
        info: BackendInfo,
        chosen: &Option<String>,
    ) -> Option<(BackendInfo, Billing)> {
        let mut billing = self.create_backend(&info).ok()?.billing();
        if let Billing::ListPrice { model, .. } = &mut billing {
            *model = chosen.clone().or(model.take());
        }
        Some((info, billing))
    }
}

fn gap(info: &BackendInfo, billing: &Billing) -> Option<String> {
    let id = info.id;
    match billing {
        Billing::Free | Billing::Subscription => None,
        _ if !info.can(Capability::Usage) => {
            Some(format!("{id} does not report its use, so the daily cap does not count it"))
        }
        Billing::ReportedLate => Some(format!(
            "{id} may report its use only when a turn has ended, or not at all, so it can pass the \
             daily cap"
        )),
        Billing::ListPrice { model: Some(model), .. } => {
            Tariff::find(info, billing, model).is_none().then(|| unpriced(model))
        }
        _ => None,
    }
}

fn unpriced(model: &str) -> String {
    format!("the price of {model} is not known, so the daily cap does not count it")
}
