//! Finds the word that a typo stands for.

/// The known word that `word` differs from only in case and by a slip or two of the hand.
pub(super) fn nearest<'a>(word: &str, known: impl Iterator<Item = &'a str>) -> Option<&'a str> {
    let (word, limit) = (word.to_lowercase(), if word.len() < 12 { 1 } else { 2 });
    let alike = known.filter(|name| name.len().abs_diff(word.len()) <= limit);
    let (distance, name) = alike.map(|name| (strsim::osa_distance(&name.to_lowercase(), &word), name)).min()?;
    (distance <= limit).then_some(name)
}
