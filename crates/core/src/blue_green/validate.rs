//! A FlinkBlueGreenDeployment is valid if the FlinkDeployments that it would make are.

use drey_api::config::{Defaults, Port};
use drey_api::spec::BlueGreenSpec;
use drey_api::{Kind, Metadata, Problem, Problems, options};

use super::template::child_spec;

/// A cluster's name has at most 45 characters, and `-green` takes six of them.
const MAX_NAME_LENGTH: usize = 39;

pub fn problems(metadata: &Metadata, spec: &BlueGreenSpec, defaults: &Defaults) -> Problems {
    if let Err(problem) = crate::size::recordable_by_each_side(spec) {
        return problem.into();
    }
    let mut problems = Problems::default();
    if metadata.name.len() > MAX_NAME_LENGTH {
        problems.add(
            "metadata.name",
            "it leaves no room for `-green`",
            format!("use at most {MAX_NAME_LENGTH} characters"),
        );
    }
    for bad in options::bad_values(options::BLUE_GREEN_OPTIONS, &spec.options()) {
        problems.add("spec.configuration", bad.to_string(), "correct the value");
    }
    if let Some(ingress) = &spec.ingress {
        problems.check(drey_flink::cluster::ingress(ingress, (Kind::BlueGreen, metadata), (&metadata.name, Port(1))));
    }
    let Some(template) = spec.deployment().filter(|template| template.job.is_some()) else {
        problems.add("spec.template.spec.job", "it is missing", "give the template the spec of an application");
        return problems;
    };
    let side = Metadata { name: format!("{:.MAX_NAME_LENGTH$}-green", metadata.name), ..metadata.clone() };
    let of_side = crate::validate::deployment(&side, &child_spec(template, "green"), defaults, None);
    problems.extend(of_side.into_iter().map(|problem| match problem.field.strip_prefix("spec.") {
        Some(field) => Problem { field: format!("spec.template.spec.{field}"), ..problem.clone() },
        None => problem,
    }));
    problems
}
