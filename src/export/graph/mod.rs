//! The graph of allocations and calls at each stage of planning.

mod capture;
mod describe;
mod select;

pub use capture::{capture_graph, trace_plan};
pub use describe::GraphView;
pub use select::select;

use crate::arena::{Arena, Lists};
use crate::program::Site;
use crate::program::{ContextId, End};

define_id!(PathId);

pub const STAGES: [&str; 5] = [
    "postbuild",
    "cloned",
    "aftermerge",
    "clonefuncassign",
    "final",
];

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Node {
    pub site: Site,
    /// The site's clone; from `clonefuncassign` on, its function's version.
    pub copy: u32,
}

/// One stage, as the trimmed path that each context takes. Any part of the graph can be drawn from that.
#[derive(Debug, Default, PartialEq)]
pub struct Stage {
    /// The allocation first.
    pub paths: Lists<PathId, Node>,
    pub contexts: Lists<PathId, ContextId>,
    pub ends: Arena<PathId, End>,
    /// Each path's hint, once a plan has given one.
    pub cold: Arena<PathId, bool>,
}

#[derive(Debug, Default, PartialEq)]
pub struct Stages {
    /// In the order of [`STAGES`].
    pub stages: Vec<Stage>,
    /// Callers with their callees, sorted.
    pub backedges: Vec<(Site, Site)>,
}
