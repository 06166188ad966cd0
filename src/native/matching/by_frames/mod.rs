//! Matches a profile of one build to the code of another, by the source positions that they share.
//!
//! ```text
//! spelling      spell the frames of both builds alike, `gcc_names` included
//! moves         find the profile's frames again: after an edit by `profile::alignment`, in GCC's code `by_line`
//! framed_sites  give each site the frames that a context through it would have
//! identity      is the profile of this target at all?
//! search        for each context, the paths of sites by which it can run, in `steps`
//! pathless      why a context has no path
//! ```

mod by_line;
mod compare;
mod framed_sites;
mod gcc_names;
mod identity;
mod moves;
mod pathless;
mod search;
mod site_lookup;
mod spelling;
mod steps;
#[cfg(test)]
mod tests;

use rayon::prelude::*;

use super::Settings;
use super::disassembly::Code;
use super::matches::{ContextMatch, Fit, Matches, Path};
use super::sites::Site;
use crate::arena::Id;
use crate::error::{Warning, WarningCode};
use crate::profile::{AllocationFunction, Profile, SampleId};
use framed_sites::FramedSite;
use pathless::Reasons;
use search::{Found, MOST_PATHS, Search};
use site_lookup::SiteIndex;
use spelling::{Fate, Frames, Stack};

/// `None` if the profile is of another program.
pub fn find(
    code: &Code,
    profile: &Profile,
    settings: Settings,
    warnings: &mut Vec<Warning>,
) -> Option<Matches> {
    let frames = aligned_frames(profile, code, settings.allocators);
    let mut sites = framed_sites::collect(code, &frames, settings.allocators);
    let (is_described, index) = rayon::join(
        || identity::is_described(profile, code, &frames, &sites),
        || SiteIndex::new(&sites),
    );
    if !is_described {
        return None;
    }

    let reasons = Reasons::new(&index);
    let match_context = |number: usize| {
        let id = SampleId::new(number);
        let sample = &profile.samples[id];
        let stack = frames.stack(id);
        let alloc_type = settings.classification.types[id];
        let found =
            Search::new(&index, &stack, settings.tail_call_depth).run(alloc_type, sample.obstacle);
        let is_abandoned = found.paths.iter().any(|path| path.is_abandoned);
        let fit = fit(&found, frames.worst_fate(id));
        let paths = if found.paths.is_empty() {
            Err(reasons.explain(&found, &stack, sample.obstacle))
        } else {
            Ok(with_rest(found.paths, &stack))
        };
        (ContextMatch { paths, fit }, is_abandoned)
    };
    let samples = (0..profile.samples.len()).into_par_iter();
    let (of_sample, abandoned): (Vec<_>, Vec<bool>) = samples.map(match_context).unzip();
    warnings.extend(too_many_paths(&abandoned));

    let sites: Vec<Site> = sites
        .rows_mut()
        .drain(..)
        .map(FramedSite::into_site)
        .collect();
    Some(Matches {
        sites: sites.into(),
        of_sample: of_sample.into(),
        is_edited: identity::is_edited(profile, code, &frames),
        profiled: frames.profiled_locations(),
    })
}

fn aligned_frames<'p>(
    profile: &'p Profile,
    code: &Code,
    allocators: &[&AllocationFunction],
) -> Frames<'p> {
    let mut frames = Frames::new(profile, code, allocators);
    frames.follow(&moves::find(profile, code, &frames));
    frames
}

fn fit(found: &Found, worst_fate: Fate) -> Fit {
    match worst_fate {
        _ if found.is_unmatched || found.is_dead_end => Fit::Unmatched,
        Fate::InPlace => Fit::Exact,
        _ => Fit::Aligned,
    }
}

/// Gives each path the frames of the stack that it leaves unexplained.
fn with_rest(paths: Vec<search::Path>, stack: &Stack) -> Vec<Path> {
    let complete = |path: search::Path| {
        let rest = &stack.frames[path.explained..];
        let is_open = path.is_abandoned || stack.is_cut_short && rest.is_empty();
        Path {
            sites: path.sites,
            rest: (!is_open).then(|| rest.iter().map(|frame| frame.position).collect()),
        }
    };
    paths.into_iter().map(complete).collect()
}

fn too_many_paths(abandoned: &[bool]) -> Option<Warning> {
    let count = abandoned
        .iter()
        .filter(|&&is_abandoned| is_abandoned)
        .count();
    (count > 0).then(|| {
        Warning::new(
            WarningCode::TooManyPaths,
            format!(
                "{count} contexts can run through more than {MOST_PATHS} sequences of calls, so their outer frames were ignored"
            ),
            "profile the same source, built with -fno-optimize-sibling-calls",
        )
    })
}
