//! The words for a mistake in a config: its key, its cause and the nearest valid name.

use std::fmt;

/// The Jaro-Winkler similarity of a word in another form. One slip of the fingers is always near.
const NEAR: f64 = 0.8;

/// A value that parsed but makes no sense, at a key such as `targets[0].workloads[2]`.
#[derive(Debug)]
pub struct Invalid {
    pub key: String,
    pub message: String,
}

pub fn invalid<T>(key: impl Into<String>, message: impl Into<String>) -> Result<T, Invalid> {
    Err(Invalid { key: key.into(), message: message.into() })
}

pub fn at<T>(key: &str, result: Result<T, impl fmt::Display>) -> Result<T, Invalid> {
    result.or_else(|error| invalid(key, format!("{error:#}")))
}

pub fn suggest<'a>(unknown: &str, valid: impl IntoIterator<Item = &'a str>) -> String {
    let unknown: String = unknown.chars().take(64).collect();
    let valid: Vec<_> = valid.into_iter().collect();
    let score = |name: &str| {
        if strsim::osa_distance(&unknown, name) == 1 { 1.0 } else { strsim::jaro_winkler(&unknown, name) }
    };
    match valid.iter().rev().max_by(|a, b| score(a).total_cmp(&score(b))) {
        Some(nearest) if score(nearest) >= NEAR => format!("did you mean `{nearest}`?\n  valid: {}", valid.join(", ")),
        Some(_) => format!("valid: {}", valid.join(", ")),
        None => "none is valid here".into(),
    }
}

/// serde's message, for a person who does not know Rust's types.
pub fn reworded(message: &str) -> String {
    let Some((found, expected)) = message.rsplit_once(", expected ") else { return message.into() };
    for (prefix, what) in [("unknown field `", "key"), ("unknown variant `", "value")] {
        if let Some(name) = found.strip_prefix(prefix).and_then(|rest| rest.strip_suffix('`')) {
            let valid = expected.split('`').skip(1).step_by(2).filter(|name| !name.is_empty());
            return format!("unknown {what} `{name}`; {}", suggest(name, valid));
        }
    }
    match expected {
        "f64" => format!("{found}, expected a number without quotes"),
        "u8" | "u32" | "u64" | "usize" => format!("{found}, expected a whole number in range, without quotes"),
        _ => message.into(),
    }
}
