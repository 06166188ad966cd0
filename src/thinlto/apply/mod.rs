//! Writes a plan into distributed ThinLTO indexes.
//!
//! Clang's back end validates nothing: it pairs records with instructions by position, and a wrong record ends in a
//! crash, an undefined symbol or a wrong hint. So the plan is checked against the objects, and each index against both.

mod decisions;

mod folding;
mod resolve;
#[cfg(test)]
mod tests;

use decisions::Decisions;
use resolve::Planned;

use crate::error::{Code, InputError};
use crate::hash::{Guid, Map};
use crate::plan::document::Document;
use crate::program::ModuleId;
use crate::thinlto::Objects;
use crate::thinlto::bitcode::hint;
use crate::thinlto::bitcode::index::{Allocation, Index, IndexedFunction, Site, Values};
use crate::thinlto::linking::Linking;
use crate::thinlto::objects::{ARCHIVE_REMEDY, DefinitionId, Linkage};

const SAME_LINK: &str = "plan again with the *.thinlto.bc files among the inputs, so that the plan uses the linked copies";

/// A plan that has been checked against its objects.
pub struct Rewriter<'a> {
    objects: &'a Objects,
    linking: Linking,
    planned: Map<Guid, Planned>,
}

impl<'a> Rewriter<'a> {
    pub fn new(plan_json: &[u8], objects: &'a Objects) -> Result<Self, InputError> {
        let (linking, planned) = resolve::resolve(&Document::parse(plan_json)?, objects)?;
        Ok(Self {
            objects,
            linking,
            planned,
        })
    }

    pub fn clones(&self) -> usize {
        self.planned
            .values()
            .map(|function| function.versions - 1)
            .sum()
    }

    /// The index with the plan's decisions in place of any that it had.
    pub fn rewrite(&self, name: &str, bytes: &[u8]) -> Result<Vec<u8>, InputError> {
        let mut index = Index::read(bytes).map_err(|error| error.in_file(name))?;
        self.edit(&mut index)
            .and_then(|()| index.write())
            .map_err(|error| error.in_file(name))
    }

    fn edit(&self, index: &mut Index) -> Result<(), InputError> {
        if let Some(member) = index.archive_members().next() {
            let cause = format!(
                "the link took {member} from a static library, and clang's back end cannot read it there"
            );
            return Err(InputError::new(Code::ArchivedObject, cause, ARCHIVE_REMEDY));
        }
        let modules = index.modules.iter().map(|module| {
            let cause = format!(
                "the index is from another build: none of the objects is its module {}",
                module.path
            );
            let remedy =
                "give all the objects that were linked, and link again after compiling again";
            self.objects
                .module_with(module.hash)
                .ok_or_else(|| InputError::new(Code::ForeignIndex, cause, remedy))
        });
        let modules = modules.collect::<Result<Vec<_>, _>>()?;
        let copies = self.copies_of_planned_functions(&modules);
        for function in &mut index.functions {
            clear(function);
            let module = modules[function.module];
            let Some(planned) = self.planned.get(&function.guid) else {
                continue;
            };
            let Some(&copy) = copies.get(&(module, function.guid)) else {
                continue;
            };
            let decisions = if module == planned.module {
                self.check_prevailing(function, planned)?;
                planned.decisions.clone()
            } else if self.objects.modules[module].definitions[copy].linkage == Linkage::Local {
                continue;
            } else if function.linkage != Linkage::AvailableExternally {
                if function.has_records() {
                    let outcome = format!("takes it from {}", self.objects.modules[module].name);
                    return Err(self.other_copy(planned, &outcome));
                }
                continue;
            } else {
                let decisions =
                    planned.for_discarded_copy(self.objects, &self.linking, module, copy);
                if decisions.change_nothing() {
                    continue;
                }
                self.restore_records(function, module, copy, &mut index.values);
                decisions
            };
            write(function, decisions, &mut index.values);
        }
        Ok(())
    }

    fn copies_of_planned_functions(
        &self,
        modules: &[ModuleId],
    ) -> Map<(ModuleId, Guid), DefinitionId> {
        let copies = modules.iter().flat_map(|&id| {
            let module = &self.objects.modules[id];
            module
                .definitions
                .iter()
                .map(move |(copy, definition)| ((id, module.symbols[definition.symbol].guid), copy))
        });
        copies
            .filter(|((_, guid), _)| self.planned.contains_key(guid))
            .collect()
    }

    fn check_prevailing(
        &self,
        function: &IndexedFunction,
        planned: &Planned,
    ) -> Result<(), InputError> {
        let definition = &self.objects.modules[planned.module].definitions[planned.definition];
        if definition.is_discarded(function.linkage, function.has_records()) {
            return Err(self.other_copy(planned, "discards that copy"));
        }
        if (function.sites.len(), function.allocations.len())
            != (definition.sites.len(), definition.allocations.len())
        {
            let cause = format!(
                "the index and the object differ in the calls and allocations of {}",
                planned.name
            );
            return Err(InputError::new(
                Code::ForeignIndex,
                cause,
                "link again with -Wl,--thinlto-index-only",
            ));
        }
        Ok(())
    }

    fn other_copy(&self, planned: &Planned, outcome: &str) -> InputError {
        let (name, module) = (&planned.name, &self.objects.modules[planned.module].name);
        InputError::new(
            Code::OtherCopy,
            format!("the plan is for {name} in {module}, but the link {outcome}"),
            SAME_LINK,
        )
    }

    /// The thin link drops the records of a copy that does not prevail.
    fn restore_records(
        &self,
        function: &mut IndexedFunction,
        module: ModuleId,
        copy: DefinitionId,
        values: &mut Values,
    ) {
        let module = &self.objects.modules[module];
        let definition = &module.definitions[copy];
        function.sites = Vec::from_iter(definition.sites.ids().map(|site| {
            Site {
                callee: values.function(module.symbols[module.site_callees[site]].guid),
                frames: module.site_frames[site]
                    .iter()
                    .map(|&frame| values.frame(module.frames[frame]))
                    .collect(),
                targets: Vec::new(),
            }
        }));
        function.allocations = Vec::from_iter(
            definition
                .allocations
                .ids()
                .map(|_| Allocation::new(Vec::new())),
        );
    }
}

/// Leaves the records as a link without disambiguation writes them.
fn clear(function: &mut IndexedFunction) {
    function.sites.retain(|site| !site.frames.is_empty());
    for site in function.sites.iter_mut() {
        site.targets = vec![0];
    }
    for allocation in function.allocations.iter_mut() {
        allocation.hints = vec![hint::NONE];
    }
}

fn write(function: &mut IndexedFunction, decisions: Decisions, values: &mut Values) {
    for (site, targets) in function.sites.iter_mut().zip(decisions.sites) {
        site.targets = targets;
    }
    for (allocation, hints) in function.allocations.iter_mut().zip(decisions.hints) {
        allocation.hints = hints;
    }
    for (callee, targets) in decisions.tail_calls {
        function.sites.push(Site {
            callee: values.function(callee),
            frames: Vec::new(),
            targets,
        });
    }
}
