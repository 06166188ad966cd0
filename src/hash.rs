//! LLVM's 64-bit names for functions and frames.

use md5::{Digest, Md5};

/// A function's global id.
pub type Guid = u64;

/// A frame's id in ThinLTO summaries.
pub type StackHash = u64;

/// A ThinLTO module's id.
pub type ModuleHash = [u32; 5];

/// Seeded for each process, because uploads pick the keys. Its order must never reach an output.
pub type Map<K, V> = std::collections::HashMap<K, V, foldhash::fast::RandomState>;
pub type Set<K> = std::collections::HashSet<K, foldhash::fast::RandomState>;

pub fn guid(name: impl AsRef<[u8]>) -> Guid {
    first_word(&Md5::digest(name))
}

/// The id of a stack of (function, line offset, column), innermost first. For one frame, that is its stack id.
pub fn stack_hash(frames: impl IntoIterator<Item = (Guid, u32, u32)>) -> StackHash {
    let mut hasher = blake3::Hasher::new();
    for (function, line_offset, column) in frames {
        hasher.update(
            &(u128::from(function) | u128::from(line_offset) << 64 | u128::from(column) << 96)
                .to_le_bytes(),
        );
    }
    first_word(hasher.finalize().as_bytes())
}

/// A module's hash as JSON spells it: forty hex digits.
pub fn module_digits(hash: ModuleHash) -> String {
    hash.map(|word| format!("{word:08x}")).concat()
}

pub fn are_module_digits(text: &str) -> bool {
    text.len() == 40 && text.as_bytes().iter().all(u8::is_ascii_hexdigit)
}

pub fn parse_module_digits(digits: &str) -> Option<ModuleHash> {
    let mut hash = [0; 5];
    for (index, word) in hash.iter_mut().enumerate() {
        *word = u32::from_str_radix(digits.get(8 * index..8 * index + 8)?, 16).ok()?;
    }
    are_module_digits(digits).then_some(hash)
}

fn first_word(digest: &[u8]) -> u64 {
    u64::from_le_bytes(
        *digest
            .first_chunk()
            .expect("digests are longer than a word"),
    )
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn hashes_equal_those_in_clang_objects() {
        assert_eq!(guid("main"), 0xdb956436e78dd5fa);
        assert_eq!(stack_hash([(guid("main"), 3, 5)]), 0x72950d3d2e70ef9a);
        assert_eq!(
            stack_hash([(guid("_Z6sharedi"), 0, 49), (guid("main"), 6, 5)]),
            0x8e2b8cba9e0d3f10
        );
    }
}
