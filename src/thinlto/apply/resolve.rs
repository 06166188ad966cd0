//! Lays a plan over the summaries of its functions, and refuses one that does not fit them.

use std::collections::VecDeque;

use super::decisions::Decisions;
use super::folding;
use crate::error::{Code, InputError};
use crate::hash::{self, Guid, Map, StackHash};
use crate::plan::document::{Call, Document, Function, Hint, Reference};
use crate::profile::AllocType;
use crate::program::ModuleId;
use crate::thinlto::Objects;
use crate::thinlto::bitcode::hint;
use crate::thinlto::linking::Linking;
use crate::thinlto::objects::{DefinitionId, Module};

/// A function of the plan, with the copy of it that was planned.
pub struct Planned {
    pub name: String,
    pub module: ModuleId,
    pub definition: DefinitionId,
    pub versions: usize,
    pub decisions: Decisions,
    rows: Rows,
}

/// The plan's targets by callee and frames. Twins have a row each.
type Rows = Map<(Guid, Vec<StackHash>), VecDeque<Vec<u64>>>;

pub fn resolve(
    plan: &Document,
    objects: &Objects,
) -> Result<(Linking, Map<Guid, Planned>), InputError> {
    let resolver = Resolver::new(plan, objects)?;
    plan.validate_with(|caller, call| resolver.callee(caller, call))?;
    let mut planned = Map::default();
    for function in &plan.functions {
        let laid = resolver
            .lay_over(function)
            .map_err(|error| function.locate(error))?;
        planned.insert(function.id(), laid);
    }
    Ok((resolver.linking, planned))
}

fn foreign_plan(cause: impl Into<String>) -> InputError {
    InputError::new(
        Code::ForeignPlan,
        cause,
        "make the plan from these same objects",
    )
}

struct Resolver<'a> {
    objects: &'a Objects,
    linking: Linking,
    /// The copies that the plan names.
    modules: Map<Guid, ModuleId>,
    /// A local function's GUID is not the hash of its name.
    by_name: Map<&'a str, Vec<Guid>>,
}

impl<'a> Resolver<'a> {
    fn new(plan: &'a Document, objects: &'a Objects) -> Result<Self, InputError> {
        let mut modules = Map::default();
        let mut by_name: Map<&str, Vec<Guid>> = Map::default();
        for function in &plan.functions {
            by_name
                .entry(&function.name)
                .or_default()
                .push(function.id());
            if let Some(digits) = &function.module
                && let Some(hash) = hash::parse_module_digits(digits)
            {
                let absent = || {
                    function.locate(foreign_plan(format!(
                        "none of the objects is its module {digits}"
                    )))
                };
                modules.insert(function.id(), objects.module_with(hash).ok_or_else(absent)?);
            }
        }
        let linking = Linking::new(objects, &modules);
        Ok(Self {
            objects,
            linking,
            modules,
            by_name,
        })
    }

    fn planned_copy(&self, function: Guid) -> Option<(ModuleId, DefinitionId)> {
        let (module, definition) = self.linking.function(self.linking.find(function)?)?;
        let is_named_copy = self
            .modules
            .get(&function)
            .is_none_or(|&named| named == module);
        is_named_copy.then_some((module, definition))
    }

    /// The function that a call leads to, through any alias.
    fn callee(&self, caller: &Function, call: &Call) -> Guid {
        let named = match &call.callee {
            Reference::Name(name) => self.listed_beside(caller, name),
            Reference::Id(_) => None,
        };
        let callee = named.unwrap_or_else(|| call.callee.id());
        let aliasee = self
            .linking
            .find(callee)
            .and_then(|name| self.linking.aliasee(name));
        aliasee.map_or(callee, |name| self.linking.guids()[name])
    }

    /// The plan's function of this name that the caller's module would mean.
    fn listed_beside(&self, caller: &Function, name: &str) -> Option<Guid> {
        let (caller_module, _) = self.planned_copy(caller.id())?;
        let is_beside = |id: &Guid| {
            self.modules
                .get(id)
                .is_none_or(|&module| module == caller_module)
        };
        self.by_name.get(name)?.iter().copied().find(is_beside)
    }

    fn lay_over(&self, function: &Function) -> Result<Planned, InputError> {
        let copy = self.planned_copy(function.id());
        let (module, definition) =
            copy.ok_or_else(|| foreign_plan("the objects do not define it"))?;
        let summary = &self.objects.modules[module].definitions[definition];
        let versions = function.versions as usize;

        let rows = self.rows(function)?;
        let mut left = rows.clone();
        let mut decisions = lay_calls(
            &mut left,
            versions,
            self.objects,
            &self.linking,
            module,
            definition,
        );
        left.retain(|_, rows| !rows.is_empty());
        if let Some((callee, frames)) = left.keys().min() {
            return Err(foreign_plan(format!(
                "its object has no such call to {callee} with frames {frames:?}"
            )));
        }
        decisions.hints = hints(function, summary.allocations.len())?;
        if versions > 1 && !summary.has_records() && decisions.tail_calls.is_empty() {
            return Err(foreign_plan(
                "clang clones a function only for a call or allocation, and it has none",
            ));
        }
        folding::keep_versions_apart(&mut decisions, versions);
        Ok(Planned {
            name: function.label(),
            module,
            definition,
            versions,
            decisions,
            rows,
        })
    }

    fn rows(&self, function: &Function) -> Result<Rows, InputError> {
        let mut rows = Rows::default();
        for call in &function.calls {
            let frames = call.frames.iter().map(stack_id).collect::<Result<_, _>>()?;
            let targets = call.targets.iter().map(|&target| target.into()).collect();
            rows.entry((self.callee(function, call), frames))
                .or_default()
                .push_back(targets);
        }
        Ok(rows)
    }
}

fn stack_id(frame: &Reference) -> Result<StackHash, InputError> {
    match frame {
        Reference::Id(id) => Ok(*id),
        Reference::Name(label) => Err(foreign_plan(format!(
            "its frame {label:?} is not a stack id of an object"
        ))),
    }
}

/// The summary's codes for the hints of a function that has `real` allocations.
fn hints(function: &Function, real: usize) -> Result<Vec<Vec<u64>>, InputError> {
    let code = |hint: &Hint| match hint {
        Hint::None => hint::NONE,
        Hint::NotCold => hint::NOT_COLD,
        Hint::Cold => hint::COLD,
        Hint::Hot => hint::HOT,
    };
    match function.allocations.len() {
        0 => Ok(vec![vec![hint::NONE; function.versions as usize]; real]),
        listed if listed == real => Ok(function
            .allocations
            .iter()
            .map(|allocation| allocation.hints.iter().map(code).collect())
            .collect()),
        listed => Err(foreign_plan(format!(
            "it has {listed} allocations here and {real} in its object"
        ))),
    }
}

/// Takes from `rows` the targets of one copy's calls. A call without a row goes to version 0.
fn lay_calls(
    rows: &mut Rows,
    versions: usize,
    objects: &Objects,
    linking: &Linking,
    id: ModuleId,
    copy: DefinitionId,
) -> Decisions {
    let module = &objects.modules[id];
    let callee = |symbol| {
        linking
            .callee(id, module, symbol)
            .map(|name| linking.guids()[name])
    };
    let sites = module.definitions[copy].sites.ids().map(|site| {
        let frames = Vec::from_iter(
            module.site_frames[site]
                .iter()
                .map(|&frame| module.frames[frame]),
        );
        let callee = callee(module.site_callees[site]);
        callee
            .and_then(|callee| rows.get_mut(&(callee, frames))?.pop_front())
            .unwrap_or_else(|| vec![0; versions])
    });
    let sites = sites.collect();

    let mut tail_calls: Vec<(Guid, Vec<u64>)> = Vec::new();
    for edge in module.edges[copy].iter().filter(|edge| edge.tail) {
        let Some(callee) = callee(edge.callee) else {
            continue;
        };
        let Some(targets) = rows
            .get_mut(&(callee, Vec::new()))
            .and_then(VecDeque::pop_front)
        else {
            continue;
        };
        // The back end looks an alias up by its aliasee only where the module defines both.
        for name in [callee, module.symbols[edge.callee].guid] {
            if tail_calls.iter().all(|&(listed, _)| listed != name) {
                tail_calls.push((name, targets.clone()));
            }
        }
    }
    Decisions {
        sites,
        tail_calls,
        hints: Vec::new(),
    }
}

impl Planned {
    /// Version 0's decisions, for a copy that the link discards. The back end may still inline that copy into the
    /// callers in its module, which would otherwise miss them.
    pub fn for_discarded_copy(
        &self,
        objects: &Objects,
        linking: &Linking,
        id: ModuleId,
        copy: DefinitionId,
    ) -> Decisions {
        let first =
            |rows: &VecDeque<Vec<u64>>| rows.iter().map(|targets| vec![targets[0]]).collect();
        let mut rows = self
            .rows
            .iter()
            .map(|(key, rows)| (key.clone(), first(rows)))
            .collect();
        let mut decisions = lay_calls(&mut rows, 1, objects, linking, id, copy);
        // A summary names an allocation by nothing but its contexts.
        let ours = contexts(&objects.modules[self.module], self.definition);
        let theirs = contexts(&objects.modules[id], copy);
        let hint = |position: usize| {
            if ours == theirs {
                self.decisions.hints[position][0]
            } else {
                hint::NONE
            }
        };
        decisions.hints = (0..theirs.len())
            .map(|position| vec![hint(position)])
            .collect();
        decisions
    }
}

/// The trimmed contexts of each allocation of a copy.
fn contexts(module: &Module, copy: DefinitionId) -> Vec<Vec<(AllocType, Vec<StackHash>)>> {
    let context = |id| {
        (
            module.contexts[id].alloc_type,
            module.context_frames[id]
                .iter()
                .map(|&frame| module.frames[frame])
                .collect(),
        )
    };
    module.definitions[copy]
        .allocations
        .ids()
        .map(|id| module.allocations[id].ids().map(context).collect())
        .collect()
}
