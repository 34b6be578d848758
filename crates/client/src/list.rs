//! Splits a list into its items as it arrives. A page of large objects can be hundreds of megabytes, and only
//! one object of it is in memory at a time.

use drey_api::size::{Strings, rename_reserved_keys};
use serde::Deserialize;

use crate::error::ApiError;

/// Well above etcd's limit on one object.
pub const MAX_OBJECT_BYTES: usize = 16 << 20;

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(crate) struct ListMetadata {
    pub(crate) resource_version: String,
    /// The token of the next page. It is empty on the last page.
    #[serde(rename = "continue")]
    pub(crate) next_page: String,
}

/// Finds the items of a list in chunks that may end anywhere. It fails on an item above [`MAX_OBJECT_BYTES`].
#[derive(Default)]
pub struct Splitter {
    strings: Strings,
    depth: usize,
    /// Whether the top-level field that is open is an array. `items` is a list's only one.
    is_in_items: bool,
    item: Vec<u8>,
    /// The list without its items.
    rest: Vec<u8>,
}

impl Splitter {
    /// Gives `take` each item that ends in `chunk`.
    pub fn feed(&mut self, chunk: &[u8], take: &mut impl FnMut(&str) -> Result<(), ApiError>) -> Result<(), ApiError> {
        // Where the part of the open item that is in this chunk begins.
        let mut start = 0;
        for (index, &byte) in chunk.iter().enumerate() {
            let depth_before = self.depth;
            if !self.strings.covers(byte) {
                match byte {
                    b'{' | b'[' => self.depth += 1,
                    b'}' | b']' => self.depth = self.depth.saturating_sub(1),
                    _ => {}
                }
            }
            match (depth_before, self.depth) {
                (1, 2) => {
                    self.is_in_items = byte == b'[';
                    self.rest.push(byte);
                }
                (2, 3) if self.is_in_items => start = index,
                (3, 2) if self.is_in_items => {
                    self.item.extend_from_slice(&chunk[start..=index]);
                    take(&rename_reserved_keys(&String::from_utf8_lossy(&self.item)))?;
                    self.item.clear();
                }
                (_, 2..) if self.is_in_items => {}
                _ => self.rest.push(byte),
            }
        }
        if self.is_in_items && self.depth > 2 {
            self.item.extend_from_slice(&chunk[start..]);
        }
        if self.item.len().max(self.rest.len()) > MAX_OBJECT_BYTES {
            return Err(ApiError::Unanswered("an object in the list exceeds the size limit".into()));
        }
        Ok(())
    }

    /// The list with no items. It is not valid JSON if the reply was cut short.
    pub fn rest(&self) -> &[u8] {
        &self.rest
    }

    /// Fails if the reply was cut short.
    pub(crate) fn metadata(&self) -> Result<ListMetadata, ApiError> {
        #[derive(Deserialize)]
        struct List {
            metadata: ListMetadata,
        }

        Ok(serde_json::from_slice::<List>(&self.rest)?.metadata)
    }
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;

    #[test]
    fn the_items_are_the_same_wherever_the_chunks_end() {
        let items = json!([{"a": "}]\"\\", "b": [{"c": []}]}, {}, {"é": {"items": [1]}}]);
        let list = |items| json!({"kind": "[{", "items": items, "metadata": {"continue": "x", "y": {"z": [{}]}}});
        let text = serde_json::to_vec_pretty(&list(items.clone())).unwrap();
        for size in 1..=text.len() {
            let (mut splitter, mut found) = (Splitter::default(), Vec::<Value>::new());
            let mut take = |json: &str| {
                found.push(serde_json::from_str(json)?);
                Ok(())
            };
            text.chunks(size).try_for_each(|chunk| splitter.feed(chunk, &mut take)).unwrap();
            assert_eq!(json!(found), items);
            assert_eq!(serde_json::from_slice::<Value>(splitter.rest()).unwrap(), list(json!([])));
        }
    }
}
