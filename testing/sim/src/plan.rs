//! One run, named so that it can be replayed.

use std::fmt;
use std::str::FromStr;

use fastrand::Rng;

use crate::calls::Luck;
use crate::ending::Ending;
use crate::faults::Mishap;
use crate::simulation::Simulation;
use crate::{SCENARIOS, Scenario, Violation, schedule};

#[derive(Clone, Copy, Debug)]
pub enum Plan {
    /// Traits, incidents and mishaps all come from the seed.
    Random { seed: u64 },
    /// A scenario, in which the write or effect with that number meets the mishap with that number.
    Scripted { scenario: &'static Scenario, mishap: Option<(usize, usize)> },
}

#[derive(Debug)]
pub struct Report {
    pub ending: Ending,
    /// The writes and effects until the story settled.
    changes: usize,
}

#[derive(Debug)]
pub struct Failure {
    pub plan: Plan,
    pub violation: Violation,
}

impl Plan {
    /// The scenario as it is, and with every mishap at every one of its writes and effects.
    pub fn every_mishap(scenario: &'static Scenario) -> Vec<Self> {
        let plain = Self::Scripted { scenario, mishap: None };
        let changes = plain.run().map_or(0, |report| report.changes);
        let at = |change| {
            (0..Mishap::ALL.len()).map(move |mishap| Self::Scripted { scenario, mishap: Some((change, mishap)) })
        };
        [plain].into_iter().chain((1..=changes).flat_map(at)).collect()
    }

    pub fn run(self) -> Result<Report, Failure> {
        self.play(&mut self.simulation()).map_err(|violation| Failure { plan: self, violation })
    }

    /// The run's traits and incidents, as its trace names them.
    pub fn outline(self) -> String {
        let simulation = self.simulation();
        format!("{:?} {:?}", simulation.traits, simulation.script)
    }

    /// What happened, line by line.
    pub fn trace(self) -> Vec<String> {
        let mut simulation = self.simulation();
        simulation.trace = Some(vec![format!("{:?}", simulation.traits)]);
        let outcome = self.play(&mut simulation);
        let last = outcome.map_or_else(|violation| violation.to_string(), |_| "every rule held".into());
        simulation.trace.into_iter().flatten().chain([last]).collect()
    }

    fn play(self, simulation: &mut Simulation) -> Result<Report, Violation> {
        let ending = simulation.run_to_the_end();
        if let (Self::Scripted { scenario, mishap }, Some(ending)) = (self, ending) {
            // While the operator is down, a later incident of the script may come too soon for it.
            let explains =
                |mishap: Mishap| !mishap.is_slight() || mishap.is_crash() && ending == scenario.after_a_crash;
            let is_expected =
                ending == scenario.ending || mishap.is_some_and(|(_, index)| explains(Mishap::ALL[index]));
            simulation.oracle.require(is_expected, crate::Rule::Progress, || {
                format!("it ended as {ending:?}, not {:?}", scenario.ending)
            });
        }
        match (simulation.oracle.violation().cloned(), ending) {
            (None, Some(ending)) => Ok(Report { ending, changes: simulation.changes_in_story }),
            (violation, _) => Err(violation.expect("a run ends early only for a violation")),
        }
    }

    fn simulation(self) -> Simulation {
        match self {
            Self::Scripted { scenario, mishap } => {
                let luck =
                    Luck { chosen: mishap.map(|(change, mishap)| (change, Mishap::ALL[mishap])), ..Luck::default() };
                Simulation::new(scenario.traits(), &scenario.script(), luck, Rng::with_seed(0))
            }
            Self::Random { seed } => schedule::random(seed),
        }
    }
}

impl fmt::Display for Plan {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Random { seed } => write!(f, "{seed}"),
            Self::Scripted { scenario, mishap: None } => f.write_str(scenario.name),
            Self::Scripted { scenario, mishap: Some((change, mishap)) } => {
                write!(f, "{}:{change}:{mishap}", scenario.name)
            }
        }
    }
}

impl FromStr for Plan {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let scripted = || {
            let mut parts = text.split(':');
            let name = parts.next()?;
            let numbers: Vec<usize> = parts.map(|part| part.parse().ok()).collect::<Option<_>>()?;
            let mishap = match numbers[..] {
                [] => None,
                [change, mishap] if mishap < Mishap::ALL.len() => Some((change, mishap)),
                _ => return None,
            };
            Some(Self::Scripted { scenario: SCENARIOS.iter().find(|scenario| scenario.name == name)?, mishap })
        };
        text.parse()
            .ok()
            .map(|seed| Self::Random { seed })
            .or_else(scripted)
            .ok_or("expected a seed, or a name that a failure printed")
    }
}

impl fmt::Display for Failure {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let trace = self.plan.trace();
        let shown = trace.iter().take(1).chain(trace.iter().skip(trace.len().saturating_sub(40).max(1)));
        shown.into_iter().try_for_each(|line| writeln!(f, "{line}"))?;
        write!(f, "Replay it with: cargo xtask sim --replay {}", self.plan)
    }
}
