//! One page of a list.

use serde::Serialize;

use super::query::invalid_query;
use crate::error::InputError;

#[derive(Serialize)]
pub struct Page<T> {
    items: Vec<T>,
    /// How many rows come before this page.
    start: usize,
    total: usize,
    next_cursor: Option<String>,
}

pub fn page_size(limit: Option<u32>) -> Result<usize, InputError> {
    match limit.unwrap_or(50) {
        limit @ 1..=1000 => Ok(limit as usize),
        limit => Err(invalid_query(
            format!("limit is {limit}"),
            "ask for 1 to 1000 rows",
        )),
    }
}

pub fn page<I: Copy, T>(
    cursor: Option<&str>,
    limit: Option<u32>,
    ids: &[I],
    row: impl Fn(I) -> T,
) -> Result<Page<T>, InputError> {
    let cursor = cursor.unwrap_or("0");
    let start = cursor.parse().ok().filter(|&start| start <= ids.len());
    let start = start.ok_or_else(|| {
        invalid_query(
            format!("{cursor:?} is no cursor of this list"),
            "pass next_cursor as it was given",
        )
    })?;
    let end = ids.len().min(start + page_size(limit)?);
    Ok(Page {
        items: ids[start..end].iter().map(|&id| row(id)).collect(),
        start,
        total: ids.len(),
        next_cursor: (end < ids.len()).then(|| end.to_string()),
    })
}
