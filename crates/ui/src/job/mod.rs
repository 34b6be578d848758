//! A job's page.

mod details;
mod overview;
mod page;
mod phases;
mod pods;
mod subject;
mod watches;

pub(crate) use page::JobPage;
