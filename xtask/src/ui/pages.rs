//! Where things are on the pages, and the steps of an action.

use anyhow::Result;

use crate::harness::{Browser, Stage, Ui};

pub(crate) const ROWS: &str = "#fleet tbody tr[data-job]";
pub(crate) const TYPED: &str = "#confirm input[name=typed]";
pub(crate) const CONFIRM: &str = "#confirm button[type=submit]";

pub(crate) fn row_of(job: &str) -> String {
    format!("#fleet tbody tr[data-job='{job}']")
}

pub(crate) fn state_of(job: &str) -> String {
    format!("{} .state", row_of(job))
}

impl Stage {
    /// How the pages name a FlinkDeployment.
    pub(crate) fn job_path(&self, name: &str) -> String {
        format!("{}/FlinkDeployment/{name}", self.cluster.namespace)
    }
}

impl Ui {
    pub(crate) fn origin(&self) -> Result<String> {
        Ok(url::Url::parse(&self.address)?.origin().ascii_serialization())
    }

    /// `action` may go on with more of the query.
    pub(crate) fn act(&self, job: &str, action: &str) -> String {
        self.url(&format!("act?job={job}&do={action}"))
    }

    pub(crate) fn job(&self, job: &str, tab: &str) -> String {
        self.url(&format!("job/{job}?tab={tab}"))
    }
}

impl Browser {
    /// Waits until the fleet has these names, in this order.
    pub(crate) async fn lists(&self, names: &[&str]) -> Result<()> {
        self.until(ROWS, "dataset.job.split('/')[2]", &format!("is {names:?}"), |all| all == names).await.map(drop)
    }

    /// Confirms the plan that is shown, and follows the action to its end.
    pub(crate) async fn confirm(&self) -> Result<()> {
        self.click(CONFIRM).await?;
        self.has("#outcome[data-outcome=done]").await
    }
}
