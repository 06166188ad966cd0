//! Finds sites by their frames and by their callees.

use std::ops::Range;

use rayon::prelude::*;
use smallvec::SmallVec;

use super::framed_sites::FramedSites;
use super::spelling::ContextFrame;
use crate::hash::{Guid, Map, Set};
use crate::native::matching::sites::{Callee, MachineFunctionId, Position, SiteId};
use crate::native::target::Transfer;

type SiteList = SmallVec<[SiteId; 4]>;

/// A site that explains a context's frames up to `end`.
#[derive(Clone, Copy, Debug)]
pub struct Match {
    pub site: SiteId,
    pub end: usize,
}

pub struct SiteIndex<'a> {
    pub sites: &'a FramedSites,
    /// The sites that have frames, sorted by them. Those that start alike are therefore a range.
    sorted: Vec<SiteId>,
    by_first_frame: Map<Position, Range<usize>>,
    /// By callee, and by each function in the site's frames.
    mentioning: Map<(Callee, Guid), SiteList>,
    /// The sites whose first frame is merged, by callee and by that frame's function.
    merged: Map<(Callee, Guid), SiteList>,
    /// The sites that leave no frame in a context, by callee.
    frameless: Map<Callee, SiteList>,
    jumps_from: Map<MachineFunctionId, SiteList>,
    jumps_to: Map<Callee, SiteList>,
    functions_in_frames: Set<Guid>,
}

impl<'a> SiteIndex<'a> {
    pub fn new(sites: &'a FramedSites) -> Self {
        let mut index = Self {
            sites,
            sorted: Vec::new(),
            by_first_frame: Map::default(),
            mentioning: Map::default(),
            merged: Map::default(),
            frameless: Map::default(),
            jumps_from: Map::default(),
            jumps_to: Map::default(),
            functions_in_frames: Set::default(),
        };
        for id in sites.ids() {
            index.add(id);
        }
        let positions = |id: SiteId| sites[id].frames.iter().map(|frame| frame.position);
        index
            .sorted
            .par_sort_by(|&a, &b| positions(a).cmp(positions(b)));
        for (place, &id) in index.sorted.iter().enumerate() {
            let first = sites[id].frames[0].position;
            index
                .by_first_frame
                .entry(first)
                .or_insert(place..place)
                .end = place + 1;
        }
        index
    }

    fn add(&mut self, id: SiteId) {
        let site = &self.sites[id];
        if site.transfer == Transfer::Jump {
            self.jumps_from.entry(site.function).or_default().push(id);
            self.jumps_to.entry(site.callee).or_default().push(id);
        }
        let Some(first) = site.frames.first() else {
            self.frameless.entry(site.callee).or_default().push(id);
            return;
        };
        self.sorted.push(id);
        if first.is_merged() {
            let key = (site.callee, first.position.function);
            self.merged.entry(key).or_default().push(id);
        }
        for frame in &site.frames {
            let function = frame.position.function;
            let list = self.mentioning.entry((site.callee, function)).or_default();
            if list.is_empty() {
                self.functions_in_frames.insert(function);
            }
            if list.last() != Some(&id) {
                list.push(id);
            }
        }
    }

    /// The sites whose frames are exactly those from `start` on. Where the stack ends, a site may have more.
    pub fn exact_matches(&self, stack: &[ContextFrame], start: usize) -> SmallVec<[Match; 4]> {
        let mut matches = SmallVec::new();
        let first = stack.get(start).map(|frame| frame.position);
        let Some(range) = first.and_then(|first| self.by_first_frame.get(&first)) else {
            return matches;
        };
        let mut alike = &self.sorted[range.clone()];
        let mut end = start + 1;
        while !alike.is_empty() {
            let depth = end - start;
            let Some(next) = stack.get(end) else {
                matches.extend(alike.iter().map(|&site| Match { site, end }));
                break;
            };
            let frame_of = |site: SiteId| {
                let frame = self.sites[site].frames.get(depth);
                frame.map(|frame| frame.position)
            };
            let complete = alike.iter().take_while(|&&site| frame_of(site).is_none());
            matches.extend(complete.map(|&site| Match { site, end }));
            let wanted = Some(next.position);
            alike = &alike[alike.partition_point(|&site| frame_of(site) < wanted)..];
            alike = &alike[..alike.partition_point(|&site| frame_of(site) == wanted)];
            end += 1;
        }
        matches
    }

    pub fn mentioning(&self, callee: Callee, function: Guid) -> &[SiteId] {
        listed(self.mentioning.get(&(callee, function)))
    }

    pub fn merged_in(&self, callee: Callee, function: Guid) -> &[SiteId] {
        listed(self.merged.get(&(callee, function)))
    }

    pub fn frameless(&self, callee: Callee) -> &[SiteId] {
        listed(self.frameless.get(&callee))
    }

    pub fn jumps_from(&self, function: MachineFunctionId) -> &[SiteId] {
        listed(self.jumps_from.get(&function))
    }

    pub fn jumps_to(&self, callee: Callee) -> &[SiteId] {
        listed(self.jumps_to.get(&callee))
    }

    /// Whether any site has a frame in this function.
    pub fn has_function(&self, function: Guid) -> bool {
        self.functions_in_frames.contains(&function)
    }
}

fn listed(list: Option<&SiteList>) -> &[SiteId] {
    list.map_or(&[], SmallVec::as_slice)
}
