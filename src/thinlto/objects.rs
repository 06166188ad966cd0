//! What ThinLTO summaries and distributed indexes say, as plain data.

use std::borrow::Cow;
use std::ops::Range;

use rayon::prelude::*;

use crate::arena::{Arena, IdRange, Lists};
use crate::error::{Code, InputError, Warning, WarningCode};
use crate::hash::{Guid, Map, Set, StackHash, guid};
use crate::profile::{self, Location, Profile};
use crate::program::{AllocationId, Context, ContextId, FrameId, ModuleId, Unhintable};

define_id!(SymbolId);
define_id!(DefinitionId);
define_id!(SiteId);

pub use crate::hash::ModuleHash;

/// The most frames in all the contexts of one job's objects. Contexts share their ends, so size is no bound.
pub const MOST_FRAMES: usize = 1 << 29;

pub const ARCHIVE_REMEDY: &str = "link the library's objects between -Wl,--start-lib and -Wl,--end-lib instead, or use coldcall link";

#[derive(Clone, Debug, Default)]
pub struct Objects {
    /// In the order of their upload.
    pub modules: Arena<ModuleId, Module>,
    pub links: Vec<Link>,
    /// Members of archives that have no summary.
    pub left_out: Vec<String>,
    /// The files whose module was here already, each with the one that brought it.
    pub repeated: Vec<(String, String)>,
    by_hash: Map<ModuleHash, ModuleId>,
    frames: usize,
}

/// One object's summary. Every id in it is valid, and is its own, not the program's.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Module {
    /// The file's.
    pub name: String,
    /// Zeros if the object has none.
    pub hash: ModuleHash,
    pub symbols: Arena<SymbolId, Symbol>,
    pub strings: Vec<u8>,
    /// The mangled names in the debug info, each ended by a zero.
    pub debug_names: Vec<u8>,
    pub definitions: Arena<DefinitionId, Definition>,
    /// One for each distinct callee.
    pub edges: Lists<DefinitionId, Edge>,
    pub aliases: Vec<Alias>,
    /// The calls that matched the profile, in instruction order. An indirect call has one for each profiled target.
    pub site_callees: Arena<SiteId, SymbolId>,
    pub site_frames: Lists<SiteId, FrameId>,
    pub allocations: Arena<AllocationId, IdRange<ContextId>>,
    /// Trimmed and pruned. Their bytes are 0 where sizes were not recorded.
    pub contexts: Arena<ContextId, Context>,
    pub context_frames: Lists<ContextId, FrameId>,
    /// The hashes of the whole stacks that were trimmed to each context, where they were recorded.
    pub full_ids: Lists<ContextId, StackHash>,
    pub frames: Arena<FrameId, StackHash>,
    /// `None` for thin-link bitcode, which has no instructions.
    pub allocation_calls: Option<Vec<AllocationCall>>,
}

/// An instruction that allocates, and that clang matched with a profile.
#[derive(Clone, Debug, PartialEq)]
pub struct AllocationCall {
    pub definition: DefinitionId,
    /// The summary lists only those that kept contexts of both types.
    pub listed: Option<AllocationId>,
    /// Innermost first.
    pub frames: Vec<Location>,
    pub unhintable: Option<Unhintable>,
    /// Clang found all its contexts cold.
    pub is_cold: bool,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Symbol {
    pub guid: Guid,
    /// In [`Module::strings`].
    pub name: Range<u32>,
    pub kind: SymbolKind,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum SymbolKind {
    Global,
    Local,
    /// A profiled target of an indirect call, which the module knows by GUID alone.
    Undeclared,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Linkage {
    Strong,
    /// One of several copies, or a default that a strong definition replaces.
    Weak,
    Local,
    /// A body that is there only to be inlined.
    AvailableExternally,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Definition {
    pub symbol: SymbolId,
    pub linkage: Linkage,
    pub instructions: u32,
    pub has_indirect_calls: bool,
    pub sites: IdRange<SiteId>,
    pub allocations: IdRange<AllocationId>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Edge {
    pub callee: SymbolId,
    /// Some call to it may be a tail call.
    pub tail: bool,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Alias {
    pub symbol: SymbolId,
    pub linkage: Linkage,
    pub aliasee: SymbolId,
}

/// What one distributed index shows of the link.
#[derive(Clone, Debug)]
pub struct Link {
    /// The file's.
    pub name: String,
    /// The module that the index is for, if that can be told.
    pub defining: Option<ModuleHash>,
    pub modules: Vec<ModuleHash>,
    /// Those of its modules that are in static libraries, as the linker names them.
    pub archive_members: Vec<String>,
    /// Its own functions and those that it imports.
    pub copies: Vec<LinkedCopy>,
}

#[derive(Clone, Copy, Debug)]
pub struct LinkedCopy {
    /// A position in [`Link::modules`].
    pub module: u32,
    pub guid: Guid,
    pub linkage: Linkage,
    pub has_records: bool,
}

impl Objects {
    pub fn is_empty(&self) -> bool {
        self.modules.is_empty() && self.links.is_empty() && self.left_out.is_empty()
    }

    /// If there is nothing but libraries without bitcode, this is no ThinLTO build. Says so of each member.
    pub fn take_native_libraries(&mut self) -> Vec<InputError> {
        if !self.modules.is_empty() || !self.links.is_empty() {
            return Vec::new();
        }
        let native = InputError::new(
            Code::NativeObject,
            "it has no ThinLTO bitcode",
            "leave it out",
        );
        Vec::from_iter(
            self.left_out
                .drain(..)
                .map(|name| native.clone().in_file(&name)),
        )
    }

    /// Adds a module, unless it is here already, as it is when sent both loose and in an archive.
    pub fn push(&mut self, module: Module) -> Result<(), InputError> {
        if let Some(first) = self.module_with(module.hash) {
            let first = &mut self.modules[first];
            self.repeated.push((module.name, first.name.clone()));
            // Thin-link bitcode has its object's hash and summary, and tells less.
            if first.allocation_calls.is_none() && module.allocation_calls.is_some() {
                *first = Module {
                    name: first.name.clone(),
                    ..module
                };
            }
            return Ok(());
        }
        self.frames += module.context_frames.items().len() + module.site_frames.items().len();
        if self.frames > MOST_FRAMES {
            return Err(too_many_frames());
        }
        if module.hash != ModuleHash::default() {
            self.by_hash.insert(module.hash, self.modules.next_id());
        }
        self.modules.push(module);
        Ok(())
    }

    /// Whether every module shows which of its allocations clang will hint.
    pub fn have_instructions(&self) -> bool {
        (self.modules.rows().iter()).all(|module| module.allocation_calls.is_some())
    }

    /// Counts on a back end that hints calls of `operator new` by name. The warning says so, if there are any.
    pub fn hint_explicit_new(&mut self) -> Option<Warning> {
        let modules = self.modules.rows_mut().iter_mut();
        let mut count = 0;
        for call in modules.flat_map(|module| module.allocation_calls.iter_mut().flatten()) {
            if call.unhintable == Some(Unhintable::Explicit) {
                call.unhintable = None;
                count += 1;
            }
        }
        let message =
            format!("the report counts on hints for {count} calls of operator new by name");
        let remedy = "run the back end with -mllvm -optimize-nobuiltin-hot-cold-new-new";
        (count > 0).then(|| Warning::new(WarningCode::ExplicitNewHinted, message, remedy))
    }

    pub fn module_with(&self, hash: ModuleHash) -> Option<ModuleId> {
        self.by_hash.get(&hash).copied()
    }

    /// Names those of the profile's functions that have no name yet, inlined ones included.
    pub fn name_functions(&self, profile: &mut Profile) {
        let functions = profile
            .locations
            .rows()
            .iter()
            .map(|location| location.function);
        let nameless: Set<Guid> = functions
            .filter(|function| !profile.symbols.contains_key(function))
            .collect();
        if nameless.is_empty() {
            return;
        }
        let found: Vec<(Guid, &[u8])> = (self.modules.rows().par_iter())
            .flat_map_iter(|module| {
                let declared = module.symbols.ids().map(|symbol| module.name_bytes(symbol));
                declared
                    .chain(module.debug_names.split(|&byte| byte == 0))
                    .map(|name| (guid(name), name))
            })
            .filter(|(function, _)| nameless.contains(function))
            .collect();
        for (function, name) in found {
            let named = || profile::Symbol {
                name: String::from_utf8_lossy(name).into(),
                ..Default::default()
            };
            profile.symbols.entry(function).or_insert_with(named);
        }
    }
}

impl Module {
    pub fn name_of(&self, symbol: SymbolId) -> Cow<'_, str> {
        let bytes = self.name_bytes(symbol);
        str::from_utf8(bytes).map_or_else(|_| String::from_utf8_lossy(bytes), Cow::Borrowed)
    }

    pub fn name_bytes(&self, symbol: SymbolId) -> &[u8] {
        let name = &self.symbols[symbol].name;
        &self.strings[name.start as usize..name.end as usize]
    }
}

impl Definition {
    pub fn has_records(&self) -> bool {
        !self.sites.is_empty() || !self.allocations.is_empty()
    }

    /// Whether another copy prevails, given what an index has for this one. Linkage alone does not tell: a losing
    /// aliasee keeps its own, and a local function that another module calls is written as available externally.
    pub fn is_discarded(&self, linkage_in_index: Linkage, has_records_in_index: bool) -> bool {
        self.linkage != Linkage::Local
            && (linkage_in_index == Linkage::AvailableExternally
                || self.has_records() && !has_records_in_index)
    }
}

pub fn too_many_frames() -> InputError {
    let cause = format!("the objects' contexts have more than {MOST_FRAMES} frames");
    InputError::new(
        Code::TooLarge,
        cause,
        "send the objects of one executable at a time",
    )
}
