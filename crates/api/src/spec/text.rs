//! Text fields of a spec.

/// A text field's value, unless it is absent or only white space.
pub fn non_blank(text: Option<&String>) -> Option<&str> {
    text.map(String::as_str).filter(|text| !text.trim().is_empty())
}
