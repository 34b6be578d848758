//! Every suite, and how it is run.

use clap::ValueEnum;

use crate::{demo, e2e, lab};

/// The newest Flink, which has scenarios of its own.
const NEWEST_FLINK: &str = "2.3.0";

/// In the order in which they run.
#[derive(Clone, Copy, PartialEq, Eq, ValueEnum)]
pub(super) enum Suite {
    Unit,
    Helper,
    Api,
    Sim,
    Ui,
    Chart,
    Servers,
    Fuzz,
    Weaknesses,
    Conformance,
    Demo,
    E2e,
    NewestFlink,
    Versions,
    Connectors,
    Clients,
    Install,
    JavaChart,
    Takeover,
    FromGit,
    FromRelease,
    Bench,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Depth {
    /// As much as CI has time for.
    Ci,
    Full,
}

/// What no package has.
pub(super) struct Inputs {
    pub(super) java: Option<String>,
    pub(super) recordings: Option<String>,
}

pub(super) enum Plan {
    Steps(Vec<Step>),
    /// The suite cannot run without this flag.
    Needs(&'static str),
}

pub(super) enum Step {
    /// Debian's packages.
    Install(&'static [&'static str]),
    Cargo(Vec<String>),
    /// A task of this program.
    Task(Vec<String>),
    /// A script of the repository, and its argument.
    Script(&'static str, &'static str),
}

impl Suite {
    pub(super) const IN_CI: [Self; 8] =
        [Self::Unit, Self::Helper, Self::Api, Self::Sim, Self::Ui, Self::Chart, Self::Servers, Self::E2e];

    pub(super) fn name(self) -> String {
        self.to_possible_value().map(|value| value.get_name().to_owned()).unwrap_or_default()
    }

    /// The first mostly waits, and the second only computes.
    pub(super) fn shares_the_machine_with(self, next: Self) -> bool {
        (self, next) == (Self::Api, Self::Sim)
    }

    pub(super) fn plan(self, depth: Depth, inputs: &Inputs) -> Plan {
        let (java, recordings) = (inputs.java.as_deref(), inputs.recordings.as_deref());
        let steps = match (self, java, recordings) {
            (Self::Unit, ..) => vec![cargo(&["test", "--workspace", "--locked", "--no-fail-fast"])],
            (Self::Helper, ..) => vec![
                Step::Script("lab/lab", "job_tools"),
                Step::Install(&["checkstyle", "junit5"]),
                Step::Script("helper/build", "--check"),
            ],
            (Self::Sim, ..) if depth == Depth::Ci => simulations("5000", "2000"),
            (Self::Sim, ..) => simulations("1000000", "50000"),
            (Self::Chart, ..) => vec![Step::Script("lab/lab", "install_tools"), task(&["chart"])],
            (Self::Servers, ..) if depth == Depth::Full => {
                vec![task(&["servers", "--flink", &lab::FLINK_RELEASES.join(",")])]
            }
            (Self::E2e, ..) if depth == Depth::Ci => {
                vec![task(&[&["e2e", "--flink", demo::FLINK], &e2e::IN_CI[..]].concat())]
            }
            (Self::NewestFlink, ..) => {
                vec![task(&[vec!["e2e", "--flink", NEWEST_FLINK], only_on_the_newest_flink()].concat())]
            }
            (Self::Clients, ..) => vec![Step::Install(&["python3-venv"]), task(&["clients"])],
            (Self::Conformance, _, None) => return Plan::Needs("--recordings DIR"),
            (Self::Conformance, _, Some(directory)) => {
                vec![cargo(&["run", "--locked", "--package", "drey-conformance", "--", directory])]
            }
            (Self::JavaChart | Self::Takeover, None, _) => return Plan::Needs("--java CHECKOUT"),
            (Self::JavaChart, Some(checkout), _) => {
                let chart = format!("{checkout}/helm/flink-kubernetes-operator");
                vec![task(&["install", "--java-chart", &chart, "java_chart"]), task(&["chart", "--java-chart", &chart])]
            }
            (Self::Takeover | Self::Bench, Some(checkout), _) => vec![task(&[&self.name(), "--java", checkout])],
            _ => vec![task(&[&self.name()])],
        };
        Plan::Steps(steps)
    }
}

/// Every scenario, and so many schedules of the usual kind, and of each of the harsher ones.
fn simulations(usual: &str, harsher: &str) -> Vec<Step> {
    let from = |seed| task(&["sim", "--random-only", "--first-seed", seed, "--schedules", harsher]);
    vec![task(&["sim", "--schedules", usual]), from("1000000000"), from("2000000000")]
}

fn only_on_the_newest_flink() -> Vec<&'static str> {
    let usual = e2e::scenarios(&lab::FLINK_RELEASES.map(String::from));
    let names = e2e::scenarios(&[NEWEST_FLINK.into()]).into_iter().map(|scenario| scenario.name);
    names.filter(|name| usual.iter().all(|scenario| scenario.name != *name)).collect()
}

fn cargo(arguments: &[&str]) -> Step {
    Step::Cargo(arguments.iter().map(ToString::to_string).collect())
}

fn task(arguments: &[&str]) -> Step {
    Step::Task(arguments.iter().map(ToString::to_string).collect())
}

#[cfg(test)]
mod tests {
    use clap::CommandFactory;
    use clap::error::ErrorKind;

    use super::*;
    use crate::{Task, shell};

    /// These make files, or run the others.
    const NO_SUITES: [&str; 4] = ["bundle", "image", "release", "test"];

    fn tasks(depth: Depth) -> Vec<Vec<String>> {
        let inputs = Inputs { java: Some("checkout".into()), recordings: Some("recordings".into()) };
        let steps = Suite::value_variants().iter().flat_map(|suite| match suite.plan(depth, &inputs) {
            Plan::Steps(steps) => steps,
            Plan::Needs(flag) => panic!("{} lacks {flag}", suite.name()),
        });
        steps.filter_map(|step| if let Step::Task(arguments) = step { Some(arguments) } else { None }).collect()
    }

    #[test]
    fn every_task_is_run_by_a_suite() {
        let run = tasks(Depth::Full);
        for name in Task::command().get_subcommands().map(clap::Command::get_name) {
            let is_run = run.iter().any(|arguments| arguments[0] == name);
            assert!(is_run || NO_SUITES.contains(&name), "add `{name}` to `Suite`, or to `NO_SUITES`");
        }
    }

    #[test]
    fn every_suite_asks_for_a_task_and_flags_that_exist() {
        for arguments in [tasks(Depth::Ci), tasks(Depth::Full)].concat() {
            let outcome = Task::command().no_binary_name(true).try_get_matches_from(&arguments);
            // The checkout is made up.
            let error = outcome.err().filter(|error| error.kind() != ErrorKind::ValueValidation);
            assert!(error.is_none(), "{arguments:?}: {error:?}");
        }
    }

    #[test]
    fn the_manual_lists_the_same_suites() {
        let page = std::fs::read_to_string(shell::root().join("docs/testing.md")).unwrap();
        let table = page.lines().skip_while(|line| !line.starts_with("| Suite |")).skip(2);
        let listed: Vec<_> = table.map_while(|line| line.strip_prefix("| `")?.split('`').next()).collect();
        assert_eq!(listed, Suite::value_variants().iter().map(|suite| suite.name()).collect::<Vec<_>>());
    }
}
