//! The names that one source function goes by.
//!
//! A profile knows a function by the hash of one name. The optimized build may have given it a suffix,
//! picked a constructor's other name, or put several names at one address.

use smallvec::SmallVec;

use crate::hash::{self, Guid, Map};

/// `-funique-internal-linkage-names` adds this and a number, in both builds. It is part of the name.
const UNIQUE_SUFFIX: &[u8] = b".__uniq.";

/// Of complete objects, of base classes, and GCC's name for either in its debug info.
const STRUCTOR_KINDS: [u8; 3] = *b"124";

/// The hashes of a name and of its other spellings. The name's own comes first.
pub fn spellings(name: &[u8]) -> SmallVec<[Guid; 4]> {
    let mut guids = SmallVec::from_elem(hash::guid(name), 1);
    let stem = without_suffixes(name);
    if stem.len() < name.len() {
        guids.push(hash::guid(stem));
    }
    if !stem.starts_with(b"_Z") {
        return guids;
    }
    // Constructors and destructors of complete objects (1) and of base classes (2) mostly share their code.
    for (index, window) in stem.windows(3).enumerate() {
        let is_structor = matches!(window[0], b'C' | b'D') && b"EIB".contains(&window[2]);
        let is_inherited = window[0] == b'I' && stem[..index].ends_with(b"C");
        if STRUCTOR_KINDS.contains(&window[1]) && (is_structor || is_inherited) {
            for kind in [b'1', b'2'].into_iter().filter(|&kind| kind != window[1]) {
                let mut other = stem.to_vec();
                other[index + 1] = kind;
                guids.push(hash::guid(other));
            }
        }
    }
    guids
}

/// Without `.llvm.N`, `.cold`, `.isra.N`, `.lto_priv.N` and whatever else an optimizer appends.
fn without_suffixes(name: &[u8]) -> &[u8] {
    let unique = memchr::memmem::find(name, UNIQUE_SUFFIX);
    let start = unique.map_or(0, |start| start + UNIQUE_SUFFIX.len());
    let length = memchr::memchr(b'.', &name[start..]).map_or(name.len(), |dot| start + dot);
    if length == 0 { name } else { &name[..length] }
}

/// Whether this is a rarely run part that the optimizer moved out of a function.
pub fn is_cold_part(name: &[u8]) -> bool {
    let suffixes = &name[without_suffixes(name).len()..];
    memchr::memmem::find(suffixes, b".cold").is_some()
}

/// Whether this is the rest of a function, which GCC split off so that it could inline the start.
pub fn is_rest(name: &[u8]) -> bool {
    let suffixes = &name[without_suffixes(name).len()..];
    memchr::memmem::find(suffixes, b".part.").is_some()
}

/// Whether this adjusts `this` or the result of a virtual call, and passes the call on.
pub fn is_thunk(name: &[u8]) -> bool {
    matches!(name, [b'_', b'Z', b'T', b'h' | b'v' | b'c', ..])
}

/// Whether this is in `std`, or in the standard library's own namespace. Any program may have it.
pub fn is_standard(name: &[u8]) -> bool {
    let Some(rest) = name.strip_prefix(b"_Z") else {
        return false;
    };
    // What nests a name or qualifies a member comes before the outermost namespace.
    let start = rest.iter().position(|byte| !b"ZNLKVRO".contains(byte));
    let outermost = &rest[start.unwrap_or(0)..];
    outermost.starts_with(b"S") || outermost.starts_with(b"9__gnu_cxx")
}

/// Sets of hashes that stand for one function.
#[derive(Default)]
pub struct Aliases {
    /// Leads from a hash to a smaller one of its set.
    smaller: Map<Guid, Guid>,
}

impl Aliases {
    pub fn unite(&mut self, guids: &[Guid]) {
        let roots: SmallVec<[Guid; 4]> = guids.iter().map(|&guid| self.canonical(guid)).collect();
        let Some(&least) = roots.iter().min() else {
            return;
        };
        for guid in roots.into_iter().chain(guids.iter().copied()) {
            if guid != least {
                self.smaller.insert(guid, least);
            }
        }
    }

    /// The same hash for every name of a function.
    pub fn canonical(&self, mut guid: Guid) -> Guid {
        while let Some(&smaller) = self.smaller.get(&guid) {
            guid = smaller;
        }
        guid
    }

    pub fn of_name(&self, name: &[u8]) -> Guid {
        self.canonical(hash::guid(name))
    }
}
