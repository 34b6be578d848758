//! A job's graph and its totals.

use std::collections::BTreeMap;

use drey_api::Time;
use drey_flink::rest::RestError;
use serde::Deserialize;

use crate::number::Double;
use crate::{Cluster, Collected, Edge, Readings, Shipping, Vertex, VertexId};

#[derive(Debug, Deserialize)]
pub struct JobDetails {
    state: String,
    timestamps: BTreeMap<String, i64>,
    vertices: Vec<VertexDetails>,
    plan: Option<Plan>,
}

#[derive(Debug, Deserialize)]
#[serde(rename_all = "camelCase")]
struct VertexDetails {
    id: VertexId,
    parallelism: i32,
    max_parallelism: i32,
    slot_sharing_group_id: Option<String>,
    status: String,
    #[serde(default)]
    metrics: Totals,
}

#[derive(Debug, Default, Deserialize)]
#[serde(default, rename_all = "kebab-case")]
struct Totals {
    read_records: Double,
    read_records_complete: bool,
    write_records: Double,
    write_records_complete: bool,
    accumulated_busy_time: Double,
}

#[derive(Debug, Deserialize)]
struct Plan {
    #[serde(default)]
    nodes: Vec<Node>,
}

#[derive(Debug, Deserialize)]
struct Node {
    id: VertexId,
    #[serde(default)]
    inputs: Vec<NodeInput>,
}

#[derive(Debug, Deserialize)]
struct NodeInput {
    id: VertexId,
    #[serde(default)]
    ship_strategy: String,
}

impl JobDetails {
    /// The graph, with only the totals known. `None` unless all of the job runs.
    pub fn graph(self) -> Result<Option<Collected>, RestError> {
        let nodes = self.plan.map(|plan| plan.nodes).unwrap_or_default();
        let runs = |vertex: &VertexDetails| matches!(vertex.status.as_str(), "RUNNING" | "FINISHED");
        if self.state != "RUNNING" || nodes.is_empty() || !self.vertices.iter().all(runs) {
            return Ok(None);
        }
        let malformed = |what: &str| RestError::Malformed(format!("the job's details {what}"));
        let running_since = self.timestamps.get("RUNNING").ok_or_else(|| malformed("do not say since when it runs"))?;
        let inputs: BTreeMap<_, _> = nodes.into_iter().map(|node| (node.id, node.inputs)).collect();

        // Flink lists the vertices from the sources on, but the plan's nodes in any order.
        let mut places = BTreeMap::new();
        let mut vertices = Vec::new();
        for details in self.vertices {
            let edge = |input: &NodeInput| Some(Edge { from: *places.get(&input.id)?, shipping: input.shipping() });
            let edges = inputs.get(&details.id).and_then(|inputs| inputs.iter().map(edge).collect());
            let vertex = edges.and_then(|edges| details.vertex(edges));
            let vertex = vertex.filter(|vertex| places.insert(vertex.id, vertices.len()).is_none());
            vertices.push(vertex.ok_or_else(|| malformed("do not match its plan"))?);
        }
        if vertices.len() != inputs.len() {
            return Err(malformed("lack a vertex of its plan"));
        }
        Ok(Some(Collected { running_since: Time::from_millis(*running_since), vertices, cluster: Cluster::UNKNOWN }))
    }
}

impl NodeInput {
    fn shipping(&self) -> Shipping {
        match self.ship_strategy.to_ascii_uppercase().as_str() {
            "HASH" => Shipping::Hash,
            "FORWARD" | "RESCALE" => Shipping::Pointwise,
            _ => Shipping::AllToAll,
        }
    }
}

impl VertexDetails {
    fn vertex(self, inputs: Vec<Edge>) -> Option<Vertex> {
        /// Flink's own bound.
        const MAX_PARALLELISM: u32 = 1 << 15;
        let count = |number: i32| u32::try_from(number).ok().filter(|count| (1..=MAX_PARALLELISM).contains(count));
        let parallelism = count(self.parallelism)?;
        let totals = self.metrics;
        let total = |value: Double, is_complete| if is_complete { value.0 } else { f64::NAN };
        Some(Vertex {
            id: self.id,
            parallelism,
            max_parallelism: count(self.max_parallelism)?.max(parallelism),
            slot_sharing_group: self.slot_sharing_group_id,
            is_finished: self.status == "FINISHED",
            inputs,
            readings: Readings {
                records_in: total(totals.read_records, totals.read_records_complete),
                records_out: total(totals.write_records, totals.write_records_complete),
                // It has no flag of its own, and comes from the same subtasks.
                busy_millis: total(totals.accumulated_busy_time, totals.read_records_complete),
                ..Readings::UNKNOWN
            },
        })
    }
}
