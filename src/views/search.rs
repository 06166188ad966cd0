//! Finds functions by what a person types.
//!
//! ```text
//! typed                         Tokenizer::simplifyTypedef()    Tokenizer::simplifyTypedefCpp()
//! typedef                       found                           found
//! simplifytypedef               found, and meant                found
//! its GUID, or mangled name     found, and meant
//! ```

use serde::Serialize;

use super::page::{Page, page};
use super::query::FunctionQuery;
use crate::demangle::{demangle, short_name};
use crate::error::InputError;
use crate::hash::Guid;

/// So many of the functions that are meant stand beside a page.
const MOST_EXACT: usize = 20;

/// All that a function is called.
#[derive(Serialize)]
pub struct Spellings {
    #[serde(serialize_with = "as_text")]
    pub guid: Guid,
    /// Mangled.
    name: String,
    function: String,
    short_name: String,
}

fn as_text<S: serde::Serializer>(guid: &Guid, serializer: S) -> Result<S::Ok, S::Error> {
    serializer.collect_str(guid)
}

/// How surely a text means a function. The surest sorts first.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Fit {
    /// Its GUID or mangled name.
    Unique,
    /// Its demangled name, which overloads may share.
    Whole,
    /// The same in any case, and without outer scopes.
    Unqualified,
}

struct Typed<'a> {
    text: &'a str,
    lower_case: String,
    guid: Option<Guid>,
}

impl<'a> Typed<'a> {
    fn new(text: &'a str) -> Self {
        let guid = match text.strip_prefix("0x") {
            Some(hex) => u64::from_str_radix(hex, 16).ok(),
            None => text.parse().ok(),
        };
        Self {
            text,
            lower_case: text.to_lowercase(),
            guid,
        }
    }
}

impl Spellings {
    pub fn new(guid: Guid, mangled: String) -> Self {
        Self {
            guid,
            function: demangle(&mangled),
            short_name: short_name(&mangled),
            name: mangled,
        }
    }

    fn is_unnamed(&self) -> bool {
        self.name.starts_with(|first: char| first.is_ascii_digit())
    }

    fn contains(&self, typed: &Typed) -> bool {
        let has_part = |name: &&String| name.to_lowercase().contains(&typed.lower_case);
        let names = [&self.short_name, &self.function, &self.name];
        typed.guid == Some(self.guid) || names.iter().any(has_part)
    }

    fn fit(&self, typed: &Typed) -> Option<Fit> {
        if typed.guid == Some(self.guid) || self.name == typed.text {
            return Some(Fit::Unique);
        }
        if self.short_name == typed.text || self.function == typed.text {
            return Some(Fit::Whole);
        }
        let short_name = self.short_name.to_lowercase();
        let scopes = short_name.strip_suffix(&typed.lower_case)?;
        (scopes.is_empty() || scopes.ends_with("::")).then_some(Fit::Unqualified)
    }
}

/// The places of the functions that a name means: those that it fits best.
pub fn meant_by<Row: AsRef<Spellings>>(rows: &[Row], name: &str) -> Vec<usize> {
    let typed = Typed::new(name);
    let fits = Vec::from_iter(rows.iter().map(|row| row.as_ref().fit(&typed)));
    let best = fits.iter().copied().flatten().min();
    let places = 0..rows.len();
    Vec::from_iter(places.filter(|&place| best.is_some() && fits[place] == best))
}

#[derive(Serialize)]
pub struct Found<'a, Row> {
    #[serde(flatten)]
    page: Page<&'a Row>,
    /// However light they are.
    exact: Vec<&'a Row>,
    /// How many functions are known only by their GUIDs, and so cannot be found by a name.
    unnamed: usize,
}

/// Keeps the order of `rows`.
pub fn search<'a, Row: AsRef<Spellings>>(
    rows: &'a [Row],
    query: &FunctionQuery,
) -> Result<Found<'a, Row>, InputError> {
    let text = query.search.as_deref().unwrap_or_default().trim();
    let typed = Typed::new(text);
    let found = Vec::from_iter(rows.iter().filter(|&row| row.as_ref().contains(&typed)));
    let meant = meant_by(rows, text).into_iter().take(MOST_EXACT);
    Ok(Found {
        page: page(query.cursor.as_deref(), query.limit, &found, |row| row)?,
        exact: meant.map(|place| &rows[place]).collect(),
        unnamed: rows.iter().filter(|row| row.as_ref().is_unnamed()).count(),
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    impl AsRef<Self> for Spellings {
        fn as_ref(&self) -> &Self {
            self
        }
    }

    #[test]
    fn a_part_finds_a_function_and_a_whole_name_means_it() {
        let rows = [
            Spellings::new(70, "_ZN9Tokenizer18simplifyTypedefCppEv".into()),
            Spellings::new(255, "_ZN9Tokenizer15simplifyTypedefEv".into()),
        ];
        for (text, found, meant) in [
            ("typedef", 2, &[][..]),
            ("simplifytypedef", 2, &[1]),
            ("Tokenizer::simplifyTypedefCpp()", 1, &[0]),
            ("_ZN9Tokenizer15simplifyTypedefEv", 1, &[1]),
            ("255", 1, &[1]),
            ("0xff", 1, &[1]),
            ("", 2, &[]),
            ("main", 0, &[]),
        ] {
            let typed = Typed::new(text);
            let count = rows.iter().filter(|row| row.contains(&typed)).count();
            assert_eq!(
                (count, &meant_by(&rows, text)[..]),
                (found, meant),
                "{text}"
            );
        }
    }
}
