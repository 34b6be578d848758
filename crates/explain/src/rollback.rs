//! `rollback`: which run to return to, and the edit that does it.

use drey_api::Kind;
use drey_api::json::{merge, merge_patch};
use drey_core::AnyResource;
use drey_core::history::{Cause, End, Run, WrittenSpec, release_of};
use drey_core::redact::MASK;
use serde_json::Value;

/// The edit that gives a resource the spec of an earlier run.
#[derive(Debug, PartialEq, Eq)]
pub struct Return {
    /// A merge patch of the spec or, for a blue/green deployment, of its template's.
    pub patch: Value,
    /// The fields whose secret neither the history nor the present spec has. The patch has a mask there.
    pub lost_secrets: Vec<String>,
}

/// Why there is no run to go back to, unless the user names one.
#[derive(Debug, PartialEq, Eq)]
pub enum NoPrevious {
    NoneHasWorked,
    /// A later edit has changed nothing that the history keeps, so to go past it would undo the wrong change.
    HiddenEdit,
}

/// The newest run that has worked, and whose release is not the resource's present one.
pub fn previous_release<'a>(resource: &AnyResource, runs: &'a [Run]) -> Result<&'a Run, NoPrevious> {
    let release = |spec: Option<Value>| spec.map(|spec| release(resource.kind(), spec));
    let present = release(WrittenSpec::of(resource).map(|spec| spec.masked));
    let has_pending_edit = runs.last().is_some_and(|last| {
        last.side.is_none() && !last.was_suspended && last.generation < resource.metadata().generation
    });
    let (mut later_release, mut later_cause) = (present.clone(), has_pending_edit.then_some(Cause::Edit));
    for run in runs.iter().rev() {
        let own = release(run.spec());
        if later_cause == Some(Cause::Edit) && own == later_release {
            return Err(NoPrevious::HiddenEdit);
        }
        let has_failed = run.end == Some(End::Failed) || later_cause == Some(Cause::Rollback);
        if own != present && run.running_since.is_some() && !has_failed {
            return Ok(run);
        }
        (later_release, later_cause) = (own, Some(run.cause));
    }
    Err(NoPrevious::NoneHasWorked)
}

/// A side has an Ingress of its own, made from the template's.
fn release(kind: Kind, spec: Value) -> Value {
    let mut spec = release_of(spec);
    spec.as_object_mut().filter(|_| kind == Kind::BlueGreen).map(|fields| fields.remove("ingress"));
    spec
}

impl Return {
    /// What is not part of the release stays as it is today, and so do the secrets. `None` if the present spec cannot be read.
    pub fn to(spec: Value, resource: &AnyResource) -> Option<Self> {
        let WrittenSpec { plain, masked } = WrittenSpec::of(resource)?;
        let (mut target, mut lost_secrets) = (release(resource.kind(), spec), Vec::new());
        unmask(&mut target, (&masked, &plain), "spec", &mut lost_secrets);
        merge(&mut target, merge_patch(&release(resource.kind(), plain.clone()), plain.clone()));
        Some(Self { patch: merge_patch(&plain, target), lost_secrets })
    }
}

/// Fills each mask in `old` from the same place in the present spec, which is given with masks and without.
fn unmask(old: &mut Value, (masked, plain): (&Value, &Value), field: &str, lost: &mut Vec<String>) {
    match old {
        Value::String(text) if text.contains(MASK) && masked == text.as_str() => old.clone_from(plain),
        Value::String(text) if text.contains(MASK) => lost.push(field.into()),
        Value::Object(fields) => {
            for (key, inner) in fields {
                unmask(inner, (&masked[key], &plain[key]), &format!("{field}.{key}"), lost);
            }
        }
        Value::Array(items) => {
            let twins: Vec<_> = (0..items.len()).map(|index| twin(items, index, masked)).collect();
            for (index, (item, twin)) in items.iter_mut().zip(twins).enumerate() {
                let present = twin.map_or((&Value::Null, &Value::Null), |twin| (&masked[twin], &plain[twin]));
                unmask(item, present, &format!("{field}[{index}]"), lost);
            }
        }
        _ => {}
    }
}

/// The one item of `present` that stands for `old[index]`. A container or a variable is known by its name, and an
/// argument by the flag before it.
fn twin(old: &[Value], index: usize, present: &Value) -> Option<usize> {
    let identity = |items: &[Value], index: usize| {
        let item = &items[index];
        let flag = index.checked_sub(1).map(|before| &items[before]).filter(|_| item == MASK);
        (item.get("name").unwrap_or(item).clone(), flag.cloned())
    };
    let (present, wanted) = (present.as_array()?, identity(old, index));
    let mut twins = (0..present.len()).filter(|other| identity(present, *other) == wanted);
    twins.next().filter(|_| twins.next().is_none())
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn resource(spec: &Value) -> AnyResource {
        AnyResource::from_json(Kind::Deployment, &json!({"spec": spec}).to_string()).unwrap()
    }

    fn back(from: &Value, to: &Value) -> Return {
        Return::to(WrittenSpec::of(&resource(to)).unwrap().masked, &resource(from)).unwrap()
    }

    #[test]
    fn only_the_release_goes_back() {
        let old =
            json!({"image": "a", "restartNonce": 1, "job": {"savepointRedeployNonce": 1, "upgradeMode": "stateless"}});
        let job =
            json!({"savepointRedeployNonce": 2, "upgradeMode": "savepoint", "state": "suspended", "entryClass": "M"});
        let patch = back(&json!({"image": "b", "job": job}), &old).patch;
        assert_eq!(patch, json!({"image": "a", "job": {"entryClass": null}}));
    }

    #[test]
    fn the_operators_options_stay_however_they_are_nested() {
        let options = |options: Value| json!({"flinkConfiguration": options});
        let present = json!({"kubernetes": {"operator.job.savepoint-on-deletion": true, "secrets": "a:/a"}});
        let patch = back(&options(present), &options(json!({"drey.upgrade.warm": true}))).patch;
        assert_eq!(patch, options(json!({"kubernetes": {"secrets": null}})));
    }

    /// Each run is an image, a cause and an end. The last has the present spec.
    fn previous(story: &[(&str, &str, &str)]) -> Result<u64, NoPrevious> {
        let (mut data, mut runs, mut present) = (json!({}), Vec::new(), resource(&Value::Null));
        for (number, (image, cause, end)) in (1..).zip(story) {
            present = resource(&json!({"image": image}));
            data[format!("spec-{number}")] = WrittenSpec::of(&present).unwrap().masked.to_string().into();
            runs.push(json!({"number": number, "cause": cause, "end": end, "runningSince": "2026-01-01T00:00:00Z"}));
        }
        data["runs"] = json!(runs).to_string().into();
        let map = json!({"metadata": {"labels": {"drey.flink.apache.org/history": ""}}, "data": data}).to_string();
        let (history, _) = drey_core::history::History::from_config_map(map.as_bytes()).unwrap();
        previous_release(&present, &history.runs).map(|run| run.number)
    }

    #[test]
    fn the_previous_release_is_one_that_worked_and_lies_behind_no_hidden_edit() {
        let [a, b, c] = ["a", "b", "c"].map(|image| (image, "edit", "savepoint"));
        assert_eq!(previous(&[a, b, ("b", "restart", "savepoint")]), Ok(1));
        assert_eq!(previous(&[a, ("b", "edit", "failed"), c]), Ok(1));
        assert_eq!(previous(&[a, b, ("a", "rollback", "savepoint")]), Err(NoPrevious::NoneHasWorked));
        assert_eq!(previous(&[a, b, b]), Err(NoPrevious::HiddenEdit));
    }

    #[test]
    fn each_secret_comes_from_its_own_place_in_the_present_spec() {
        let spec = |args: &[&str]| json!({"job": {"args": args}});
        let present = spec(&["--token", "new-token", "--password", "new-password"]);
        let back = back(&present, &spec(&["--password", "old-password", "--token", "old-token"]));
        assert_eq!(back.patch, spec(&["--password", "new-password", "--token", "new-token"]));
        assert_eq!(back.lost_secrets, [""; 0]);
    }

    #[test]
    fn a_secret_that_the_present_spec_lacks_is_named() {
        let spec = |name: &str| json!({"podTemplate": {"spec": {"containers": [{"name": "a", "env": [{"name": name, "value": "hunter2"}]}]}}});
        let lost = back(&spec("NEW_TOKEN"), &spec("OLD_TOKEN")).lost_secrets;
        assert_eq!(lost, ["spec.podTemplate.spec.containers[0].env[0].value"]);
    }
}
