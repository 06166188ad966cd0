//! The options `cold_lifetime` and `cold_density`: a number, or `auto` to choose one from the profile.

use std::fmt;
use std::str::FromStr;

use serde::{Deserialize, Serialize, Serializer};

const AUTO: &str = "auto";

#[derive(Clone, Copy, Debug, PartialEq, Deserialize)]
#[serde(try_from = "Spelling")]
pub enum Threshold {
    Auto,
    Fixed(f64),
}

/// JSON has numbers, and a query only text.
#[derive(Deserialize)]
#[serde(untagged)]
enum Spelling {
    Number(f64),
    Text(String),
}

impl Threshold {
    pub fn fixed(self) -> Option<f64> {
        match self {
            Self::Auto => None,
            Self::Fixed(value) => Some(value),
        }
    }
}

impl FromStr for Threshold {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        match text {
            AUTO => Ok(Self::Auto),
            _ => text
                .parse()
                .map(Self::Fixed)
                .map_err(|_| "give a number, or auto"),
        }
    }
}

impl TryFrom<Spelling> for Threshold {
    type Error = &'static str;

    fn try_from(spelling: Spelling) -> Result<Self, Self::Error> {
        match spelling {
            Spelling::Number(value) => Ok(Self::Fixed(value)),
            Spelling::Text(text) => text.parse(),
        }
    }
}

impl fmt::Display for Threshold {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Auto => f.write_str(AUTO),
            Self::Fixed(value) => write!(f, "{value}"),
        }
    }
}

impl Serialize for Threshold {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        match *self {
            Self::Auto => serializer.serialize_str(AUTO),
            Self::Fixed(value) => serializer.serialize_f64(value),
        }
    }
}
