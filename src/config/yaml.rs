//! Strict YAML with bounded cost, and errors that name the file, line, key and nearest valid name.

use std::cell::Cell;
use std::fmt;
use std::path::{Path, PathBuf};

use anyhow::{Result, anyhow, ensure};
use serde::de::{self, DeserializeOwned, DeserializeSeed, Deserializer, IgnoredAny, MapAccess, SeqAccess, Visitor};
use serde_json::{Map, Value};
use serde_path_to_error::Segment;

use super::input;
use crate::units::KIB;

const MOST_BYTES: u64 = 256 * KIB;
const MOST_DEPTH: usize = 16;
const MOST_BRACKETS: usize = 4096;
/// Of values and their text once aliases are expanded.
const MOST_EXPANDED: usize = 1 << 20;
/// The keys under these are the user's own words, so their case is kept.
const VERBATIM: [&str; 1] = ["basic_auth_users"];

/// A value that parsed but makes no sense, at a key such as `targets[0].workloads[2]`.
#[derive(Debug)]
pub struct Invalid {
    pub key: String,
    pub message: String,
}

pub fn invalid<T>(key: impl Into<String>, message: impl Into<String>) -> Result<T, Invalid> {
    Err(Invalid { key: key.into(), message: message.into() })
}

pub fn suggest<'a>(unknown: &str, valid: impl IntoIterator<Item = &'a str>) -> String {
    let unknown: String = unknown.chars().take(64).collect();
    let valid: Vec<_> = valid.into_iter().collect();
    let score = |name: &&&str| (strsim::jaro_winkler(&unknown, name) * 1e6) as u64;
    match valid.iter().rev().max_by_key(score) {
        Some(nearest) => format!("did you mean `{nearest}`?\n  valid: {}", valid.join(", ")),
        None => "none is valid here".into(),
    }
}

pub struct Document {
    path: PathBuf,
    text: String,
}

impl Document {
    pub fn read(path: &Path) -> Result<Self> {
        Ok(Self::new(path, input::read_text(path, MOST_BYTES)?))
    }

    pub fn new(path: &Path, text: String) -> Self {
        Self { path: path.into(), text }
    }

    pub fn parse<T: DeserializeOwned>(&self) -> Result<T> {
        self.parse_strictly().map_err(|error| match self.invisible_mistake() {
            Some(help) => anyhow!("{error}\n  help: {help}"),
            None => error,
        })
    }

    /// The parser's own words for these name neither, and an editor shows both as spaces.
    fn invisible_mistake(&self) -> Option<String> {
        (1..).zip(self.text.lines()).find_map(|(number, line)| match line {
            _ if line.trim_start_matches(' ').starts_with('\t') => {
                Some(format!("line {number} is indented with a tab; use spaces"))
            }
            _ if line.contains('\u{a0}') => Some(format!("line {number} has a no-break space; use a plain one")),
            _ => None,
        })
    }

    fn parse_strictly<T: DeserializeOwned>(&self) -> Result<T> {
        let file = self.path.display();
        // The scanner's time is quadratic in open brackets, and is spent before any value can be refused.
        let (mut depth, mut deepest, mut opened) = (0usize, 0, 0);
        for byte in self.text.bytes() {
            match byte {
                b'[' | b'{' => (depth, deepest, opened) = (depth + 1, deepest.max(depth + 1), opened + 1),
                b']' | b'}' => depth = depth.saturating_sub(1),
                _ => {}
            }
        }
        ensure!(deepest <= 4 * MOST_DEPTH, "{file}: nesting is over the limit of {MOST_DEPTH} levels");
        ensure!(opened <= MOST_BRACKETS, "{file}: it has more brackets than the limit of {MOST_BRACKETS}");

        let builder = Builder { room: &Cell::new(MOST_EXPANDED), depth: 0, verbatim: false };
        let value = builder.deserialize(serde_yaml::Deserializer::from_str(&self.text)).map_err(|error| match error
            .location()
        {
            Some(location) => anyhow!("{file}:{}: {error}", location.line()),
            None => anyhow!("{file}: {error}"),
        })?;
        let value = if value.is_null() { Value::Object(Map::new()) } else { value };
        ensure!(value.is_object(), "{file}:1: expected lines of `key: value`");
        serde_path_to_error::deserialize(value).map_err(|error| {
            let steps = error.path().iter().filter_map(|segment| match segment {
                Segment::Seq { index } => Some(index.to_string()),
                Segment::Map { key } => Some(key.clone()),
                _ => None,
            });
            self.at(&Vec::from_iter(steps), &error.path().to_string(), &with_suggestion(&error.inner().to_string()))
        })
    }

    pub fn explain(&self, Invalid { key, message }: Invalid) -> anyhow::Error {
        let steps = key.split(['.', '[', ']']).filter(|step| !step.is_empty()).map(str::to_owned);
        self.at(&Vec::from_iter(steps), &key, &message)
    }

    fn at(&self, steps: &[String], key: &str, message: &str) -> anyhow::Error {
        // A key that was left out has no line, but what should hold it does.
        let line = (0..=steps.len()).rev().find_map(|length| {
            Some(
                Finder(&steps[..length])
                    .deserialize(serde_yaml::Deserializer::from_str(&self.text))
                    .err()?
                    .location()?
                    .line(),
            )
        });
        anyhow!("{}:{}: {key}: {message}", self.path.display(), line.unwrap_or(1))
    }
}

/// serde lists the valid names in backticks, after the unknown one.
fn with_suggestion(message: &str) -> String {
    let unknown = message.strip_prefix("unknown field `").map(|rest| ("key", rest));
    let unknown = unknown.or(message.strip_prefix("unknown variant `").map(|rest| ("value", rest)));
    match unknown.and_then(|(what, rest)| Some((what, rest.rsplit_once("`, expected ")?))) {
        Some((what, (name, valid))) => {
            format!("unknown {what} `{name}`; {}", suggest(name, valid.split('`').skip(1).step_by(2)))
        }
        None => match message.rsplit_once(", expected ") {
            Some((found, "f64")) => format!("{found}, expected a number without quotes"),
            Some((found, "u8" | "u32" | "u64" | "usize")) => {
                format!("{found}, expected a whole number in range, without quotes")
            }
            _ => message.to_owned(),
        },
    }
}

/// Builds the value with its keys in lower case.
#[derive(Clone, Copy)]
struct Builder<'a> {
    room: &'a Cell<usize>,
    depth: usize,
    verbatim: bool,
}

impl Builder<'_> {
    fn spend<E: de::Error>(self, amount: usize) -> Result<(), E> {
        let left = self.room.get().checked_sub(amount).ok_or_else(|| E::custom("aliases expand past the limit"))?;
        self.room.set(left);
        Ok(())
    }
}

impl<'de> DeserializeSeed<'de> for Builder<'_> {
    type Value = Value;

    fn deserialize<D: Deserializer<'de>>(self, deserializer: D) -> Result<Value, D::Error> {
        if self.depth > MOST_DEPTH {
            return Err(de::Error::custom(format!("nesting is over the limit of {MOST_DEPTH} levels")));
        }
        self.spend(8)?;
        deserializer.deserialize_any(Self { depth: self.depth + 1, ..self })
    }
}

impl<'de> Visitor<'de> for Builder<'_> {
    type Value = Value;

    fn expecting(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str("a plain YAML value")
    }

    fn visit_unit<E>(self) -> Result<Value, E> {
        Ok(Value::Null)
    }

    fn visit_none<E>(self) -> Result<Value, E> {
        Ok(Value::Null)
    }

    fn visit_bool<E>(self, value: bool) -> Result<Value, E> {
        Ok(value.into())
    }

    fn visit_i64<E>(self, value: i64) -> Result<Value, E> {
        Ok(value.into())
    }

    fn visit_u64<E>(self, value: u64) -> Result<Value, E> {
        Ok(value.into())
    }

    fn visit_f64<E: de::Error>(self, value: f64) -> Result<Value, E> {
        serde_json::Number::from_f64(value).map(Value::Number).ok_or_else(|| E::custom("not a finite number"))
    }

    fn visit_str<E: de::Error>(self, value: &str) -> Result<Value, E> {
        self.spend(value.len()).map(|()| value.into())
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut items: A) -> Result<Value, A::Error> {
        std::iter::from_fn(|| items.next_element_seed(self).transpose()).collect()
    }

    fn visit_map<A: MapAccess<'de>>(self, mut entries: A) -> Result<Value, A::Error> {
        let mut map = Map::new();
        while let Some(key) = entries.next_key_seed(NewKey { map: &map, verbatim: self.verbatim })? {
            self.spend(key.len())?;
            let value = entries.next_value_seed(Self { verbatim: VERBATIM.contains(&key.as_str()), ..self })?;
            map.insert(key, value);
        }
        Ok(map.into())
    }
}

/// Refuses a repeated key while the parser still knows its line.
struct NewKey<'a> {
    map: &'a Map<String, Value>,
    verbatim: bool,
}

impl<'de> DeserializeSeed<'de> for NewKey<'_> {
    type Value = String;

    fn deserialize<D: Deserializer<'de>>(self, deserializer: D) -> Result<String, D::Error> {
        deserializer.deserialize_str(self)
    }
}

impl Visitor<'_> for NewKey<'_> {
    type Value = String;

    fn expecting(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str("a key")
    }

    fn visit_str<E: de::Error>(self, key: &str) -> Result<String, E> {
        let key = if self.verbatim { key.to_owned() } else { key.trim().to_lowercase() };
        if self.map.contains_key(&key) { Err(E::custom(format!("duplicate key `{key}`"))) } else { Ok(key) }
    }
}

/// Walks to a value and fails on it, because an error is the only place where the parser gives a line.
struct Finder<'a>(&'a [String]);

impl<'de> DeserializeSeed<'de> for Finder<'_> {
    type Value = ();

    fn deserialize<D: Deserializer<'de>>(self, deserializer: D) -> Result<(), D::Error> {
        deserializer.deserialize_any(self)
    }
}

impl<'de> Visitor<'de> for Finder<'_> {
    type Value = ();

    fn expecting(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str("nothing")
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut items: A) -> Result<(), A::Error> {
        let (step, rest) = self.0.split_first().ok_or_else(|| de::Error::custom("found"))?;
        for _ in 0..step.parse().unwrap_or(0) {
            items.next_element::<IgnoredAny>()?;
        }
        items.next_element_seed(Finder(rest))?;
        IgnoredAny.visit_seq(items).map(drop)
    }

    fn visit_map<A: MapAccess<'de>>(self, mut entries: A) -> Result<(), A::Error> {
        let (step, rest) = self.0.split_first().ok_or_else(|| de::Error::custom("found"))?;
        // To point at the key itself, make it look repeated.
        let wanted = if rest.is_empty() { Map::from_iter([(step.to_lowercase(), Value::Null)]) } else { Map::new() };
        while let Some(key) = entries.next_key_seed(NewKey { map: &wanted, verbatim: false })? {
            if key == *step {
                entries.next_value_seed(Finder(rest))?
            } else {
                entries.next_value::<IgnoredAny>().map(drop)?
            }
        }
        Ok(())
    }
}
