//! What the decisions made of each context, found by making them again.
//!
//! ```text
//! before                    after inlining 2 at call site 0 of 1
//! 1                         kept
//! ├─ call site 0: 2         inlined into 1
//! │  └─ call site 0: 4      kept, now at call site 1 of 1
//! └─ call site 0: 3         lost with the call site
//! ```

use super::transform::{Removal, edit};
use super::{Decision, Effect, NodeId, Tree};
use crate::arena::Arena;
use crate::error::InputError;

/// Its ids are those of the tree before the decisions. Decisions count from 0.
#[derive(Clone, Debug, PartialEq)]
pub enum Fate {
    Kept {
        /// With the call site. `None` for a root.
        caller: Option<(NodeId, u32)>,
        counters: Vec<u64>,
    },
    Inlined {
        decision: usize,
        into: NodeId,
    },
    Lost {
        decision: usize,
    },
}

pub fn fates(before: &Tree, effects: &[Effect]) -> Result<Arena<NodeId, Fate>, InputError> {
    let mut tree = before.clone();
    let decisions = Vec::from_iter(effects.iter().map(Effect::decision));
    let (_, removals) = edit(&mut tree, &decisions)?;

    let mut callers = Arena::filled(None, tree.nodes.len());
    for (id, node) in tree.nodes.iter() {
        for target in &node.targets {
            callers[target.node] = Some((id, target.callsite));
        }
    }
    let mut fates = Arena::default();
    for id in tree.nodes.ids() {
        fates.push(Fate::Kept {
            caller: callers[id],
            counters: std::mem::take(&mut tree.nodes[id].counters),
        });
    }
    // Latest first, since a context that was inlined is lost with the one that it is in.
    for Removal {
        node,
        decision,
        into,
    } in removals.into_iter().rev()
    {
        fates[node] = match into.map(|into| (into, &fates[into])) {
            Some((_, lost @ Fate::Lost { .. })) => lost.clone(),
            Some((into, _)) => Fate::Inlined { decision, into },
            None => Fate::Lost { decision },
        };
    }
    Ok(fates)
}

impl Effect {
    /// A decision that has this effect, with nothing left to a default.
    pub fn decision(&self) -> Decision {
        Decision {
            op: self.op,
            caller: self.caller.clone(),
            callsite: self.callsite,
            callee: self.callee.clone(),
            caller_callsites: Some(self.first_callsite),
            counters: Some(self.counters.clone()),
            callsites: Some(self.callsites.clone()),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::ctxprof::apply;
    use crate::formats::ctxprof::Inputs;

    #[test]
    fn a_context_is_kept_inlined_or_lost() {
        let profile = "Contexts: [{Guid: 1, TotalRootEntryCount: 1, Counters: [10], Callsites: [
            [{Guid: 2, Counters: [7, 5], Callsites: [[{Guid: 4, Counters: [3]}]]}, {Guid: 3, Counters: [3]}]]}]";
        let mut inputs = Inputs::default();
        inputs.add("profile", profile.as_bytes()).unwrap();
        let (_, before) = inputs.profile.unwrap();
        let decision = Decision {
            caller: "1".into(),
            callee: "2".into(),
            ..Decision::default()
        };
        let effects = apply(&mut before.clone(), &[decision]).unwrap();
        let root = NodeId(0);
        let expected = [
            Fate::Kept {
                caller: None,
                counters: vec![10, 5],
            },
            Fate::Inlined {
                decision: 0,
                into: root,
            },
            Fate::Kept {
                caller: Some((root, 1)),
                counters: vec![3],
            },
            Fate::Lost { decision: 0 },
        ];
        assert_eq!(fates(&before, &effects).unwrap().rows(), expected);
    }
}
