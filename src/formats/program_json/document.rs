//! Parses a program's functions, borrowing their text, and hands them over a batch at a time.

use std::borrow::Cow;
use std::fmt;

use serde::de::{self, Deserialize, DeserializeSeed, Deserializer, IgnoredAny};

use super::spells_guid;

/// A batch has functions with about this many calls and contexts.
const BATCH: usize = 2048;

type Take<'a, 't> = &'t mut (dyn FnMut(Vec<Function<'a>>) + Send);

pub fn parse<'a>(text: &'a str, take: Take<'a, '_>) -> serde_json::Result<()> {
    let mut parser = serde_json::Deserializer::from_str(text);
    parser.deserialize_map(Document(take))?;
    parser.end()
}

struct Document<'a, 't>(Take<'a, 't>);

impl<'a> de::Visitor<'a> for Document<'a, '_> {
    type Value = ();

    fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("a program")
    }

    fn visit_map<A: de::MapAccess<'a>>(self, mut keys: A) -> Result<(), A::Error> {
        let mut functions = Some(Functions(self.0));
        while let Some(key) = keys.next_key::<String>()? {
            if key == "functions" {
                keys.next_value_seed(
                    functions
                        .take()
                        .ok_or_else(|| de::Error::duplicate_field("functions"))?,
                )?;
            } else {
                keys.next_value::<IgnoredAny>()?;
            }
        }
        functions.map_or(Ok(()), |_| Err(de::Error::missing_field("functions")))
    }
}

struct Functions<'a, 't>(Take<'a, 't>);

impl<'a> DeserializeSeed<'a> for Functions<'a, '_> {
    type Value = ();

    fn deserialize<D: Deserializer<'a>>(self, deserializer: D) -> Result<(), D::Error> {
        deserializer.deserialize_seq(self)
    }
}

impl<'a> de::Visitor<'a> for Functions<'a, '_> {
    type Value = ();

    fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("a list of functions")
    }

    fn visit_seq<A: de::SeqAccess<'a>>(self, mut list: A) -> Result<(), A::Error> {
        let mut batch = Vec::new();
        let mut is_done = false;
        while !is_done {
            // One batch is taken while the next is being parsed.
            let parsed = std::mem::take(&mut batch);
            let mut size = 0;
            is_done = rayon::in_place_scope(|scope| {
                scope.spawn(|_| self.0(parsed));
                while size < BATCH {
                    let Some(function) = list.next_element::<Function>()? else {
                        return Ok(true);
                    };
                    size += 1
                        + function.calls.len()
                        + function
                            .allocations
                            .iter()
                            .map(|allocation| allocation.contexts.len())
                            .sum::<usize>();
                    batch.push(function);
                }
                Ok(false)
            })?;
        }
        self.0(batch);
        Ok(())
    }
}

#[derive(Default, serde::Deserialize)]
#[serde(default)]
pub struct Function<'a> {
    #[serde(borrow)]
    pub name: Option<Word<'a>>,
    pub guid: Option<Word<'a>>,
    pub module: Option<String>,
    pub instructions: u32,
    pub aliases: Vec<Word<'a>>,
    pub calls: Vec<Call<'a>>,
    pub tail_calls: Vec<Option<Word<'a>>>,
    pub allocations: Vec<Allocation<'a>>,
}

#[derive(serde::Deserialize)]
pub struct Call<'a> {
    /// Required, so that a misspelt key does not make a call indirect.
    #[serde(borrow, deserialize_with = "Option::deserialize")]
    pub callee: Option<Word<'a>>,
    #[serde(default)]
    pub frames: Vec<Word<'a>>,
}

#[derive(serde::Deserialize)]
pub struct Allocation<'a> {
    #[serde(borrow, default)]
    pub frames: Vec<Word<'a>>,
    pub contexts: Vec<Listed<'a>>,
}

#[derive(serde::Deserialize)]
pub struct Listed<'a> {
    #[serde(rename = "type")]
    pub kind: Kind,
    #[serde(borrow)]
    pub frames: Vec<Word<'a>>,
    pub bytes: Option<Word<'a>>,
}

#[derive(PartialEq, serde::Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Kind {
    Cold,
    NotCold,
    Hot,
}

/// A function, frame or size. A string of digits is a number.
pub enum Word<'a> {
    Number(u64),
    Text(Cow<'a, str>),
}

impl<'de: 'a, 'a> Deserialize<'de> for Word<'a> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_any(WordVisitor)
    }
}

struct WordVisitor;

impl<'de> de::Visitor<'de> for WordVisitor {
    type Value = Word<'de>;

    fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("a string or a whole number from 0 to 2^64 - 1")
    }

    fn visit_u64<E>(self, number: u64) -> Result<Self::Value, E> {
        Ok(Word::Number(number))
    }

    fn visit_borrowed_str<E: de::Error>(self, text: &'de str) -> Result<Self::Value, E> {
        Word::new(text.into())
    }

    fn visit_str<E: de::Error>(self, text: &str) -> Result<Self::Value, E> {
        Word::new(text.to_owned().into())
    }
}

impl<'a> Word<'a> {
    fn new<E: de::Error>(text: Cow<'a, str>) -> Result<Self, E> {
        match spelt_number(&text) {
            Some(number) => number.map(Self::Number).map_err(E::custom),
            None => Ok(Self::Text(text)),
        }
    }
}

pub fn spelt_number(text: &str) -> Option<Result<u64, String>> {
    let parse = || {
        text.strip_prefix("0x")
            .map_or_else(|| text.parse(), |digits| u64::from_str_radix(digits, 16))
    };
    spells_guid(text).then(|| parse().map_err(|_| format!("{text:.40} does not fit in 64 bits")))
}
