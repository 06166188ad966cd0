//! Joins the target's twins, resolves their callees, and gives each the frames that a context would show of it.

use std::ops::Range;

use rayon::prelude::*;
use smallvec::SmallVec;

use super::spelling::{Frames, SiteFrame};
use crate::arena::{Arena, Id};
use crate::formats::symbols::SourceFrame;
use crate::hash::{Guid, Map, Set};
use crate::native::matching::disassembly::{Code, Disassembly};
use crate::native::matching::names;
use crate::native::matching::sites::{self, Callee, MachineFunctionId, Position, SiteId};
use crate::native::target::{self, Destination, Transfer};
use crate::profile::AllocationFunction;

/// The instructions of one function that agree in their frames and in what they call.
#[derive(Debug)]
pub struct FramedSite {
    pub function: MachineFunctionId,
    pub transfer: Transfer,
    pub callee: Callee,
    /// The callee's canonical name, unless it is indirect.
    pub callee_name: Option<Guid>,
    pub allocator: Option<&'static AllocationFunction>,
    /// Offsets in the function.
    pub instructions: SmallVec<[Range<u32>; 1]>,
    /// Innermost first, and never empty.
    pub positions: Vec<Position>,
    /// What a context that runs through the site has: its frames, less those known to be missing.
    pub frames: Vec<SiteFrame>,
}

impl FramedSite {
    pub fn into_site(self) -> sites::Site {
        sites::Site {
            function: self.function,
            transfer: self.transfer,
            callee: self.callee,
            allocator: self.allocator,
            instructions: self.instructions,
            positions: self.positions,
        }
    }
}

pub type FramedSites = Arena<SiteId, FramedSite>;

pub fn collect(
    code: &Code,
    frames: &Frames,
    allocators: &[&'static AllocationFunction],
) -> FramedSites {
    let thunks = code.names.iter();
    let thunks = thunks.filter(|(_, name)| names::is_thunk(name.as_bytes()));
    let names = code.functions.par_iter();
    let collector = Collector {
        code,
        frames,
        allocators,
        names: names
            .map(|disassembly| frames.aliases.of_name(disassembly.function.names[0]))
            .collect::<Vec<_>>(),
        thunks: thunks
            .map(|(&guid, _)| frames.aliases.canonical(guid))
            .collect(),
    };
    let functions = code.functions.par_iter().enumerate();
    let sites: Vec<FramedSite> = functions
        .flat_map_iter(|(index, disassembly)| {
            collector.sites_of(MachineFunctionId::new(index), disassembly)
        })
        .collect();
    sites.into()
}

struct Collector<'a> {
    code: &'a Code<'a>,
    frames: &'a Frames<'a>,
    allocators: &'a [&'static AllocationFunction],
    /// The canonical name of each function of `code`.
    names: Vec<Guid>,
    thunks: Set<Guid>,
}

impl Collector<'_> {
    fn sites_of(&self, function: MachineFunctionId, disassembly: &Disassembly) -> Vec<FramedSite> {
        let mut sites: Vec<FramedSite> = Vec::new();
        let mut twins = Map::<_, usize>::default();
        for (instruction, frames) in &disassembly.sites {
            let offsets = instruction.offset..instruction.end();
            let key = (instruction.transfer, instruction.destination, frames);
            if let Some(&twin) = twins.get(&key) {
                sites[twin].instructions.push(offsets);
            } else if let Some(site) = self.site(function, instruction, frames) {
                twins.insert(key, sites.len());
                sites.push(site);
            }
        }
        sites
    }

    fn site(
        &self,
        function: MachineFunctionId,
        instruction: &target::Site,
        frames: &[SourceFrame],
    ) -> Option<FramedSite> {
        let frames: Vec<_> = frames
            .iter()
            .map(|frame| self.frames.of_site(frame))
            .collect();
        let mut site = FramedSite {
            function,
            transfer: instruction.transfer,
            callee: Callee::Outside,
            callee_name: None,
            allocator: None,
            instructions: std::iter::once(instruction.offset..instruction.end()).collect(),
            positions: frames.iter().map(|frame| frame.position).collect(),
            frames,
        };
        self.resolve(&mut site, instruction.destination);
        if site.positions.is_empty() {
            // Without debug info, only a jump between two functions of a chain is of use.
            if site.transfer == Transfer::Call || site.callee == Callee::Allocator {
                return None;
            }
            site.positions.push(Position {
                function: self.names[function.index()],
                line_offset: 0,
                column: instruction.offset,
            });
        }
        self.drop_call_of_part(&mut site);
        self.drop_tail_call_frames(&mut site);
        Some(site)
    }

    fn first_name(&self, function: MachineFunctionId) -> &[u8] {
        self.code.functions[function.index()].function.names[0]
    }

    fn resolve(&self, site: &mut FramedSite, destination: Destination) {
        match destination {
            Destination::Function(address) => {
                let functions = &self.code.functions;
                let found = functions.binary_search_by_key(&address, |code| code.function.address);
                if let Ok(index) = found {
                    site.callee = Callee::Function(MachineFunctionId::new(index));
                    site.callee_name = Some(self.names[index]);
                }
            }
            Destination::Import(name) => {
                let mut allocators = self.allocators.iter().copied();
                site.allocator = allocators.find(|known| known.symbol.as_bytes() == name);
                site.callee_name = Some(self.frames.aliases.of_name(name));
                if site.allocator.is_some() {
                    site.callee = Callee::Allocator;
                }
            }
            Destination::Indirect => site.callee = Callee::Indirect,
            Destination::Elsewhere => {}
        }
    }

    /// The source has no call from a function to a part of itself.
    fn drop_call_of_part(&self, site: &mut FramedSite) {
        let Callee::Function(callee) = site.callee else {
            return;
        };
        let is_whole = |frame: &SiteFrame| Some(frame.position.function) == site.callee_name;
        let name = self.first_name(callee);
        if (names::is_cold_part(name) || names::is_rest(name))
            && let Some(last) = site.frames.iter().position(is_whole)
        {
            site.frames.drain(..=last);
        }
    }

    /// Thunks leave by a tail call, and the profiled executable tells which other functions did.
    fn drop_tail_call_frames(&self, site: &mut FramedSite) {
        let mut callee = site.callee_name;
        site.frames.retain_mut(|frame| {
            let caller = frame.position.function;
            let is_tail_call = callee
                .replace(caller)
                .is_some_and(|callee| self.frames.has_tail_call(caller, callee));
            frame.may_be_missing |= is_tail_call;
            let is_unseen_thunk =
                self.thunks.contains(&caller) && !self.frames.has_function(caller);
            let is_unseen_tail_call = is_tail_call && !self.frames.has_position(frame.position);
            !is_unseen_thunk && !is_unseen_tail_call
        });
    }
}
