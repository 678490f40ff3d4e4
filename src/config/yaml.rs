//! A YAML file as people type it, read into a type. Every error names the file and the line.

mod mistake;

use std::cell::RefCell;
use std::collections::HashSet;
use std::path::{Path, PathBuf};

use anyhow::{Result, anyhow, bail};
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::{Map, Value};
use serde_path_to_error::Track;
use serde_yaml::path_map::{PathKey, PathMap};
use serde_yaml::{Error, Location, MergeKeyPolicy, MessageFormatter, UserMessageFormatter};

pub use self::mistake::{Invalid, at, invalid, suggest};
use crate::input;
use crate::units::KIB;

const MAX_FILE_BYTES: u64 = 256 * KIB;
/// With the keys that hold it. Each value keeps a copy.
const MAX_KEY_BYTES: usize = 512;
const NO_BREAK_SPACE: char = '\u{a0}';
const UNUSED_DEFAULTS: &str = "nothing uses these settings\n  \
    help: write `defaults: &defaults`, and `<<: *defaults` in each place that should have them";

pub struct Document {
    path: PathBuf,
    text: String,
    places: RefCell<Vec<Place>>,
}

struct Place {
    key: String,
    line: u64,
    /// Where the value is written, which for an alias is at its anchor.
    origin: Location,
}

impl Document {
    pub fn read(path: &Path) -> Result<Self> {
        Ok(Self::new(path, input::read_text(path, MAX_FILE_BYTES)?))
    }

    pub fn new(path: &Path, text: String) -> Self {
        Self { path: path.into(), text, places: RefCell::default() }
    }

    /// An editor hides a no-break space. One is blamed only if a plain space in its place changes the error.
    pub fn parse<T: DeserializeOwned>(&self) -> Result<T> {
        self.deserialize().map_err(|error| {
            let harmless_up_to = |offset: &usize| {
                let (before, after) = self.text.split_at(offset + NO_BREAK_SPACE.len_utf8());
                let mended = Self::new(&self.path, before.replace(NO_BREAK_SPACE, " ") + after);
                mended.deserialize::<T>().is_err_and(|other| other.to_string() == error.to_string())
            };
            let mut spaces = Vec::from_iter(self.text.match_indices(NO_BREAK_SPACE).map(|(offset, _)| offset));
            let Some(last) = spaces.pop().filter(|last| !harmless_up_to(last)) else { return error };
            let culprit = *spaces.get(spaces.partition_point(harmless_up_to)).unwrap_or(&last);
            let line = self.text[..culprit].split('\n').count();
            anyhow!("{error}\n  help: line {line} has a no-break space; use a plain one")
        })
    }

    /// A key that was left out gets the line of what should hold it. Of two lines, the later overrides.
    pub fn explain(&self, Invalid { key, message }: Invalid) -> anyhow::Error {
        let places = self.places.borrow();
        let holders = places.iter().filter(|place| is_within(&key, &place.key));
        let line = holders.max_by_key(|place| (place.key.len(), place.line)).map_or(1, |place| place.line);
        anyhow!("{}:{line}: {key}: {message}", self.path.display())
    }

    fn deserialize<T: DeserializeOwned>(&self) -> Result<T> {
        let file = self.path.display();
        let options = serde_yaml::options! {
            budget: serde_yaml::budget! {
                max_nodes: 100_000,
                max_total_scalar_bytes: 4 << 20,
                max_recorded_anchor_bytes: 4 << 20,
                max_recorded_anchor_events: 200_000,
                enforce_alias_anchor_ratio: false,
            },
            // The library's merge would not let `Name` override `name`, and hides an anchor that is all overridden.
            merge_keys: MergeKeyPolicy::AsOrdinary,
            strict_booleans: true,
            leading_zero_numbers_as_strings: true,
            reject_unsupported_tags: true,
            with_snippet: false,
        };
        let mut track = Track::new();
        let parsed = serde_yaml::with_deserializer_from_str_with_options(&self.text, options, |yaml| {
            yaml.with_path_map(|yaml| Option::deserialize(serde_path_to_error::Deserializer::new(yaml, &mut track)))
        });
        let (value, paths) = parsed.map_err(|error| {
            let line = error.location().map_or(1, |at| at.line());
            match error.original_error() {
                Error::NonFiniteFloat { .. } => anyhow!("{file}:{line}: {}: not a finite number", track.path()),
                cause => anyhow!("{file}:{line}: {}", UserMessageFormatter.format_message(cause)),
            }
        })?;
        let tidied = self.tidy(value.unwrap_or(Map::new().into()), "", PathKey::new(), &paths);
        let Value::Object(mut settings) = tidied.map_err(|error| self.explain(error))? else {
            bail!("{file}:1: expected lines of `key: value`");
        };
        if settings.contains_key("defaults") && !self.uses_defaults() {
            return Err(self.explain(Invalid { key: "defaults".into(), message: UNUSED_DEFAULTS.into() }));
        }
        settings.retain(|key, _| key != "defaults" && !key.starts_with("x-"));
        serde_path_to_error::deserialize(settings).map_err(|error| {
            let message = mistake::reworded(&error.inner().to_string());
            self.explain(Invalid { key: error.path().to_string(), message })
        })
    }

    /// Puts keys in lower case, applies merges, and notes where each value is.
    fn tidy(&self, value: Value, key: &str, path: PathKey, paths: &PathMap) -> Result<Value, Invalid> {
        if key.len() > MAX_KEY_BYTES {
            return invalid(&key[..key.floor_char_boundary(64)], format!("a key has a limit of {MAX_KEY_BYTES} bytes"));
        }
        let origin = paths.locations_exact(&path).map_or(Location::UNKNOWN, |at| at.defined_location);
        let line = paths.key_locations_exact(&path).map_or(origin, |at| at.defined_location).line();
        self.places.borrow_mut().push(Place { key: key.into(), line, origin });
        let mut given = match value {
            Value::Object(given) => given,
            Value::Array(items) => {
                let tidy = |(i, item)| self.tidy(item, &format!("{key}[{i}]"), path.clone().join_index(i), paths);
                return items.into_iter().enumerate().map(tidy).collect();
            }
            // A port makes a good name, and 0x10 or 1.10 must keep its spelling.
            Value::Number(_) if is_name(key) => {
                let start = origin.span().byte_offset().unwrap_or(0) as usize;
                return Ok(self.text[start..][..origin.span().byte_len().unwrap_or(0) as usize].into());
            }
            other => return Ok(other),
        };
        let merge_path = path.clone().join_key("<<");
        let merges = match given.remove("<<") {
            Some(Value::Array(items)) => {
                Vec::from_iter(items.into_iter().zip((0..).map(|i| merge_path.clone().join_index(i))))
            }
            one => Vec::from_iter(one.zip(Some(merge_path))),
        };
        let mut entries = Map::new();
        for (typed, value) in given {
            let name = if key == "basic_auth_users" { typed.clone() } else { typed.trim_ascii().to_lowercase() };
            let key = if key.is_empty() { name.clone() } else { format!("{key}.{name}") };
            if entries.insert(name, self.tidy(value, &key, path.clone().join_key(typed), paths)?).is_some() {
                return invalid(key, "duplicate key");
            }
        }
        for (merge, path) in merges {
            let Value::Object(mut merged) = self.tidy(merge, key, path, paths)? else {
                return invalid(key, "`<<` takes an anchor of `key: value` lines");
            };
            merged.append(&mut entries);
            entries = merged;
        }
        Ok(entries.into())
    }

    /// Whether a setting has a value that is written under `defaults`.
    fn uses_defaults(&self) -> bool {
        let places = self.places.borrow();
        let (defaults, others): (Vec<_>, Vec<_>) = places.iter().partition(|place| is_within(&place.key, "defaults"));
        let offered: HashSet<_> = defaults.iter().map(|place| place.origin).collect();
        others.iter().any(|place| !place.key.starts_with("x-") && offered.contains(&place.origin))
    }
}

fn is_within(key: &str, holder: &str) -> bool {
    key.strip_prefix(holder).is_some_and(|rest| rest.is_empty() || rest.starts_with(['.', '[']))
}

fn is_name(key: &str) -> bool {
    let last = key.rsplit('.').next().unwrap_or(key);
    last == "name" || last.starts_with("workloads[")
}
