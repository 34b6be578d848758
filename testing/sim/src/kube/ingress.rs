//! The Ingress of a blue/green deployment.

use drey_flink::Object;
use serde_json::Value;

#[derive(Default)]
pub(crate) struct Ingress {
    body: Value,
    /// A write that changes nothing leaves it as it is.
    pub(crate) version: u32,
}

impl Ingress {
    pub(crate) fn replace(&mut self, object: &Object) {
        self.version += u32::from(self.body != object.body);
        self.body.clone_from(&object.body);
    }

    /// The side that it leads to.
    pub(crate) fn side(&self) -> Option<&str> {
        let service = &self.body["spec"]["rules"][0]["http"]["paths"][0]["backend"]["service"];
        service["name"].as_str()?.strip_suffix("-rest")
    }
}
