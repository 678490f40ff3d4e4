//! Scalars of a YAML file that have a syntax of their own.

use std::borrow::Cow;
use std::fmt;
use std::marker::PhantomData;
use std::time::Duration;

use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde::de::value::MapAccessDeserializer;
use serde::de::{DeserializeOwned, Error, Expected, IntoDeserializer, MapAccess, Visitor};
use serde::{Deserialize, Deserializer};
use serde_json::Value;

use crate::probe::job::FreeFloor;
use crate::units;

const SIZE_PATTERN: &str = r"^\s*[0-9.]+\s*([bB]|[kKmMgGtT][iI][bB]?)?\s*$";

fn scalar<'de, D: Deserializer<'de>, T>(
    deserializer: D,
    parse: impl Fn(&str) -> Result<T, String>,
) -> Result<T, D::Error> {
    match Value::deserialize(deserializer)? {
        Value::String(text) => parse(&text),
        Value::Number(number) => parse(&number.to_string()),
        _ => Err("expected one word or number".into()),
    }
    .map_err(Error::custom)
}

macro_rules! scalar_type {
    ($name:ident($inner:ty), $parse:expr, $schema:tt) => {
        #[derive(Clone, Copy, Debug)]
        pub struct $name(pub $inner);

        impl<'de> Deserialize<'de> for $name {
            fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
                scalar(deserializer, $parse).map(Self)
            }
        }

        impl JsonSchema for $name {
            fn schema_name() -> Cow<'static, str> {
                stringify!($name).into()
            }

            fn json_schema(_: &mut SchemaGenerator) -> Schema {
                json_schema!($schema)
            }
        }
    };
}

scalar_type!(Size(u64), units::parse_size, {"type": ["string", "integer"], "pattern": SIZE_PATTERN, "minimum": 0});
scalar_type!(Span(Duration), units::parse_duration, {"type": "string", "pattern": r"^\s*([0-9.]+\s*[a-zA-Zµ]+\s*)+$"});
scalar_type!(Floor(FreeFloor), parse_floor, {"type": ["string", "integer"], "pattern": format!(r"^\s*[0-9.]+\s*%\s*$|{SIZE_PATTERN}")});

/// A time, or none for `off`.
#[derive(Clone, Copy, Debug)]
pub struct Pace(pub Option<Duration>);

impl<'de> Deserialize<'de> for Pace {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let parse = |text: &str| match text.trim() {
            off if off.eq_ignore_ascii_case("off") => Ok(None),
            text => units::parse_duration(text).map(Some).map_err(|error| format!("{error}; or write `off`")),
        };
        match Value::deserialize(deserializer)? {
            // Helm and Ansible write `off` back as this.
            Value::Bool(false) => Ok(None),
            Value::Bool(true) => Err(Error::custom("write a duration, such as 1s, or `off`")),
            value => scalar(value, parse).map_err(Error::custom),
        }
        .map(Self)
    }
}

impl JsonSchema for Pace {
    fn schema_name() -> Cow<'static, str> {
        "Pace".into()
    }

    fn json_schema(generator: &mut SchemaGenerator) -> Schema {
        or_off::<Span>(generator)
    }
}

/// A map, or none for `off`.
#[derive(Debug)]
pub struct OrOff<T>(pub Option<T>);

struct OrOffVisitor<T>(PhantomData<T>);

impl<'de, T: Deserialize<'de>> Visitor<'de> for OrOffVisitor<T> {
    type Value = OrOff<T>;

    fn expecting(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str("`off`, or keys such as `probe: true`")
    }

    fn visit_bool<E: Error>(self, is_on: bool) -> Result<Self::Value, E> {
        self.visit_str(if is_on { "on" } else { "off" })
    }

    fn visit_str<E: Error>(self, text: &str) -> Result<Self::Value, E> {
        if text.trim().eq_ignore_ascii_case("off") {
            return Ok(OrOff(None));
        }
        Err(E::custom(format!("write {}", &self as &dyn Expected)))
    }

    fn visit_map<A: MapAccess<'de>>(self, map: A) -> Result<Self::Value, A::Error> {
        T::deserialize(MapAccessDeserializer::new(map)).map(|keys| OrOff(Some(keys)))
    }
}

impl<'de, T: Deserialize<'de>> Deserialize<'de> for OrOff<T> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_any(OrOffVisitor(PhantomData))
    }
}

impl<T: JsonSchema> JsonSchema for OrOff<T> {
    fn schema_name() -> Cow<'static, str> {
        format!("{}OrOff", T::schema_name()).into()
    }

    fn json_schema(generator: &mut SchemaGenerator) -> Schema {
        or_off::<T>(generator)
    }
}

fn or_off<T: JsonSchema>(generator: &mut SchemaGenerator) -> Schema {
    let off = json_schema!({"type": "string", "pattern": r"^\s*[oO][fF][fF]\s*$"});
    json_schema!({"anyOf": [generator.subschema_for::<T>(), off, {"const": false}]})
}

fn parse_floor(text: &str) -> Result<FreeFloor, String> {
    let Some(number) = text.trim().strip_suffix('%') else { return units::parse_size(text).map(FreeFloor::Bytes) };
    let percent = number.trim().parse().ok().filter(|percent| (0.0..100.0).contains(percent));
    percent.map(FreeFloor::Percent).ok_or_else(|| format!("`{text}` is not a percentage under 100"))
}

/// A name from a fixed list, in any letter case.
#[derive(Clone, Copy, Debug, JsonSchema)]
#[schemars(transparent)]
pub struct Keyword<T>(pub T);

impl<'de, T: DeserializeOwned> Deserialize<'de> for Keyword<T> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let word = scalar(deserializer, |text| Ok(text.trim().to_lowercase()))?;
        T::deserialize(word.into_deserializer()).map(Self)
    }
}
