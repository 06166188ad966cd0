//! Writes a plan into distributed ThinLTO indexes.

use crate::error::InputError;
use crate::formats::thinlto::Objects;

pub fn rewrite_index(_plan_json: &[u8], _objects: &Objects, name: &str, _index: &[u8]) -> Result<Vec<u8>, InputError> {
    Err(InputError::new("unsupported", "not built yet", "wait").in_file(name))
}
