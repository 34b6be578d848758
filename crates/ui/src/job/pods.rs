//! The tabs for a job's pods and their logs.

use drey_api::Kind;
use drey_cli::cluster::{Location, Stored};
use drey_core::redact::Redactor;
use drey_explain::resource::ResourceExt;
use drey_flink::{ObjectKind, names};
use drey_process::now;
use maud::{Markup, html};
use serde_json::Value;

use super::subject::Subject;
use crate::address;
use crate::failure::Failure;
use crate::view::{self, ago, or_dash};

const LOG_LINES: &str = "500";
/// The kubelet cuts off the newest lines at this size.
const READ_BYTES: usize = 16 << 20;
/// Below the length that a redactor takes.
const SHOWN_BYTES: usize = 250_000;

fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

fn name_of(pod: &Value) -> &str {
    text(&pod["metadata"]["name"])
}

/// The JobManagers come first.
async fn pods(subject: &Subject) -> Result<Vec<Value>, Failure> {
    let mut pods: Vec<Value> = subject.session.cluster.list(&subject.stored.pods()?).await?;
    pods.sort_by_key(|pod| !text(&pod["metadata"]["labels"]["component"]).ends_with("jobmanager"));
    Ok(pods)
}

fn log_address(subject: &Subject, pod: &str, is_previous: bool) -> String {
    let query = [("tab", "logs"), ("pod", pod), ("previous", &is_previous.to_string())];
    address::with_query(&address::job(&subject.job), &query)
}

fn containers(pod: &Value) -> impl Iterator<Item = &Value> {
    ["initContainerStatuses", "containerStatuses"]
        .into_iter()
        .filter_map(|list| pod["status"][list].as_array())
        .flatten()
}

fn restarts(pod: &Value) -> u64 {
    containers(pod).filter_map(|container| container["restartCount"].as_u64()).sum()
}

fn state_of(pod: &Value) -> &str {
    let mut conditions = pod["status"]["conditions"].as_array().into_iter().flatten();
    let is_ready = conditions.any(|it| it["type"] == "Ready" && it["status"] == "True");
    match containers(pod).find_map(|container| container["state"]["waiting"]["reason"].as_str()) {
        _ if pod["metadata"]["deletionTimestamp"].is_string() => "Terminating",
        Some(reason) => reason,
        None if is_ready => "Ready",
        None if pod["status"]["phase"] == "Running" => "NotReady",
        None => text(&pod["status"]["phase"]),
    }
}

pub(super) async fn table(subject: &Subject) -> Result<Markup, Failure> {
    let row = |pod: &Value| {
        [
            html! { a href=(log_address(subject, name_of(pod), false)) { (name_of(pod)) } },
            html! { (text(&pod["metadata"]["labels"]["component"])) },
            html! { span.warn[state_of(pod) != "Ready"] { (state_of(pod)) } },
            html! { (restarts(pod)) },
            or_dash(pod["spec"]["nodeName"].as_str()),
            or_dash(text(&pod["metadata"]["creationTimestamp"]).parse().ok().map(ago)),
        ]
    };
    let rows: Vec<_> = pods(subject).await?.iter().map(row).collect();
    Ok(view::table(["Pod", "Role", "State", "Restarts", "Node", "Age"], &rows, "The job has no pod."))
}

/// Only a pod of this job is read, since only its secrets are known.
pub(super) async fn log(subject: &Subject, wanted: Option<&str>, is_previous: bool) -> Result<Markup, Failure> {
    let pods = pods(subject).await?;
    let chosen = pods.iter().find(|pod| wanted.is_none_or(|name| name == name_of(pod)));
    let log = if let Some(pod) = chosen {
        listing(subject, pod, is_previous).await.unwrap_or_else(|failure| failure.notice())
    } else {
        html! { p.empty { @if pods.is_empty() { "The job has no pod." } @else { "That pod has gone." } } }
    };
    Ok(html! {
        nav.counts aria-label="Pods" {
            @for pod in &pods {
                a href=(log_address(subject, name_of(pod), false)) aria-current=[(chosen == Some(pod)).then_some("true")] { (name_of(pod)) }
            }
        }
        (log)
    })
}

async fn listing(subject: &Subject, pod: &Value, is_previous: bool) -> Result<Markup, Failure> {
    let log = Location::object(ObjectKind::Pod, &subject.job.namespace, name_of(pod)).join("log");
    let log = log.with("container", names::MAIN_CONTAINER).with("previous", &is_previous.to_string());
    let log = log.with("tailLines", LOG_LINES).with("limitBytes", &READ_BYTES.to_string());
    let (whole, redactor) = (subject.session.cluster.get_text(&log).await?, redactor_of_cluster(subject).await);
    let text = last_lines(&whole, SHOWN_BYTES);
    Ok(html! {
        p.faint {
            @if whole.len() >= READ_BYTES { "The lines are too long, so the newest are missing. " }
            "The last " (text.lines().count()) " lines, read " (ago(now())) " ago. "
            @if subject.job.kind == Kind::SessionJob { "They are of the whole session cluster. " }
            a href=(log_address(subject, name_of(pod), is_previous)) { "Read again" }
            @if restarts(pod) > 0 && !is_previous {
                " · " a href=(log_address(subject, name_of(pod), true)) { "The log before its last restart" }
            }
        }
        div #log .log tabindex="0" { pre.listing { (redactor.clean(text)) } }
    })
}

/// The pods also run the other jobs of a session cluster, or the other side of a blue/green deployment.
/// Those that the visitor may not read are left out.
async fn redactor_of_cluster(subject: &Subject) -> Redactor {
    let resource = &subject.stored.resource;
    let mut redactor = resource.redactor(subject.host.as_ref().unwrap_or(resource), subject.defaults());
    let kind = if resource.kind() == Kind::BlueGreen { Kind::Deployment } else { Kind::SessionJob };
    let shares_pods = |other: &&Stored| {
        other.resource.host_name() == resource.host_name()
            || other.parent().is_some_and(|it| it.name == subject.job.name)
    };
    let others = subject.session.cluster.resources(kind, Some(&subject.job.namespace), "").await.unwrap_or_default();
    others.iter().filter(shares_pods).for_each(|other| redactor.learn_resource(&other.resource));
    redactor
}

/// The whole lines at the end of `text` that fit into `limit` bytes.
fn last_lines(text: &str, limit: usize) -> &str {
    let sizes = text.split_inclusive('\n').rev().scan(0, |size, line| {
        *size += line.len();
        Some(*size)
    });
    &text[text.len() - sizes.take_while(|size| *size <= limit).last().unwrap_or(0)..]
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_long_log_loses_its_oldest_lines() {
        assert_eq!([20, 7, 2].map(|limit| last_lines("one\ntwö\nend", limit)), ["one\ntwö\nend", "end", ""]);
    }
}
