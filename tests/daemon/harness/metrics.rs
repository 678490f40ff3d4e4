//! The Prometheus text format, as far as the tests read it.

use std::collections::BTreeMap;

#[derive(Debug)]
pub struct Sample {
    pub name: String,
    pub labels: BTreeMap<String, String>,
    pub value: f64,
}

pub struct Metrics {
    /// The type of each family, by name.
    pub types: BTreeMap<String, String>,
    pub samples: Vec<Sample>,
}

impl Metrics {
    pub fn parse(text: &str) -> Self {
        let mut metrics = Self { types: BTreeMap::new(), samples: Vec::new() };
        for line in text.lines() {
            if let Some(declaration) = line.strip_prefix("# TYPE ") {
                let (name, kind) = declaration.split_once(' ').unwrap();
                metrics.types.insert(name.into(), kind.into());
            } else if !line.starts_with('#') {
                let (series, value) = line.rsplit_once(' ').unwrap();
                let (name, labels) = parse_series(series);
                metrics.samples.push(Sample { name, labels, value: value.parse().unwrap() });
            }
        }
        metrics
    }

    /// The samples that match a selector such as `diskprobe_runs_total{target="a"}`.
    pub fn series(&self, selector: &str) -> Vec<&Sample> {
        let (name, labels) = parse_series(selector);
        let has_labels = |sample: &Sample| labels.iter().all(|(key, value)| sample.labels.get(key) == Some(value));
        self.samples.iter().filter(|sample| sample.name == name && has_labels(sample)).collect()
    }

    pub fn has(&self, selector: &str) -> bool {
        !self.series(selector).is_empty()
    }

    /// The sum of the matching samples, of which there must be one.
    #[track_caller]
    pub fn sum(&self, selector: &str) -> f64 {
        let series = self.series(selector);
        assert!(!series.is_empty(), "there is no {selector}");
        series.iter().map(|sample| sample.value).sum()
    }

    /// How many of a target's runs gave a number.
    pub fn runs(&self, target: &str) -> usize {
        let mut runs = 0;
        for sample in self.series(&format!(r#"diskprobe_runs_total{{target="{target}"}}"#)) {
            if ["measured", "contended"].contains(&sample.labels["outcome"].as_str()) {
                runs += sample.value as usize;
            }
        }
        runs
    }
}

fn parse_series(series: &str) -> (String, BTreeMap<String, String>) {
    let (name, labels) = series.split_once('{').unwrap_or((series, ""));
    // With the escapes out of the way, every quote ends a key or a value.
    let labels = labels.replace(r"\\", "/").replace(r#"\""#, "'");
    let mut parts = labels.split('"');
    let mut parsed = BTreeMap::new();
    while let (Some(key), Some(value)) = (parts.next(), parts.next()) {
        parsed.insert(key.trim_matches([',', '=']).into(), value.into());
    }
    (name.into(), parsed)
}
