//! A heap analysis with the tables that its views share.

use std::cmp::Reverse;
use std::sync::OnceLock;

use super::functions::{Functions, Meant};
use super::names::{FrameIndex, Names};
use super::stacks::Stacks;
use crate::analysis::HeapAnalysis;
use crate::arena::{Arena, Lists};
use crate::error::InputError;
use crate::profile::recording::Recording;
use crate::profile::{Profile, SampleId, split};
use crate::replay::ledger::{EntryId, Ledger, SiteId};

pub struct HeapViews {
    pub analysis: HeapAnalysis,
    ledger: OnceLock<Ledger>,
    frame_index: OnceLock<FrameIndex>,
    rankings: OnceLock<Rankings>,
    functions: OnceLock<Functions>,
    touch_rates: OnceLock<Arena<SampleId, f64>>,
}

pub struct Rankings {
    pub heaviest_first: Vec<EntryId>,
    pub by_site: Lists<SiteId, EntryId>,
}

impl HeapViews {
    pub fn new(analysis: HeapAnalysis) -> Self {
        Self {
            analysis,
            ledger: OnceLock::new(),
            frame_index: OnceLock::new(),
            rankings: OnceLock::new(),
            functions: OnceLock::new(),
            touch_rates: OnceLock::new(),
        }
    }

    pub fn ledger(&self) -> &Ledger {
        self.ledger.get_or_init(|| self.analysis.ledger())
    }

    pub(super) fn names(&self) -> Names<'_> {
        let program = &self.analysis.program;
        let profile = self.analysis.profile.as_ref();
        let index = self
            .frame_index
            .get_or_init(|| FrameIndex::new(program, profile));
        Names {
            program,
            profile,
            index,
        }
    }

    pub(super) fn stacks(&self) -> Stacks<'_> {
        Stacks {
            names: self.names(),
            ledger: self.ledger(),
        }
    }

    pub(super) fn rankings(&self) -> &Rankings {
        self.rankings.get_or_init(|| {
            let Ledger { entries, sites, .. } = self.ledger();
            let mut heaviest_first: Vec<EntryId> = entries.ids().collect();
            heaviest_first.sort_by_cached_key(|&id| Reverse(entries[id].bytes));
            let by_site =
                Lists::grouped(*sites, entries.iter().map(|(id, entry)| (entry.site, id)));
            Rankings {
                heaviest_first,
                by_site,
            }
        })
    }

    pub(super) fn functions(&self) -> &Functions {
        self.functions
            .get_or_init(|| Functions::new(&self.analysis, self.stacks()))
    }

    pub(super) fn recording(&self) -> Option<&Recording> {
        self.analysis.profile.as_ref()?.recording.as_ref()
    }

    /// `None` unless the profile is a recording.
    pub(super) fn touch_rate(&self, sample: SampleId) -> Option<f64> {
        let recording = self.recording()?;
        Some(
            self.touch_rates
                .get_or_init(|| split::touch_rates(recording))[sample],
        )
    }

    /// What a query's `function` means, if it has one.
    pub(super) fn functions_named(&self, name: Option<&str>) -> Result<Option<Meant>, InputError> {
        name.map(|name| self.functions().meant_by(name)).transpose()
    }

    /// Roughly its bytes in memory, once every table is built.
    pub fn weight(&self) -> usize {
        let HeapAnalysis {
            profile,
            classification,
            program,
            plan,
            unplanned,
            stages,
            ..
        } = &self.analysis;
        let mut bytes = profile.as_ref().map_or(0, Profile::weight);
        bytes += size_of_val(classification.types.rows());
        bytes += size_of_val(classification.weights.rows());
        for function in program.functions.rows() {
            bytes += 300 + 5 * function.name.len();
        }
        for stage in &stages.stages {
            bytes += 12 * stage.paths.items().len() + 4 * stage.contexts.items().len();
        }
        let stack_frames = profile
            .as_ref()
            .map_or(program.context_frames.items().len(), |profile| {
                profile.stacks.items().len()
            });
        let ids = stack_frames
            + program.context_frames.items().len()
            + program.call_frames.items().len()
            + plan.targets.items().len();
        let small_rows = program.calls.len() + program.frames.len();
        let large_rows = program.contexts.len() + unplanned.len() + program.frame_labels.len();
        bytes + 4 * ids + 24 * small_rows + 80 * large_rows
    }
}
