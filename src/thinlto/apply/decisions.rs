//! Lays a plan over the summaries of its functions, and refuses one that does not fit them.

use std::collections::VecDeque;

use super::document::{Call, Function, Plan};
use super::folding;
use crate::error::{Code, InputError};
use crate::hash::{Guid, Map, StackHash, guid};
use crate::program::ModuleId;
use crate::thinlto::Objects;
use crate::thinlto::bitcode::hint;
use crate::thinlto::linking::Linking;
use crate::thinlto::objects::{DefinitionId, Module, ModuleHash};

const MOST_VERSIONS: usize = 100_000;

/// What the back end is told about one copy of a function. Every inner list has an entry for each version.
#[derive(Clone)]
pub struct Decisions {
    /// Parallel to the summary's call sites.
    pub sites: Vec<Vec<u64>>,
    pub tail_calls: Vec<(Guid, Vec<u64>)>,
    /// Parallel to the summary's allocations.
    pub hints: Vec<Vec<u64>>,
}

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
    plan: &Plan,
    objects: &Objects,
) -> Result<(Linking, Map<Guid, Planned>), InputError> {
    let mut listed = Listed::default();
    let guids = plan.functions.iter().map(|function| {
        listed
            .add(function, objects)
            .map_err(|cause| refusal(function, cause))
    });
    let guids = guids.collect::<Result<Vec<_>, _>>()?;
    let linking = Linking::new(objects, &listed.modules);
    let planned = plan.functions.iter().zip(guids).map(|(function, guid)| {
        Ok((
            guid,
            listed
                .lay_over(function, guid, objects, &linking)
                .map_err(|cause| refusal(function, cause))?,
        ))
    });
    let planned = planned.collect::<Result<_, InputError>>()?;
    Ok((linking, planned))
}

enum Misfit {
    /// The plan contradicts itself.
    Malformed(String),
    /// The plan is for other objects.
    Foreign(String),
}

fn refusal(function: &Function, misfit: Misfit) -> InputError {
    match misfit {
        Misfit::Malformed(cause) => {
            InputError::new(Code::BadPlan, cause, "give a plan as coldcall wrote it")
        }
        Misfit::Foreign(cause) => InputError::new(
            Code::ForeignPlan,
            cause,
            "make the plan from these same objects",
        ),
    }
    .at(format!("function {}", label(function)))
}

fn label(function: &Function) -> &str {
    function
        .guid
        .as_deref()
        .filter(|_| function.name.is_empty())
        .unwrap_or(&function.name)
}

/// The functions of a plan.
#[derive(Default)]
struct Listed<'a> {
    versions: Map<Guid, usize>,
    modules: Map<Guid, ModuleId>,
    /// A local function's GUID is not the hash of its name.
    by_name: Map<&'a str, Vec<Guid>>,
}

impl<'a> Listed<'a> {
    fn add(&mut self, function: &'a Function, objects: &Objects) -> Result<Guid, Misfit> {
        let id = match &function.guid {
            Some(digits) => digits
                .parse()
                .map_err(|_| Misfit::Malformed(format!("its guid {digits:?} is not a number")))?,
            None => function
                .name
                .parse()
                .unwrap_or_else(|_| guid(&function.name)),
        };
        let count = function.versions;
        if !(1..=MOST_VERSIONS).contains(&count) {
            return Err(Misfit::Malformed(format!(
                "it has {count} versions, not 1 to {MOST_VERSIONS}"
            )));
        }
        let targets = function.calls.iter().map(|call| call.targets.len());
        if targets
            .chain(
                function
                    .allocations
                    .iter()
                    .map(|allocation| allocation.hints.len()),
            )
            .any(|row| row != count)
        {
            return Err(Misfit::Malformed(format!(
                "a list of targets or hints does not have its {count} versions"
            )));
        }
        if self.versions.insert(id, count).is_some() {
            return Err(Misfit::Malformed("it is listed twice".into()));
        }
        if let Some(digits) = &function.module {
            let hash = parse_hash(digits)
                .ok_or_else(|| Misfit::Malformed("its module is not 40 hex digits".into()))?;
            let absent = || Misfit::Foreign(format!("none of the objects is its module {digits}"));
            self.modules
                .insert(id, objects.module_with(hash).ok_or_else(absent)?);
        }
        self.by_name.entry(&function.name).or_default().push(id);
        Ok(id)
    }

    fn lay_over(
        &self,
        function: &Function,
        id: Guid,
        objects: &Objects,
        linking: &Linking,
    ) -> Result<Planned, Misfit> {
        let copy = linking
            .find(id)
            .and_then(|name| linking.function(name))
            .filter(|(module, _)| self.modules.get(&id).is_none_or(|named| named == module));
        let (module, definition) =
            copy.ok_or_else(|| Misfit::Foreign("the objects do not define it".into()))?;
        let (versions, summary) = (
            function.versions,
            &objects.modules[module].definitions[definition],
        );
        let mut rows = Rows::default();
        for call in &function.calls {
            rows.entry(self.key(call, module, linking)?)
                .or_default()
                .push_back(call.targets.clone());
        }
        let mut left = rows.clone();
        let mut decisions = lay_calls(&mut left, versions, objects, linking, module, definition);
        if let Some((callee, frames)) = left
            .iter()
            .filter(|(_, rows)| !rows.is_empty())
            .map(|(key, _)| key)
            .min()
        {
            return Err(Misfit::Foreign(format!(
                "its object has no such call to {callee} with frames {frames:?}"
            )));
        }
        let (listed, real) = (function.allocations.len(), summary.allocations.len());
        decisions.hints = match listed {
            0 => vec![vec![hint::NONE; versions]; real],
            _ if listed == real => function
                .allocations
                .iter()
                .map(|row| row.hints.iter().map(|&hint| hint as u64).collect())
                .collect(),
            _ => {
                return Err(Misfit::Foreign(format!(
                    "it has {listed} allocations here and {real} in its object"
                )));
            }
        };
        if versions > 1 && !summary.has_records() && decisions.tail_calls.is_empty() {
            return Err(Misfit::Foreign(
                "clang clones a function only for a call or allocation, and it has none".into(),
            ));
        }
        folding::keep_versions_apart(&mut decisions, versions);
        Ok(Planned {
            name: label(function).into(),
            module,
            definition,
            versions,
            decisions,
            rows,
        })
    }

    fn key(
        &self,
        call: &Call,
        caller_module: ModuleId,
        linking: &Linking,
    ) -> Result<(Guid, Vec<StackHash>), Misfit> {
        let callee = call.callee.parse().unwrap_or_else(|_| {
            let named = self
                .by_name
                .get(&*call.callee)
                .map_or(&[][..], Vec::as_slice);
            let beside = named.iter().find(|id| {
                self.modules
                    .get(id)
                    .is_none_or(|&module| module == caller_module)
            });
            beside.copied().unwrap_or_else(|| guid(&call.callee))
        });
        let callee = linking
            .find(callee)
            .and_then(|name| linking.aliasee(name))
            .map_or(callee, |name| linking.guids()[name]);
        let versions = self.versions.get(&callee).map_or(1, |&count| count as u64);
        if let Some(target) = call.targets.iter().find(|&&target| target >= versions) {
            return Err(Misfit::Malformed(format!(
                "it calls version {target} of {}, which has {versions}",
                call.callee
            )));
        }
        let frames = call.frames.iter().map(|frame| {
            frame.parse().map_err(|_| {
                Misfit::Foreign(format!(
                    "its frame {frame:?} is not a stack id of an object"
                ))
            })
        });
        Ok((callee, frames.collect::<Result<_, _>>()?))
    }
}

fn parse_hash(digits: &str) -> Option<ModuleHash> {
    let words = (0..digits.len())
        .step_by(8)
        .map(|at| u32::from_str_radix(digits.get(at..at + 8)?, 16).ok());
    words.collect::<Option<Vec<_>>>()?.try_into().ok()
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
        let (ours, theirs) = (
            contexts(&objects.modules[self.module], self.definition),
            contexts(&objects.modules[id], copy),
        );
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
fn contexts(module: &Module, copy: DefinitionId) -> Vec<Vec<(bool, Vec<StackHash>)>> {
    let context = |id| {
        (
            module.contexts[id].cold,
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

impl Decisions {
    pub fn targets(&self) -> impl Iterator<Item = &Vec<u64>> + Clone {
        self.sites
            .iter()
            .chain(self.tail_calls.iter().map(|(_, targets)| targets))
    }

    pub fn change_nothing(&self) -> bool {
        self.targets().flatten().all(|&target| target == 0)
            && !self.hints.iter().flatten().any(|&hint| hint == hint::COLD)
    }
}
