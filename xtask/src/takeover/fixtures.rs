//! What the scenarios share: the job's name, and the Java operator's checkout.

use std::sync::OnceLock;

use anyhow::{Context, Result};

use crate::harness::JavaCheckout;

pub(super) const JOB: &str = "counter";

/// A scenario is a plain function, so this is how the checkout reaches it.
pub(super) static JAVA: OnceLock<JavaCheckout> = OnceLock::new();

pub(super) fn checkout() -> Result<&'static JavaCheckout> {
    JAVA.get().context("no checkout of the Java operator was given")
}
