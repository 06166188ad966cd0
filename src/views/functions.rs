//! Every function of a heap job, inlined ones too, with the contexts that run through it.

use std::cmp::Reverse;

use rayon::prelude::*;
use serde::Serialize;

use super::amounts::Amounts;
use super::search::{self, Spellings};
use super::stacks::{Level, Stacks};
use crate::analysis::HeapAnalysis;
use crate::arena::{Arena, Id, Lists};
use crate::error::{Code, InputError};
use crate::hash::{Guid, Map};
use crate::program::{ContextId, FunctionId};
use crate::replay::ledger::EntryId;

define_id!(
    /// A function of the program or of the profile, in the order of meeting.
    MetId
);

#[derive(Serialize)]
pub struct FunctionRow {
    #[serde(flatten)]
    spellings: Spellings,
    /// A context counts once, however often it recurs.
    #[serde(flatten)]
    amounts: Amounts,
    /// Whether the graphs have some of its contexts.
    planned: bool,
    #[serde(skip)]
    id: MetId,
}

impl AsRef<Spellings> for FunctionRow {
    fn as_ref(&self) -> &Spellings {
        &self.spellings
    }
}

pub struct Functions {
    /// Heaviest first.
    pub rows: Vec<FunctionRow>,
    of_entry: Lists<EntryId, MetId>,
}

/// The functions that a name means.
pub struct Meant {
    /// Heaviest first.
    pub guids: Vec<Guid>,
    /// Whether a context runs through one of them.
    pub contexts: Arena<EntryId, bool>,
}

#[derive(Default)]
struct Met {
    guid: Guid,
    amounts: Amounts,
    planned: bool,
    latest: Option<EntryId>,
}

#[derive(Default)]
struct Gatherer {
    ids: Map<Guid, MetId>,
    met: Arena<MetId, Met>,
}

impl Gatherer {
    fn meet(&mut self, guid: Guid) -> MetId {
        let new = || Met {
            guid,
            ..Met::default()
        };
        *self.ids.entry(guid).or_insert_with(|| self.met.push(new()))
    }
}

impl Functions {
    pub fn new(analysis: &HeapAnalysis, stacks: Stacks) -> Self {
        let program = &analysis.program;
        let mut gatherer = Gatherer::default();
        for function in program.functions.rows() {
            gatherer.meet(function.guid);
        }
        let drawn = drawn_functions(analysis);
        let mut of_entry = Lists::default();
        let mut distinct = Vec::new();
        for (id, entry) in stacks.ledger.entries.iter() {
            let in_stack = stacks.levels(entry).filter_map(|level| match level {
                Level::In(guid) => Some(guid),
                _ => None,
            });
            let in_graph = entry.context.map_or(&[][..], |context| &drawn[context]);
            for guid in in_stack.chain(in_graph.iter().map(|&id| program.functions[id].guid)) {
                let function = gatherer.meet(guid);
                let met = &mut gatherer.met[function];
                if met.latest.replace(id) != Some(id) {
                    met.amounts.add(entry);
                    met.planned |= entry.context.is_some();
                    distinct.push(function);
                }
            }
            of_entry.push(distinct.drain(..));
        }

        let names = stacks.names;
        let row = |(place, met): (usize, &Met)| FunctionRow {
            spellings: Spellings::new(met.guid, names.mangled(met.guid)),
            amounts: met.amounts,
            planned: met.planned,
            id: MetId::new(place),
        };
        let mut rows: Vec<_> = gatherer
            .met
            .rows()
            .par_iter()
            .enumerate()
            .map(row)
            .collect::<Vec<_>>();
        rows.sort_by_key(|row| Reverse(row.amounts.bytes));
        Self { rows, of_entry }
    }

    pub fn meant_by(&self, name: &str) -> Result<Meant, InputError> {
        let places = search::meant_by(&self.rows, name);
        if places.is_empty() {
            return Err(InputError::new(
                Code::NotFound,
                format!("the program has no function {name:?}"),
                "give a GUID or a whole name; a search of the job's functions finds them by any part",
            ));
        }
        let mut is_meant = Arena::<MetId, bool>::filled(false, self.rows.len());
        for &place in &places {
            is_meant[self.rows[place].id] = true;
        }
        let guids = places.iter().map(|&place| self.rows[place].spellings.guid);
        let runs_through = |(_, met): (_, &[MetId])| met.iter().any(|&id| is_meant[id]);
        Ok(Meant {
            guids: guids.collect(),
            contexts: self.of_entry.iter().map(runs_through).collect(),
        })
    }
}

/// The functions on each context's path in the graph. A stack lacks those that made a tail call.
fn drawn_functions(analysis: &HeapAnalysis) -> Lists<ContextId, FunctionId> {
    let program = &analysis.program;
    let mut pairs = Vec::new();
    if let Some(stage) = analysis.stages.stages.first() {
        for (path, contexts) in stage.contexts.iter() {
            for node in &stage.paths[path] {
                let function = node.site.function(program);
                pairs.extend(contexts.iter().map(|&context| (context, function)));
            }
        }
    }
    Lists::grouped(program.contexts.len(), pairs.iter().copied())
}
