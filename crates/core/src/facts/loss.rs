//! A TaskManager that has ended. Flink deletes such a pod at once, so only a watch sees why.

use std::time::Duration;

use drey_api::Time;

use super::held::Exit;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Loss {
    pub pod: String,
    /// Tells apart the pods of one name, and the processes of one pod.
    pub process: (String, u32),
    pub node: String,
    pub time: Time,
    pub cause: LossCause,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum LossCause {
    Exited {
        container: String,
        exit: Exit,
    },
    /// By its node, a drain or the scheduler, in Kubernetes' words.
    Evicted {
        reason: String,
        message: String,
    },
    /// Flink also deletes the pods that it no longer needs, so this alone is no trouble.
    Deleted,
}

impl Loss {
    /// How long a loss is reported.
    pub const LIFETIME: Duration = Duration::from_mins(10);
    /// How many are kept for one cluster.
    pub const MOST: usize = 32;

    /// Adds this loss to a cluster's list, unless that has it. The first cause counts, since an evicted pod
    /// then exits, and a pod that has exited is then deleted.
    pub fn join(self, losses: &mut Vec<Self>) {
        match losses.iter_mut().find(|known| known.process == self.process) {
            Some(known) if known.cause == LossCause::Deleted => known.cause = self.cause,
            Some(_) => {}
            None => losses.push(self),
        }
        if losses.len() > Self::MOST {
            // The removal of a large cluster must not push out the failures.
            let least_telling = losses.iter().position(|loss| loss.cause == LossCause::Deleted);
            losses.remove(least_telling.unwrap_or(0));
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn loss(uid: usize, cause: &LossCause) -> Loss {
        let process = (uid.to_string(), 0);
        Loss { pod: "pod".into(), process, node: "node".into(), time: Time::default(), cause: cause.clone() }
    }

    #[test]
    fn a_pod_counts_once_and_deletions_push_out_no_failure() {
        let evicted = LossCause::Evicted { reason: "Evicted".into(), message: String::new() };
        let mut losses = Vec::new();
        for (uid, cause) in [(0, &evicted), (0, &LossCause::Deleted), (1, &LossCause::Deleted), (1, &evicted)] {
            loss(uid, cause).join(&mut losses);
        }
        assert_eq!(losses, [loss(0, &evicted), loss(1, &evicted)]);
        (2..100).for_each(|uid| loss(uid, &LossCause::Deleted).join(&mut losses));
        assert_eq!((losses.len(), &losses[1]), (Loss::MOST, &loss(1, &evicted)));
    }
}
