//! The lines of a watch's stream.

use bytes::BytesMut;
use drey_api::size::rename_reserved_keys;
use drey_client::{ApiError, MAX_OBJECT_BYTES};
use http_body_util::BodyExt;
use kube::client::Body;
use serde::Deserialize;
use serde_json::value::RawValue;
use tokio_util::codec::{AnyDelimiterCodec, Decoder};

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
    buffer: BytesMut,
    /// Unlike `LinesCodec`, this codec lets a line with invalid UTF-8 through.
    lines: AnyDelimiterCodec,
}

impl Frames {
    pub fn new(body: impl Into<Body>) -> Self {
        let lines = AnyDelimiterCodec::new_with_max_length(vec![b'\n'], Vec::new(), MAX_OBJECT_BYTES);
        Self { body: body.into(), buffer: BytesMut::new(), lines }
    }

    /// `None` when the server ends the stream. Nothing is lost if the future is dropped.
    pub async fn next(&mut self) -> Result<Option<Frame>, ApiError> {
        loop {
            let line = self.lines.decode(&mut self.buffer);
            if let Some(line) = line.map_err(|_| ApiError::Unanswered("a watch event exceeds the size limit".into()))? {
                // A `FramedRead` would hold the memory of its longest line for as long as the watch lasts.
                self.buffer = BytesMut::from(&self.buffer[..]);
                return Ok(Some(serde_json::from_str(&rename_reserved_keys(&String::from_utf8_lossy(&line)))?));
            }
            let Some(frame) = self.body.frame().await else { return Ok(None) };
            if let Ok(data) = frame.map_err(|error| ApiError::Unanswered(describe(&error)))?.into_data() {
                self.buffer.extend_from_slice(&data);
            }
        }
    }
}
