//! For the same resource, Drey must create what the Java operator created, or refuse what it refused.

mod first_launch;
mod meaning;
mod rules;

use anyhow::{Context, Result};
use drey_api::Kind;
use drey_api::config::Defaults;
use drey_api::status::StatusError;
use drey_flink::ha;
use serde_json::{Map, Value};

use self::first_launch::FirstLaunch;
use crate::data::{File, kind_of, text};
use crate::difference::Difference;
use crate::report::Report;

/// In a recording, each resource is followed by its objects.
pub(crate) fn check(recordings: &[File], defaults: &Defaults) -> Result<Report> {
    let mut report = Report::new("Objects", rules::RULES);
    // Drey's built-in Java 17 flags must stand in for the chart's, so both have to give the same.
    let built_in = Defaults::new(defaults.base().clone());
    for file in recordings {
        for documents in file.documents()?.chunk_by(|_, next| kind_of(next).is_none()) {
            let [resource, objects @ ..] = documents else { continue };
            // The others were refused before they got a status, and are judged as manifests.
            if kind_of(resource) == Some(Kind::Deployment) {
                let place = format!("{} ({})", file.name, text(&resource["metadata"]["name"]));
                let [chart, bare] = [defaults, &built_in].map(|defaults| compare(resource, objects, defaults));
                let (chart, bare) = (chart.with_context(|| place.clone())?, bare.with_context(|| place.clone())?);
                if chart != bare {
                    report.fail(&place, "the built-in defaults differ from the chart's");
                }
                report.judge(&place, chart);
            }
        }
    }
    Ok(report)
}

fn compare(resource: &Value, recorded: &[Value], defaults: &Defaults) -> Result<Vec<Difference>> {
    let launch = FirstLaunch::of(resource, recorded, defaults)?;
    let is_flinks =
        |object: &&Value| ha::is_ha_map(text(&resource["metadata"]["name"]), text(&object["metadata"]["name"]));
    let mut java = outcome(&resource["status"], recorded.iter().filter(|object| !is_flinks(object)))?;
    let mut drey = outcome(&launch.status, &launch.objects)?;
    // Each operator has its own words for a refusal.
    if java["refusal"].is_string() && drey["refusal"].is_string() {
        java["refusal"].take();
        drey["refusal"].take();
    }
    Ok(Difference::between(&java, &drey))
}

/// The objects by kind and name, or the refusal.
fn outcome<'a>(status: &Value, objects: impl IntoIterator<Item = &'a Value>) -> Result<Value> {
    let mut outcome = Map::new();
    for object in objects {
        let name = format!("{} {}", text(&object["kind"]), text(&object["metadata"]["name"]));
        outcome.insert(name, meaning::of(object, status["jobStatus"]["jobId"].as_str())?);
    }
    match status["error"].as_str().filter(|_| outcome.is_empty()) {
        Some(error) => outcome.insert("refusal".into(), StatusError::parse(error).message.into()),
        None => outcome.insert("status.taskManager".into(), status["taskManager"].clone()),
    };
    Ok(outcome.into())
}

#[cfg(test)]
mod tests {
    use drey_api::config::Config;

    use super::*;
    use crate::data;

    fn unexplained(edit: impl Fn(&str) -> String) -> Vec<String> {
        let mut recordings = data::committed("clusters", ".yaml");
        for file in &mut recordings {
            file.text = edit(&file.text);
        }
        let chart = Config::from_iter([("taskmanager.numberOfTaskSlots", "1"), ("parallelism.default", "1")]);
        check(&recordings, &Defaults::new(chart)).unwrap().unexplained
    }

    #[test]
    fn the_counter_job_gets_the_java_operators_objects() {
        assert_eq!(unexplained(str::to_owned), [""; 0]);
    }

    #[test]
    fn a_difference_inside_an_embedded_file_is_found() {
        let found = unexplained(|text| text.replace("RETAIN_ON_CANCELLATION", "DELETE_ON_CANCELLATION"));
        assert_eq!(found.len(), 2, "{found:?}");
        assert!(found.iter().all(|failure| failure.contains("externalized-checkpoint-retention")));
    }
}
