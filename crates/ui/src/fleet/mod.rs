//! The fleet's page.

mod filter;
mod line;
mod mirror;
mod page;
mod readings;
mod table;

pub(crate) use mirror::Mirrors;
pub(crate) use page::FleetPage;
