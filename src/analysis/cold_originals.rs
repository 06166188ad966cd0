//! Tells of the functions whose original hints cold, although they have notcold callers.
//!
//! A call that cannot be redirected runs the original. If only cold chains come that way, a plan makes
//! the original cold and sends the notcold callers to a clone:
//!
//! ```text
//! load   ─(indirect)─► make   ─► new: cold
//! serve  ────────────► make.1 ─► new: notcold
//! ```
//!
//! That is right for the profiled run. But a caller that is added later, or that did not run, gets the
//! original too, and so the cold hint.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use super::options::{ColdOriginals, Options, Planner};
use crate::arena::Arena;
use crate::demangle::short_name;
use crate::error::{Warning, WarningCode};
use crate::program::{ContextId, FunctionId, Program};
use crate::replay::Outcome;

const FUNCTIONS_SHOWN: usize = 5;

/// Gives the contexts that the option costs their own outcome. `needs` comes from replay.
pub fn blame_option(
    outcomes: &mut Arena<ContextId, Outcome>,
    needs: &[(ContextId, FunctionId)],
    options: &Options,
) {
    if options.cold_originals == ColdOriginals::Allow {
        return;
    }
    for &(context, _) in needs {
        if matches!(outcomes[context], Outcome::Planner | Outcome::Recursion) {
            outcomes[context] = Outcome::ColdOriginal;
        }
    }
}

pub fn warning(
    outcomes: &Arena<ContextId, Outcome>,
    needs: &[(ContextId, FunctionId)],
    program: &Program,
    options: &Options,
) -> Option<Warning> {
    let mut by_function = BTreeMap::<FunctionId, u64>::new();
    for &(context, function) in needs
        .iter()
        .filter(|&&(context, _)| outcomes[context] == Outcome::Hinted)
    {
        let bytes = by_function.entry(function).or_default();
        *bytes = bytes.saturating_add(program.contexts[context].bytes);
    }
    let total = by_function.values().copied().reduce(u64::saturating_add)?;
    let mut functions = Vec::from_iter(by_function);
    functions.sort_by_key(|&(_, bytes)| Reverse(bytes));
    let describe = |&(function, bytes): &(FunctionId, u64)| match &program.functions[function] {
        unnamed if unnamed.name.is_empty() => format!("{:#x} ({bytes} bytes)", unnamed.guid),
        named => format!("{:.80} ({bytes} bytes)", short_name(&named.name)),
    };
    let mut names = Vec::from_iter(functions.iter().take(FUNCTIONS_SHOWN).map(describe)).join(", ");
    if functions.len() > FUNCTIONS_SHOWN {
        names += &format!(" and {} more", functions.len() - FUNCTIONS_SHOWN);
    }
    let message = format!(
        "{total} bytes are hinted by making the originals of these functions cold, so a caller that the profile never saw gets the cold hint too: {names}"
    );
    let remedy = match options.planner {
        Planner::Partition => {
            "profile every use of them, or give those bytes up with cold_originals=forbid"
        }
        Planner::Classic => {
            "profile every use of them, or use the partition planner with cold_originals=forbid"
        }
    };
    Some(Warning::new(WarningCode::ColdOriginals, message, remedy))
}
