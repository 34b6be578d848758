//! How many more TaskManagers Kubernetes could schedule, by the requests of the pods that are there.

use std::collections::BTreeMap;

use drey_api::config::StringMap;
use drey_api::spec::QuantityText;
use drey_api::{Metadata, Quantity};
use regex_lite::Regex;
use serde::Deserialize;

use crate::number::count;

/// Cores and bytes.
type Amounts = [f64; 2];
type Quantities = BTreeMap<String, QuantityText>;

fn amounts(quantities: &Quantities) -> Amounts {
    let amount = |name| quantities.get(name)?.as_str().parse().ok().map(Quantity::as_f64);
    ["cpu", "memory"].map(|name| amount(name).unwrap_or(0.0))
}

/// Declares the part of a Kubernetes type that scheduling depends on.
macro_rules! parts {
    ($($(#[$meta:meta])* $vis:vis $name:ident { $($field:ident: $type:ty),+ })+) => {$(
        $(#[$meta])*
        #[derive(Clone, Debug, Default, Deserialize)]
        #[serde(default, rename_all = "camelCase")]
        $vis struct $name { $($field: $type),+ }
    )+};
}

parts! {
    pub Node { metadata: Metadata, spec: NodeSpec, status: NodeStatus }
    NodeSpec { unschedulable: bool, taints: Vec<Taint> }
    NodeStatus { allocatable: Quantities }
    Taint { key: String, value: String, effect: String }

    pub PodSpec {
        node_name: String,
        containers: Vec<Container>,
        init_containers: Vec<Container>,
        node_selector: StringMap,
        tolerations: Vec<Toleration>,
        affinity: Affinity
    }
    Container { resources: Resources, restart_policy: String }
    Resources { requests: Quantities }
    Toleration { key: String, operator: String, value: String, effect: String }
    Affinity { node_affinity: NodeAffinity }
    NodeAffinity { required_during_scheduling_ignored_during_execution: NodeSelector }
    NodeSelector { node_selector_terms: Vec<Term> }
    Term { match_expressions: Vec<Expression> }
    Expression { key: String, operator: String, values: Vec<String> }
}

/// The nodes, and what is free on each.
#[derive(Clone, Debug, Default)]
pub struct Room {
    nodes: BTreeMap<String, (Node, Amounts)>,
    more_nodes: u32,
}

impl Room {
    /// `autoscaler_status` is the `status` of the ConfigMap `kube-system/cluster-autoscaler-status`, or empty.
    pub fn new(nodes: impl IntoIterator<Item = Node>, autoscaler_status: &str) -> Self {
        let entry = |node: Node| (node.metadata.name.clone(), (node.clone(), amounts(&node.status.allocatable)));
        // The older form is `cloudProviderTarget=2 (minSize=1, maxSize=5)`, and the newer is YAML.
        let group = Regex::new(r"(?s)cloudProviderTarget[=: ]+(\d+).*?maxSize[=: ]+(\d+)").expect("it is a pattern");
        let growth = group
            .captures_iter(autoscaler_status)
            .filter_map(|sizes| Some(sizes[2].parse::<u32>().ok()?.saturating_sub(sizes[1].parse().ok()?)));
        Self { nodes: nodes.into_iter().map(entry).collect(), more_nodes: growth.fold(0, u32::saturating_add) }
    }

    /// Counts a pod that has not ended.
    pub fn occupy(&mut self, pod: &PodSpec) {
        if let Some((_, free)) = self.nodes.get_mut(&pod.node_name) {
            free.iter_mut().zip(pod.requests()).for_each(|(free, taken)| *free -= taken);
        }
    }

    /// How many more pods like `pod` fit. `None` if that cannot be told.
    pub fn spare(&self, pod: &PodSpec) -> Option<u32> {
        let requests = pod.requests();
        let fit = |free: Amounts| count((free[0] / requests[0]).min(free[1] / requests[1]) + 1e-9);
        let usable = || self.nodes.values().filter(|(node, _)| pod.may_run_on(node));
        // Clouds name their node groups each in their own way, so a new node is taken to be like the largest.
        let on_new = match usable().map(|(node, _)| fit(amounts(&node.status.allocatable))).max() {
            Some(most) => most.saturating_mul(self.more_nodes),
            None if self.more_nodes > 0 || self.nodes.is_empty() => return None,
            None => 0,
        };
        Some(usable().map(|(_, free)| fit(*free)).fold(on_new, u32::saturating_add))
    }
}

impl PodSpec {
    fn requests(&self) -> Amounts {
        let (sidecars, once): (Vec<_>, Vec<_>) =
            self.init_containers.iter().partition(|c| c.restart_policy == "Always");
        [0, 1].map(|resource| {
            let request = |container: &Container| amounts(&container.resources.requests)[resource];
            let running = self.containers.iter().chain(sidecars.iter().copied()).map(request).sum();
            once.iter().copied().map(request).fold(running, f64::max)
        })
    }

    fn may_run_on(&self, node: &Node) -> bool {
        let terms =
            &self.affinity.node_affinity.required_during_scheduling_ignored_during_execution.node_selector_terms;
        let matches = |term: &Term| term.match_expressions.iter().all(|expression| expression.matches(&node.metadata));
        let is_borne = |taint: &Taint| {
            taint.effect == "PreferNoSchedule" || self.tolerations.iter().any(|toleration| toleration.covers(taint))
        };
        !node.spec.unschedulable
            && self.node_selector.iter().all(|(key, value)| node.metadata.label(key) == Some(value))
            && (terms.is_empty() || terms.iter().any(matches))
            && node.spec.taints.iter().all(is_borne)
    }
}

impl Toleration {
    fn covers(&self, taint: &Taint) -> bool {
        (self.key.is_empty() || self.key == taint.key)
            && (self.operator == "Exists" || self.value == taint.value)
            && (self.effect.is_empty() || self.effect == taint.effect)
    }
}

impl Expression {
    fn matches(&self, node: &Metadata) -> bool {
        let label = node.label(&self.key);
        let is_listed = self.values.iter().any(|value| Some(value.as_str()) == label);
        let order = || Some(label?.parse::<i64>().ok()?.cmp(&self.values.first()?.parse().ok()?));
        match self.operator.as_str() {
            "In" => is_listed,
            "NotIn" => !is_listed,
            "Exists" => label.is_some(),
            "DoesNotExist" => label.is_none(),
            "Gt" => order().is_some_and(std::cmp::Ordering::is_gt),
            _ => order().is_some_and(std::cmp::Ordering::is_lt),
        }
    }
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, from_value, json};

    use super::*;

    fn nodes() -> Vec<Node> {
        let node = |name: &str, spec: Value| {
            json!({"metadata": {"name": name, "labels": {"pool": name}}, "spec": spec,
                "status": {"allocatable": {"cpu": "4", "memory": "16Gi"}}})
        };
        let tainted = json!({"taints": [{"key": "gpu", "value": "yes", "effect": "NoSchedule"}]});
        from_value(json!([node("a", json!({})), node("b", tainted), node("c", json!({"unschedulable": true}))]))
            .unwrap()
    }

    fn pod(mut spec: Value) -> PodSpec {
        spec["containers"] = json!([{"resources": {"requests": {"cpu": "500m", "memory": "4Gi"}}}]);
        from_value(spec).unwrap()
    }

    #[test]
    fn requests_and_constraints_decide_what_fits() {
        let mut room = Room::new(nodes(), "");
        room.occupy(&pod(json!({"nodeName": "a", "initContainers": [{"resources": {"requests": {"cpu": 3}}}]})));
        let tolerant = json!([{"key": "gpu", "operator": "Exists"}]);
        let not_a = json!({"nodeAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": {"nodeSelectorTerms":
            [{"matchExpressions": [{"key": "pool", "operator": "NotIn", "values": ["a"]}]}]}}});
        for (spec, spare) in [
            (json!({}), 2),
            (json!({"tolerations": tolerant}), 6),
            (json!({"tolerations": tolerant, "affinity": not_a}), 4),
            (json!({"nodeSelector": {"pool": "c"}}), 0),
        ] {
            assert_eq!(room.spare(&pod(spec.clone())), Some(spare), "{spec}");
        }
    }

    #[test]
    fn nodes_that_the_cluster_autoscaler_may_add_count() {
        for status in [
            "Health: Healthy (ready=1 cloudProviderTarget=1 (minSize=1, maxSize=3))",
            "nodeGroups:\n- health:\n    cloudProviderTarget: 1\n    minSize: 1\n    maxSize: 3\n",
        ] {
            let room = Room::new(nodes(), status);
            assert_eq!(room.spare(&pod(json!({}))), Some(12));
            assert_eq!(room.spare(&pod(json!({"nodeSelector": {"pool": "scaled-to-zero"}}))), None);
        }
    }
}
