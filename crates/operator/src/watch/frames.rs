//! The lines of a watch's stream.

use drey_api::size::rename_reserved_keys;
use drey_client::{ApiError, MAX_OBJECT_BYTES};
use http_body_util::BodyExt;
use kube::client::Body;
use serde::Deserialize;
use serde_json::value::RawValue;

use crate::describe;

#[derive(Deserialize)]
pub struct Frame {
    #[serde(rename = "type")]
    pub(super) change: FrameType,
    pub(super) object: Box<RawValue>,
}

#[derive(Clone, Copy, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "UPPERCASE")]
pub(super) enum FrameType {
    Added,
    Modified,
    Deleted,
    Bookmark,
    Error,
}

pub struct Frames {
    body: Body,
    buffer: Vec<u8>,
    /// This much of the buffer is known to hold no end of a line.
    searched: usize,
}

impl Frames {
    pub fn new(body: impl Into<Body>) -> Self {
        Self { body: body.into(), buffer: Vec::new(), searched: 0 }
    }

    /// `None` when the server ends the stream. Nothing is lost if the future is dropped.
    pub async fn next(&mut self) -> Result<Option<Frame>, ApiError> {
        loop {
            if let Some(offset) = self.buffer[self.searched..].iter().position(|byte| *byte == b'\n') {
                let rest = self.buffer.split_off(std::mem::take(&mut self.searched) + offset + 1);
                let line = std::mem::replace(&mut self.buffer, rest);
                return Ok(Some(serde_json::from_str(&rename_reserved_keys(&String::from_utf8_lossy(&line)))?));
            }
            self.searched = self.buffer.len();
            if self.buffer.len() > MAX_OBJECT_BYTES {
                return Err(ApiError::Unanswered("a line of the watch has no end".into()));
            }
            let Some(frame) = self.body.frame().await else { return Ok(None) };
            if let Ok(data) = frame.map_err(|error| ApiError::Unanswered(describe(&error)))?.into_data() {
                self.buffer.extend_from_slice(&data);
            }
        }
    }
}
