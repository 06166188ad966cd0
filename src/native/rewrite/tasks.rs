//! Turns edits into a task for each function, in which every place has a symbol's name.
//!
//! Objects are rewritten one by one, and static functions cannot be named from outside. So each
//! version of each function gets a hidden label, which any object can refer to and the map shows.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;

use crate::arena::{Arena, Id};
use crate::error::{Code, InputError};
use crate::hash::Set;
use crate::native::edits::{Change, Edits, FunctionEdits, Guard};
use crate::native::symbols::{function_of_fragment, unversioned};
use crate::native::target::{Destination, Fragment, Function, Site, Target, Transfer};
use crate::plan::Version;
use crate::profile::AllocationFunction;

pub const LABEL_PREFIX: &str = "__coldcall.";
pub const CLONE_INFIX: &str = ".memprof.";
/// Ends the name of the section with a function's guards.
pub const GUARDS_SUFFIX: &str = ".guards";

define_id!(TaskId);

pub type Tasks = Arena<TaskId, Task>;

/// All that happens to one function.
pub struct Task {
    pub address: u64,
    /// What the symbols of its clones start with. No other task has the same.
    pub name: String,
    pub versions: u32,
    /// The address of each fragment, with what its symbol adds to the function's.
    pub fragments: Vec<(u64, String)>,
    /// Sorted by piece and offset.
    pub branches: Vec<Branch>,
    pub guards: Vec<GuardTest>,
}

/// A call or jump, and where it goes in each version. `None` leaves it as it is.
pub struct Branch {
    /// 0 for the function's own code. The offset counts from the start of the piece.
    pub piece: u32,
    pub offset: u32,
    pub destinations: Vec<Option<Label>>,
    /// Whether its callee is in another module.
    pub is_to_import: bool,
}

/// If the return address is `return_offset` bytes after `caller`, go to `clone`.
pub struct GuardTest {
    pub caller: Label,
    pub return_offset: u32,
    pub clone: Label,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Label {
    /// The first instruction of a version, after any guards.
    Version(TaskId, Version),
    /// The same for a later piece, by its number.
    Fragment(TaskId, Version, u32),
    /// The stub that the symbols of a guarded function move to.
    Guards(TaskId),
    /// The stub that adds the cold hint.
    Hint(&'static AllocationFunction),
}

impl Label {
    pub fn of_piece(task: TaskId, version: Version, piece: u32) -> Self {
        match piece {
            0 => Self::Version(task, version),
            _ => Self::Fragment(task, version, piece),
        }
    }
}

impl fmt::Display for Label {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Version(task, version) => write!(f, "{LABEL_PREFIX}{}.{version}", task.0),
            Self::Fragment(task, version, piece) => {
                write!(f, "{LABEL_PREFIX}{}.{version}.part{piece}", task.0)
            }
            Self::Guards(task) => write!(f, "{LABEL_PREFIX}{}.guards", task.0),
            Self::Hint(function) => write!(f, "{LABEL_PREFIX}cold.{}", function.symbol),
        }
    }
}

impl Task {
    /// The address of each piece in the target, with the symbol of its copy in a clone.
    pub fn clone_symbols(&self, version: Version) -> Vec<(u64, String)> {
        let name = format!("{}{CLONE_INFIX}{version}", self.name);
        let fragments = self
            .fragments
            .iter()
            .map(|(address, suffix)| (*address, format!("{name}{suffix}")));
        [(self.address, name.clone())]
            .into_iter()
            .chain(fragments)
            .collect()
    }
}

/// Whether a section of this name may be one that rewriting adds.
pub fn is_added_section(name: &str) -> bool {
    name.contains(CLONE_INFIX) || name.ends_with(GUARDS_SUFFIX) || name.contains(LABEL_PREFIX)
}

/// The allocation functions of which some call gets the hint.
pub fn hinted_symbols<'a>(tasks: &Tasks) -> BTreeSet<&'a str> {
    let branches = tasks.rows().iter().flat_map(|task| &task.branches);
    let labels = branches.flat_map(|branch| branch.destinations.iter().flatten());
    let symbol = |label: &Label| match label {
        Label::Hint(function) => Some(function.symbol),
        _ => None,
    };
    labels.filter_map(symbol).collect()
}

/// A direct call or jump to a guarded function, which must skip the guards.
pub struct Bypass {
    pub caller: u64,
    pub offset: u32,
    pub callee: u64,
}

/// Also checks the edits against the target, so that a fault of the planner cannot reach the program.
pub fn from_edits(
    target: &Target,
    edits: &Edits,
    bypasses: &[Bypass],
) -> Result<Tasks, InputError> {
    let mut versions = BTreeMap::new();
    for guard in &edits.guards {
        versions.insert(guard.caller, 1);
        versions.insert(guard.callee, 1);
    }
    for bypass in bypasses {
        versions.insert(bypass.caller, 1);
    }
    for function in &edits.functions {
        versions.insert(function.address, function.versions.max(1));
    }

    let mut names = names_of_earlier_clones(target);
    let mut builder = Builder {
        target,
        tasks: Tasks::default(),
    };
    for (address, versions) in versions {
        let function = builder.function(address)?;
        let mut name = plain_name(function);
        // LLVM's own suffix for static functions of one name, which demanglers and profilers know.
        if versions > 1 && !names.insert(name.clone()) {
            name = format!("{name}.__uniq.{}", builder.tasks.len());
        }
        builder.tasks.push(Task {
            address,
            name,
            versions,
            fragments: function.fragments.iter().map(address_and_suffix).collect(),
            branches: Vec::new(),
            guards: Vec::new(),
        });
    }
    for function in &edits.functions {
        builder.add_branches(function)?;
    }
    builder.add_guards(&edits.guards)?;
    for bypass in bypasses {
        builder.add_bypass(bypass)?;
    }
    Ok(builder.tasks)
}

/// LLVM's pass may have cloned some functions already.
fn names_of_earlier_clones(target: &Target) -> Set<String> {
    let infix = memchr::memmem::Finder::new(CLONE_INFIX);
    let mut names = Set::default();
    for name in target
        .functions()
        .iter()
        .flat_map(|function| &function.names)
    {
        if let Some(end) = infix.find_iter(name).last() {
            names.insert(String::from_utf8_lossy(&name[..end]).into_owned());
        }
    }
    names
}

/// Without a symbol version, which the linker would act on.
fn plain_name(function: &Function) -> String {
    String::from_utf8_lossy(unversioned(function.names[0])).into_owned()
}

fn address_and_suffix(fragment: &Fragment) -> (u64, String) {
    let stem = function_of_fragment(fragment.name).unwrap_or_default();
    let suffix = String::from_utf8_lossy(&fragment.name[stem.len()..]);
    (fragment.address, suffix.into_owned())
}

struct Builder<'t, 'a> {
    target: &'t Target<'a>,
    tasks: Tasks,
}

impl<'t, 'a> Builder<'t, 'a> {
    fn function(&self, address: u64) -> Result<&'t Function<'a>, InputError> {
        let function = self.target.function_at(address);
        function.ok_or_else(|| misfit(address, "no function starts there"))
    }

    fn sites(&self, address: u64) -> Result<Vec<Site<'a>>, InputError> {
        let sites = self.target.sites(self.function(address)?);
        sites.map_err(|_| misfit(address, "its code cannot be disassembled"))
    }

    fn task_at(&self, address: u64) -> Option<TaskId> {
        let tasks = self.tasks.rows();
        let index = tasks.binary_search_by_key(&address, |task| task.address);
        index.ok().map(TaskId::new)
    }

    fn listed(&self, address: u64) -> TaskId {
        self.task_at(address)
            .expect("every function that the edits change has a task")
    }

    /// `None` for the original of a function that nothing happens to.
    fn label(&self, address: u64, version: Version) -> Result<Option<Label>, InputError> {
        match self.task_at(address) {
            Some(id) if version < self.tasks[id].versions => Ok(Some(Label::Version(id, version))),
            None if version == 0 => Ok(None),
            _ => Err(misfit(address, "it lacks a version that is called")),
        }
    }

    fn add_branches(&mut self, function: &FunctionEdits) -> Result<(), InputError> {
        let address = function.address;
        let sites = self.sites(address)?;
        let mut branches = Vec::with_capacity(function.sites.len());
        for edit in &function.sites {
            let site = sites.binary_search_by_key(&edit.offset, |site| site.offset);
            let site = sites[site.map_err(|_| misfit(address, "an edit is not at a call"))?];
            let mut destinations = Vec::new();
            match &edit.change {
                Change::Redirect { callee, targets } => {
                    if site.destination != Destination::Function(*callee) {
                        return Err(misfit(address, "a call goes to another function"));
                    }
                    for &version in targets {
                        destinations.push(self.label(*callee, version)?);
                    }
                }
                Change::Hint { function, cold } => {
                    if !calls(self.target, &site, function.symbol) {
                        return Err(misfit(address, "a hinted call is not that allocation"));
                    }
                    let stub = Label::Hint(function);
                    destinations.extend(cold.iter().map(|is_cold| is_cold.then_some(stub)));
                }
            }
            if destinations.len() != function.versions as usize {
                return Err(misfit(address, "a call lacks an entry for some version"));
            }
            let (piece, offset) = self.function(address)?.locate(edit.offset);
            branches.push(Branch {
                piece,
                offset,
                destinations,
                is_to_import: matches!(site.destination, Destination::Import(_)),
            });
        }
        let id = self.listed(address);
        self.tasks[id].branches = branches;
        Ok(())
    }

    fn add_guards(&mut self, guards: &[Guard]) -> Result<(), InputError> {
        let mut sites_of = BTreeMap::new();
        for guard in guards {
            let sites = sites_of.entry(guard.caller);
            let sites = sites.or_insert_with(|| self.sites(guard.caller)).as_ref();
            let sites = sites.map_err(Clone::clone)?;
            let site = sites.binary_search_by_key(&guard.return_offset, Site::end);
            if !site.is_ok_and(|index| sites[index].transfer == Transfer::Call) {
                return Err(misfit(guard.caller, "a guard tests no return address"));
            }
            let caller = self.label(guard.caller, guard.caller_version)?;
            let clone = self.label(guard.callee, guard.target)?;
            if let (Some(Label::Version(task, version)), Some(clone)) = (caller, clone) {
                let (piece, return_offset) =
                    self.function(guard.caller)?.locate(guard.return_offset);
                let callee = self.listed(guard.callee);
                self.tasks[callee].guards.push(GuardTest {
                    caller: Label::of_piece(task, version, piece),
                    return_offset,
                    clone,
                });
            }
        }
        Ok(())
    }

    fn add_bypass(&mut self, bypass: &Bypass) -> Result<(), InputError> {
        let original = self.label(bypass.callee, 0)?;
        let caller = self.listed(bypass.caller);
        let (piece, offset) = self.function(bypass.caller)?.locate(bypass.offset);
        let task = &mut self.tasks[caller];
        let place = (task.branches)
            .binary_search_by_key(&(piece, offset), |branch| (branch.piece, branch.offset));
        if let Err(index) = place {
            let branch = Branch {
                piece,
                offset,
                destinations: vec![original; task.versions as usize],
                is_to_import: false,
            };
            task.branches.insert(index, branch);
        }
        Ok(())
    }
}

/// Whether a site goes to the function of this name, in the target or outside it.
pub fn calls(target: &Target, site: &Site, symbol: &str) -> bool {
    match site.destination {
        Destination::Import(name) => name == symbol.as_bytes(),
        Destination::Function(address) => {
            let callee = target.function_at(address);
            callee.is_some_and(|callee| callee.names.contains(&symbol.as_bytes()))
        }
        Destination::Indirect | Destination::Elsewhere => false,
    }
}

pub fn misfit(address: u64, cause: &str) -> InputError {
    InputError::new(
        Code::RewriteFailed,
        format!("the plan does not fit the function at {address:#x}: {cause}"),
        "report this as a bug in coldcall, and pass --on-error plain until it is fixed",
    )
}
