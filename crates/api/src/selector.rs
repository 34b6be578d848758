//! Kubernetes' label selectors. kube can print one, but has no parser.

/// The label key of each requirement: `key`, `!key`, `key=value`, `key!=value`, `key>1` or `key in (a, b)`.
pub fn selector_keys(selector: &str) -> impl Iterator<Item = &str> {
    let outside_value_sets = selector.split(['(', ')']).step_by(2);
    outside_value_sets.flat_map(|text| text.split(',')).filter_map(|requirement| {
        requirement.split(|c: char| c.is_whitespace() || "!=<>".contains(c)).find(|word| !word.is_empty())
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn values_and_operators_are_not_keys() {
        let keys: Vec<_> = selector_keys("a=x, b.io/b != y,c in (x, y), !d,e notin(z),f,g>1,h==").collect();
        assert_eq!(keys, ["a", "b.io/b", "c", "d", "e", "f", "g", "h"]);
        assert_eq!(selector_keys("").count(), 0);
    }
}
