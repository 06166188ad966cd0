//! What only a link knows about its target, as a file that `coldcall link` sends to a server with it.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::hazard::Hazards;
use crate::error::{Code, InputError, Warning};
use crate::profile::AllocationFunction;

const VERSION: u32 = 1;

#[derive(Debug, PartialEq, Serialize, Deserialize)]
pub struct LinkFacts {
    /// The format's version. It comes first, since a file is recognized by its head.
    coldcall_link: u32,
    /// The functions whose calls can be hinted.
    pub allocators: Vec<&'static AllocationFunction>,
    /// By the function's address. One that is not listed has none.
    hazards: BTreeMap<u64, Hazards>,
    pub warnings: Vec<Warning>,
}

impl LinkFacts {
    /// The key that only such a file has.
    pub const MARK: &str = "coldcall_link";

    pub fn new(
        allocators: &[&'static AllocationFunction],
        mut hazards: BTreeMap<u64, Hazards>,
        warnings: &[Warning],
    ) -> Self {
        hazards.retain(|_, hazards| *hazards != Hazards::default());
        Self {
            coldcall_link: VERSION,
            allocators: allocators.to_vec(),
            hazards,
            warnings: warnings.to_vec(),
        }
    }

    pub fn read(bytes: &[u8]) -> Result<Self, InputError> {
        let remedy = "let coldcall link send this file, in a version no newer than the server's";
        let facts: Self = serde_json::from_slice(bytes).map_err(|error| {
            let cause = format!("the facts of the link cannot be read: {error}");
            InputError::new(Code::UnsupportedLink, cause, remedy).at_line(error.line() as u64)
        })?;
        if facts.coldcall_link != VERSION {
            let cause = format!("the facts of the link have version {}", facts.coldcall_link);
            return Err(InputError::new(Code::UnsupportedVersion, cause, remedy));
        }
        Ok(facts)
    }

    pub fn hazards(&self, address: u64) -> Hazards {
        self.hazards.get(&address).copied().unwrap_or_default()
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::native::hazard::Hazard;
    use crate::profile::{ALLOCATION_FUNCTIONS, SUPPLIED_FUNCTIONS};

    #[test]
    fn facts_survive_as_json_and_a_later_version_is_refused() {
        let split = Hazards::except_editing(Hazard::Split);
        let hazards = BTreeMap::from([(16, Hazards::default()), (32, split)]);
        let allocators = [&ALLOCATION_FUNCTIONS[0], &SUPPLIED_FUNCTIONS[0]];
        let text = serde_json::to_string(&LinkFacts::new(&allocators, hazards, &[])).unwrap();

        let facts = LinkFacts::read(text.as_bytes()).unwrap();
        assert_eq!(facts.allocators, allocators);
        assert_eq!(facts.hazards(16), Hazards::default());
        assert_eq!(facts.hazards(32), split);

        let later = text.replace(r#""coldcall_link":1"#, r#""coldcall_link":2"#);
        let refusal = LinkFacts::read(later.as_bytes()).unwrap_err();
        assert_eq!(refusal.code, "unsupported_version");
    }
}
