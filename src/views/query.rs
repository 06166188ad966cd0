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

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, clap::Args)]
#[cfg_attr(feature = "service", derive(utoipa::IntoParams), into_params(parameter_in = Query))]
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
    /// Keep the heaviest contexts that fit in this many nodes
    #[arg(long, value_name = "NODES")]
    pub max_nodes: Option<u32>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "service", derive(utoipa::IntoParams), into_params(parameter_in = Query))]
pub struct ListQuery {
    /// Rows on a page: 50 unless given, at most 1000
    pub limit: Option<u32>,
    /// The `next_cursor` of the page before
    pub cursor: Option<String>,
    /// Only rows with this outcome; `missed` means every outcome that loses cold bytes
    pub outcome: Option<String>,
    /// Only rows of the allocation with this id
    pub allocation: Option<u32>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "service", derive(utoipa::IntoParams), into_params(parameter_in = Query))]
pub struct SweepQuery {
    /// Values of `cold_lifetime`, separated by commas; chosen from the profile unless given
    pub lifetimes: Option<String>,
    /// Values of `cold_density`, likewise
    pub densities: Option<String>,
    /// Values of `max_clones`, likewise
    pub budgets: Option<String>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "service", derive(utoipa::IntoParams), into_params(parameter_in = Query))]
pub struct IcicleQuery {
    /// Keep this many of the heaviest nodes: 2000 unless given
    pub max_nodes: Option<u32>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "service", derive(utoipa::IntoParams), into_params(parameter_in = Query))]
pub struct DiffQuery {
    /// Rows in each list: 50 unless given, at most 1000
    pub limit: Option<u32>,
}

pub(super) fn invalid_query(cause: impl Into<String>, remedy: impl Into<String>) -> InputError {
    InputError::new(Code::InvalidQuery, cause, remedy)
}
