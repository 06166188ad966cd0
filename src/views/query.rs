//! What can be asked of a finished job.

use serde::{Deserialize, Serialize};

use crate::error::{Code, InputError};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum View {
    Program,
    Graph(GraphFormat, GraphQuery),
    Allocations(ListQuery),
    Contexts(ListQuery),
    Profile(ProfileFormat),
    /// A contextual profile's counters, summed for each function.
    Flat,
    Sweep(SweepQuery),
    /// The heaviest stacks as one tree, outermost frame first.
    Icicle(IcicleQuery),
    Functions(FunctionQuery),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum GraphFormat {
    Dot,
    Json,
    Svg,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum ProfileFormat {
    Indexed,
    Yaml,
    Pprof,
    Folded,
    Ctxprof,
}

#[derive(
    Clone, Debug, Default, PartialEq, Serialize, Deserialize, clap::Args, utoipa::IntoParams,
)]
#[into_params(parameter_in = Query)]
pub struct GraphQuery {
    /// postbuild, cloned, aftermerge, clonefuncassign or final (the default); for a contextual profile, before or after
    #[arg(long)]
    pub stage: Option<String>,
    /// Draw only the contexts of the allocation with this id
    #[arg(long, value_name = "ID")]
    pub allocation: Option<u32>,
    /// Draw only the context with this id
    #[arg(long, value_name = "ID")]
    pub context: Option<u32>,
    /// Draw only the contexts that run through this function: a GUID, a mangled name or a short demangled one
    #[arg(long, value_name = "NAME")]
    pub function: Option<String>,
    /// Draw only the contexts under the icicle's frame with this id
    #[arg(skip)]
    pub frame: Option<String>,
    /// Also draw the context with this id, and mark it
    #[arg(skip)]
    pub lit: Option<u32>,
    /// Keep the heaviest contexts that fit in this many nodes
    #[arg(long, value_name = "NODES")]
    #[param(format = Int64, maximum = 4294967295.0)]
    pub max_nodes: Option<u32>,
}

impl GraphQuery {
    pub(super) fn needs_heap_profile(&self) -> bool {
        self.allocation.or(self.context).or(self.lit).is_some() || self.frame.is_some()
    }
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, utoipa::IntoParams)]
#[into_params(parameter_in = Query)]
pub struct ListQuery {
    /// Rows on a page: 50 unless given, at most 1000
    pub limit: Option<u32>,
    /// The `next_cursor` of the page before
    pub cursor: Option<String>,
    /// Only rows with this outcome; `missed` means every outcome that loses cold bytes
    pub outcome: Option<String>,
    /// Only rows of the allocation with this id
    pub allocation: Option<u32>,
    /// Only rows with contexts that run through this function: a GUID, a mangled name or a short demangled one
    pub function: Option<String>,
    /// Only rows with contexts under the icicle's frame with this id
    pub frame: Option<String>,
    /// In place of a cursor: the page that holds the row with this id, if the list has it
    pub containing: Option<u32>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, utoipa::IntoParams)]
#[into_params(parameter_in = Query)]
pub struct FunctionQuery {
    /// Any part of a mangled or demangled name, in any case, or a whole GUID
    pub search: Option<String>,
    /// Rows on a page: 50 unless given, at most 1000
    pub limit: Option<u32>,
    /// The `next_cursor` of the page before
    pub cursor: Option<String>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, utoipa::IntoParams)]
#[into_params(parameter_in = Query)]
pub struct SweepQuery {
    /// Values of `cold_lifetime`, separated by commas; chosen from the profile unless given
    pub lifetimes: Option<String>,
    /// Values of `cold_density`, likewise
    pub densities: Option<String>,
    /// Values of `max_clones`, likewise
    pub budgets: Option<String>,
    /// Also find the fewest clones that hint this share of the ceiling, from 0 to 100
    pub target_percent: Option<f64>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, utoipa::IntoParams)]
#[into_params(parameter_in = Query)]
pub struct IcicleQuery {
    /// Keep this many of the heaviest nodes: 2000 unless given
    #[param(format = Int64, maximum = 4294967295.0)]
    pub max_nodes: Option<u32>,
    /// What makes a node heavy: bytes (the default), cold_bytes, missed_bytes, or for a recording idle_bytes
    pub width: Option<String>,
    /// Only the stacks that run through this function: a GUID, a mangled name or a short demangled one
    pub function: Option<String>,
    /// Only the frame with this id, its callers and its callees
    pub frame: Option<String>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, utoipa::IntoParams)]
#[into_params(parameter_in = Query)]
pub struct DiffQuery {
    /// Rows in each list: 50 unless given, at most 1000
    pub limit: Option<u32>,
}

pub(super) fn invalid_query(cause: impl Into<String>, remedy: impl Into<String>) -> InputError {
    InputError::new(Code::InvalidQuery, cause, remedy)
}
