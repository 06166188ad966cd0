//! Says why the search found no path for a context.

use super::search::Found;
use super::site_lookup::SiteIndex;
use super::spelling::Stack;
use crate::hash;
use crate::native::matching::sites::Callee;
use crate::profile::{C_ALLOCATORS, Obstacle};
use crate::program::Placement;

pub struct Reasons<'a> {
    index: &'a SiteIndex<'a>,
    has_large_code_model: bool,
}

impl<'a> Reasons<'a> {
    pub fn new(index: &'a SiteIndex) -> Self {
        let sites = index.sites.rows();
        let indirect = sites.iter().filter(|site| site.callee == Callee::Indirect);
        let indirect = indirect.count();
        Self {
            index,
            // With `-mcmodel=large` every call goes through a register. No other build has nine in ten such calls.
            has_large_code_model: indirect > 0 && 10 * indirect >= 9 * sites.len(),
        }
    }

    pub fn explain(&self, found: &Found, stack: &Stack, obstacle: Option<Obstacle>) -> Placement {
        let innermost = stack.frames.first();
        let is_in_target =
            innermost.is_some_and(|frame| self.index.has_function(frame.position.function));
        if found.is_elsewhere && self.starts_at_c_allocator(stack) {
            return Placement::UnhintedFunction;
        }
        match obstacle {
            None | Some(Obstacle::NotOperatorNew) if self.has_large_code_model && is_in_target => {
                Placement::IndirectAllocation
            }
            Some(
                Obstacle::NotOperatorNew
                | Obstacle::NoDebugInfo
                | Obstacle::Unloaded
                | Obstacle::Runtime,
            ) => Placement::Obstructed,
            Some(Obstacle::ModuleNotUploaded) => Placement::InAnotherModule,
            None if found.is_elsewhere || !is_in_target => Placement::InAnotherModule,
            None => Placement::NoMatchingSite,
        }
    }

    /// An indexed profile does not say which function allocated, but the target's call does.
    fn starts_at_c_allocator(&self, stack: &Stack) -> bool {
        let allocators = C_ALLOCATORS.map(|name| Some(hash::guid(name)));
        let matches = self.index.exact_matches(&stack.frames, 0);
        let mut sites = matches.iter().map(|found| &self.index.sites[found.site]);
        sites.any(|site| site.allocator.is_none() && allocators.contains(&site.callee_name))
    }
}
