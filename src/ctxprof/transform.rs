//! Applies decisions to a tree. Each visits its caller's contexts, and no others but those that it discards.

use std::ops::Range;

use serde::{Deserialize, Serialize};

use super::decisions::{Renumbering, Shape, function_named};
use super::{Decision, Node, NodeId, Operation, Target, Tree, position};
use crate::arena::Arena;
use crate::error::{Code, InputError};
use crate::hash::{Guid, Map};

/// The most counters and indices that all decisions may add. Inlining two functions into each other doubles them.
const MOST_GROWTH: usize = 1 << 28;

/// What one decision did. Reports and stored results have it in this form.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Effect {
    pub op: Operation,
    pub caller: String,
    pub callsite: u32,
    pub callee: String,
    /// The callee's counter `counters[i]` is now the caller's `first_counter + i`.
    pub counters: Vec<u32>,
    /// `None` if the caller is not in the profile.
    pub first_counter: Option<usize>,
    /// The callee's call site `callsites[i]` is now the caller's `first_callsite + i`.
    pub callsites: Vec<u32>,
    pub first_callsite: u32,
    /// The caller's contexts, and those of them in which the call site had the callee as a target.
    pub contexts: usize,
    pub contexts_with_callee: usize,
    /// Contexts whose counts are now nowhere.
    pub lost_contexts: usize,
    /// The entries of a promotion's fallback passed 2^64.
    pub wrapped: bool,
}

impl Effect {
    /// The caller and the callee.
    pub fn functions(&self) -> (Guid, Guid) {
        let guid = |name| function_named(name).expect("the decision was accepted");
        (guid(&self.caller), guid(&self.callee))
    }
}

/// A context that a decision took out of the tree.
pub(super) struct Removal {
    pub node: NodeId,
    pub decision: usize,
    /// The context that it was inlined into. `None` if its counts are lost.
    pub into: Option<NodeId>,
}

pub fn apply(tree: &mut Tree, decisions: &[Decision]) -> Result<Vec<Effect>, InputError> {
    let (effects, _) = edit(tree, decisions)?;
    tree.renumber();
    Ok(effects)
}

/// Leaves every node its id.
pub(super) fn edit(
    tree: &mut Tree,
    decisions: &[Decision],
) -> Result<(Vec<Effect>, Vec<Removal>), InputError> {
    let mut editor = Editor::new(tree);
    let mut effects = Vec::new();
    for (index, decision) in decisions.iter().enumerate() {
        let remedy = "correct it, in the numbering that the decisions before it leave";
        let refusal = |cause| InputError::new(Code::BadDecision, cause, remedy).at(position(index));
        editor.decision = index;
        effects.push(editor.decide(decision).map_err(refusal)?);
    }
    Ok((effects, editor.removals))
}

#[derive(Default)]
struct Function {
    shape: Shape,
    /// Ancestors first, which moving a subtree up keeps true. Some may have been removed since.
    contexts: Vec<NodeId>,
}

/// A node that is no longer in the tree is left without counters.
struct Editor<'a> {
    nodes: &'a mut Arena<NodeId, Node>,
    functions: Map<Guid, Function>,
    growth: usize,
    /// The index of the present one.
    decision: usize,
    removals: Vec<Removal>,
}

impl<'a> Editor<'a> {
    fn new(tree: &'a mut Tree) -> Self {
        let mut functions = Map::<Guid, Function>::default();
        for (id, node) in tree.nodes.iter() {
            let Function { shape, contexts } = functions.entry(node.guid).or_default();
            shape.counters = Some(node.counters.len());
            shape.callsites = shape
                .callsites
                .max(node.targets.last().map_or(0, |target| target.callsite + 1));
            contexts.push(id);
        }
        for (&guid, counters) in tree
            .roots
            .values()
            .flat_map(|root| &root.unhandled)
            .chain(&tree.flat)
        {
            functions
                .entry(guid)
                .or_default()
                .shape
                .counters
                .get_or_insert(counters.len());
        }
        Self {
            nodes: &mut tree.nodes,
            functions,
            growth: 0,
            decision: 0,
            removals: Vec::new(),
        }
    }

    fn decide(&mut self, decision: &Decision) -> Result<Effect, String> {
        let (caller, callee) = decision.functions()?;
        let shape = |guid| {
            self.functions
                .get(&guid)
                .map(|function| function.shape)
                .unwrap_or_default()
        };
        let before = shape(caller);
        let Renumbering {
            base,
            counters,
            callsites,
        } = decision.renumbering(before, shape(callee), caller == callee)?;
        let (new_counters, new_callsites) = match decision.op {
            Operation::Inline => (counters.len(), callsites.len()),
            Operation::Promote => (2, 1),
        };

        let mut contexts = std::mem::take(&mut self.functions.entry(caller).or_default().contexts);
        contexts.retain(|&id| !self.nodes[id].counters.is_empty());
        self.growth += (contexts.len() + 1) * new_counters + new_callsites;
        if self.growth > MOST_GROWTH {
            return Err(format!(
                "the decisions so far add more than {MOST_GROWTH} counters and call sites"
            ));
        }
        let moves = callsites.iter().copied().zip(base..).collect();
        let mut effect = Effect {
            op: decision.op,
            caller: decision.caller.clone(),
            callsite: decision.callsite,
            callee: decision.callee.clone(),
            counters,
            first_counter: before.counters,
            callsites,
            first_callsite: base,
            ..Effect::default()
        };
        for &context in &contexts {
            // This same decision may have discarded it, below an earlier context.
            if !self.nodes[context].counters.is_empty() {
                let (site, target) = self.find(context, decision.callsite, callee);
                effect.contexts += 1;
                effect.contexts_with_callee += usize::from(target.is_some());
                match decision.op {
                    Operation::Inline => self.inline(context, site, target, &moves, &mut effect),
                    Operation::Promote => self.promote(context, site, target, &mut effect),
                }
            }
        }
        let counters = before.counters.map(|count| count + new_counters);
        self.functions.insert(
            caller,
            Function {
                shape: Shape {
                    counters,
                    callsites: base + new_callsites as u32,
                },
                contexts,
            },
        );
        Ok(effect)
    }

    /// Where a call site's targets lie among a context's, and where the callee does.
    fn find(&self, context: NodeId, callsite: u32, callee: Guid) -> (Range<usize>, Option<usize>) {
        let targets = &self.nodes[context].targets;
        let site = targets.partition_point(|target| target.callsite < callsite)
            ..targets.partition_point(|target| target.callsite <= callsite);
        let found = targets[site.clone()]
            .binary_search_by_key(&callee, |target| self.nodes[target.node].guid);
        (site.clone(), found.ok().map(|offset| site.start + offset))
    }

    fn inline(
        &mut self,
        context: NodeId,
        site: Range<usize>,
        target: Option<usize>,
        moves: &Map<u32, u32>,
        effect: &mut Effect,
    ) {
        let Some(target) = target else {
            return self.nodes[context]
                .counters
                .extend(effect.counters.iter().map(|_| 0));
        };
        let absorbed = self.nodes[context].targets[target].node;
        let callee = std::mem::take(&mut self.nodes[absorbed]);
        let caller = &mut self.nodes[context];
        caller.counters.extend(
            effect
                .counters
                .iter()
                .map(|&index| callee.counters[index as usize]),
        );
        effect.lost_contexts += usize::from(callee.guid == caller.guid);
        self.removals.push(Removal {
            node: absorbed,
            decision: self.decision,
            into: (callee.guid != caller.guid).then_some(context),
        });

        let mut lost = Vec::from_iter(
            caller
                .targets
                .drain(site)
                .map(|target| target.node)
                .filter(|&node| node != absorbed),
        );
        let kept = caller.targets.len();
        for Target { callsite, node } in callee.targets {
            match moves.get(&callsite) {
                Some(&callsite) => caller.targets.push(Target { callsite, node }),
                None => lost.push(node),
            }
        }
        // The new indices are above all the old ones, and a stable sort keeps each call site's GUIDs in order.
        caller.targets[kept..].sort_by_key(|target| target.callsite);
        while let Some(node) = lost.pop() {
            lost.extend(
                std::mem::take(&mut self.nodes[node])
                    .targets
                    .iter()
                    .map(|target| target.node),
            );
            effect.lost_contexts += 1;
            self.removals.push(Removal {
                node,
                decision: self.decision,
                into: None,
            });
        }
    }

    fn promote(
        &mut self,
        context: NodeId,
        site: Range<usize>,
        target: Option<usize>,
        effect: &mut Effect,
    ) {
        let entries =
            |position: usize| self.nodes[self.nodes[context].targets[position].node].counters[0];
        let direct = target.map_or(0, entries);
        let fallback: u128 = site
            .filter(|&position| Some(position) != target)
            .map(entries)
            .map(u128::from)
            .sum();
        effect.wrapped |= fallback > u64::MAX.into();
        let caller = &mut self.nodes[context];
        caller.counters.extend([direct, fallback as u64]);
        if let Some(position) = target {
            let Target { node, .. } = caller.targets.remove(position);
            caller.targets.push(Target {
                callsite: effect.first_callsite,
                node,
            });
        }
    }
}
