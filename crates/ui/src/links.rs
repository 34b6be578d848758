//! The administrator's links to logs and dashboards.

use std::str::FromStr;

use url::Url;

use crate::address::escape;

const PLACEHOLDERS: [&str; 4] = ["{namespace}", "{name}", "{cluster}", "{job_id}"];

#[derive(Clone, Debug)]
pub(crate) struct Link {
    pub(crate) name: String,
    template: String,
}

/// What a link may name. A link is left out if it needs a value that is not known.
pub(crate) struct Target<'a> {
    pub(crate) namespace: &'a str,
    pub(crate) name: &'a str,
    pub(crate) cluster: Option<&'a str>,
    pub(crate) job_id: Option<&'a str>,
}

impl FromStr for Link {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let (name, template) = text.split_once('=').filter(|(name, _)| !name.is_empty()).ok_or("expected NAME=URL")?;
        let link = Self { name: name.into(), template: template.into() };
        let sample = link.to(&Target { namespace: "a", name: "a", cluster: Some("a"), job_id: Some("a") });
        let url = sample.and_then(|url| Url::parse(&url).ok()).filter(|url| ["http", "https"].contains(&url.scheme()));
        url.map(|_| link).ok_or("expected NAME=URL, with a URL that starts with https:// or http://")
    }
}

impl Link {
    pub(crate) fn to(&self, target: &Target<'_>) -> Option<String> {
        let values = [Some(target.namespace), Some(target.name), target.cluster, target.job_id];
        let mut used = PLACEHOLDERS.into_iter().zip(values).filter(|(word, _)| self.template.contains(word));
        used.try_fold(self.template.clone(), |url, (word, value)| Some(url.replace(word, &escape(value?))))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_tenants_text_stays_in_its_place() {
        let link: Link = "Logs=https://logs.example/?q={app=\"{cluster}\"}&n={namespace}".parse().unwrap();
        let target = Target { namespace: "shop", name: "a", cluster: Some("x&y={job_id}"), job_id: None };
        assert_eq!(link.to(&target).unwrap(), "https://logs.example/?q={app=\"x%26y%3D%7Bjob_id%7D\"}&n=shop");
        assert_eq!(link.to(&Target { cluster: None, ..target }), None);
    }

    #[test]
    fn a_link_leads_to_the_web() {
        for text in ["https://logs.example", "=https://logs.example", "a=javascript:1", "a={name}://b"] {
            assert!(text.parse::<Link>().is_err(), "{text}");
        }
    }
}
