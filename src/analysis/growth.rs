//! The option `max_growth`: how much machine code a plan may add to a linked target.

use std::fmt;
use std::str::FromStr;

use bytesize::ByteSize;
use serde::{Deserialize, Serialize};

const DEFAULT_PERCENT: f64 = 5.0;
/// A share of a small program would pay for no clone at all.
const LEAST_DEFAULT_BYTES: u64 = 256_000;

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub enum MaxGrowth {
    Bytes(u64),
    /// Of the target's code.
    Percent(f64),
}

impl MaxGrowth {
    pub fn default_for(code_bytes: u64) -> Self {
        Self::Bytes(
            Self::Percent(DEFAULT_PERCENT)
                .bytes(code_bytes)
                .max(LEAST_DEFAULT_BYTES),
        )
    }

    pub fn bytes(self, code_bytes: u64) -> u64 {
        match self {
            Self::Bytes(bytes) => bytes,
            Self::Percent(percent) => (code_bytes as f64 * percent / 100.0) as u64,
        }
    }
}

impl FromStr for MaxGrowth {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let is_share = |percent: &f64| percent.is_finite() && *percent >= 0.0;
        let growth = match text.strip_suffix('%') {
            Some(percent) => percent
                .trim()
                .parse()
                .ok()
                .filter(is_share)
                .map(Self::Percent),
            None => text
                .parse()
                .ok()
                .map(|size: ByteSize| Self::Bytes(size.as_u64())),
        };
        growth.ok_or("give bytes, such as 65536 or 256kB, or a percentage, such as 5%")
    }
}

impl fmt::Display for MaxGrowth {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Bytes(bytes) => write!(f, "{bytes}"),
            Self::Percent(percent) => write!(f, "{percent}%"),
        }
    }
}

impl TryFrom<String> for MaxGrowth {
    type Error = &'static str;

    fn try_from(text: String) -> Result<Self, Self::Error> {
        text.parse()
    }
}

impl From<MaxGrowth> for String {
    fn from(growth: MaxGrowth) -> Self {
        growth.to_string()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn growth_is_bytes_or_a_share_of_the_code() {
        for (text, bytes) in [
            ("0", Some(0)),
            ("4096", Some(4096)),
            ("256kB", Some(256_000)),
            ("2.5%", Some(25_000)),
            ("-1%", None),
            ("NaN%", None),
            ("much", None),
            ("", None),
        ] {
            assert_eq!(
                text.parse::<MaxGrowth>()
                    .ok()
                    .map(|growth| growth.bytes(1_000_000)),
                bytes,
                "{text}"
            );
        }
        assert_eq!(MaxGrowth::default_for(1_000_000), MaxGrowth::Bytes(256_000));
        assert_eq!(
            MaxGrowth::default_for(10_000_000),
            MaxGrowth::Bytes(500_000)
        );
    }
}
