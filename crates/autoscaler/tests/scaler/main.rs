//! The autoscaler as its callers see it: looks at a job go in, and decisions come out.
#![cfg(test)]
#![expect(clippy::float_cmp, reason = "the figures are rounded, and compared with exact ones")]

mod drey_policy;
mod examples;
mod job;
mod replies;
mod safeguards;
mod stored;
