use std::collections::BTreeMap;

use proptest::prelude::*;

use super::*;
use crate::formats::bitstream::tests::seeded;

const FUNCTIONS: u64 = 4;
const CALLSITES: u32 = 3;

/// A context as the rules describe it, for a model that copies and recurses freely.
#[derive(Clone, Debug, PartialEq)]
struct Context {
    guid: Guid,
    counters: Vec<u64>,
    targets: BTreeMap<(u32, Guid), Context>,
}

impl Context {
    fn of(tree: &Tree, id: NodeId) -> Self {
        let Node {
            guid,
            counters,
            targets,
        } = &tree.nodes[id];
        let targets = targets.iter().map(|target| {
            (
                (target.callsite, tree.nodes[target.node].guid),
                Self::of(tree, target.node),
            )
        });
        Self {
            guid: *guid,
            counters: counters.clone(),
            targets: targets.collect(),
        }
    }

    fn build(&self, builder: &mut TreeBuilder) -> NodeId {
        let targets = self.targets.iter().map(|(&(callsite, _), target)| Target {
            callsite,
            node: target.build(builder),
        });
        let targets = targets.collect();
        builder
            .node(self.guid, self.counters.clone(), targets)
            .unwrap()
    }

    /// Takes the lists and the base from what the real implementation reported.
    fn redo(&mut self, effect: &Effect) {
        if self.guid.to_string() == effect.caller {
            let callee = effect.callee.parse().unwrap();
            let target = self.targets.remove(&(effect.callsite, callee));
            let counter = |index: u32| {
                target
                    .as_ref()
                    .map_or(0, |target| target.counters[index as usize])
            };
            if effect.op == Operation::Promote {
                let others = self
                    .targets
                    .iter()
                    .filter(|((callsite, _), _)| *callsite == effect.callsite);
                self.counters
                    .extend([counter(0), others.map(|(_, other)| other.counters[0]).sum()]);
                self.targets
                    .extend(target.map(|target| ((effect.first_callsite, callee), target)));
            } else {
                self.counters
                    .extend(effect.counters.iter().map(|&index| counter(index)));
                if let Some(target) = target {
                    self.targets
                        .retain(|&(callsite, _), _| callsite != effect.callsite);
                    self.targets.extend(target.targets.into_iter().filter_map(
                        |((old, guid), moved)| {
                            let offset = effect.callsites.iter().position(|&kept| kept == old)?;
                            Some(((effect.first_callsite + offset as u32, guid), moved))
                        },
                    ));
                }
            }
        }
        for target in self.targets.values_mut() {
            target.redo(effect);
        }
    }
}

fn context() -> impl Strategy<Value = Context> {
    let leaf = || {
        (0..FUNCTIONS, any::<[u8; FUNCTIONS as usize]>()).prop_map(|(guid, counters)| Context {
            guid,
            counters: counters[..=guid as usize]
                .iter()
                .map(|&counter| counter.into())
                .collect(),
            targets: BTreeMap::new(),
        })
    };
    leaf().prop_recursive(5, 60, 5, move |inner| {
        (leaf(), prop::collection::vec((0..CALLSITES, inner), 0..6)).prop_map(
            |(context, targets)| Context {
                targets: targets
                    .into_iter()
                    .map(|(callsite, target)| ((callsite, target.guid), target))
                    .collect(),
                ..context
            },
        )
    })
}

/// Small trees in which a few functions call each other, themselves included. Every function has a flat entry.
pub fn tree() -> impl Strategy<Value = Tree> {
    let flat = || {
        prop::collection::btree_map(
            any::<u64>().prop_map(|guid| guid | 8),
            prop::collection::vec(0..1u64 << 40, 1..4),
            0..3,
        )
    };
    (
        prop::collection::vec((context(), 0..5u64, flat()), 0..3),
        flat(),
    )
        .prop_map(|(roots, mut flat)| {
            let mut builder = TreeBuilder::default();
            for (context, total, unhandled) in
                BTreeMap::from_iter(roots.into_iter().map(|root| (root.0.guid, root))).into_values()
            {
                let node = context.build(&mut builder);
                builder.root(node, total, unhandled).unwrap();
            }
            flat.extend((0..FUNCTIONS).map(|guid| (guid, vec![1; guid as usize + 1])));
            builder.finish(flat)
        })
}

fn decision() -> impl Strategy<Value = Decision> {
    let callsites =
        prop::option::of(prop::sample::subsequence(vec![0, 1, 2, 3, 4], 0..5).prop_shuffle());
    (
        any::<bool>(),
        0..FUNCTIONS,
        0..CALLSITES + 2,
        0..FUNCTIONS,
        callsites,
    )
        .prop_map(|(promote, caller, callsite, callee, callsites)| Decision {
            op: if promote {
                Operation::Promote
            } else {
                Operation::Inline
            },
            callsites: callsites.filter(|_| !promote && caller != callee),
            ..inline(caller, callsite, callee)
        })
}

fn inline(caller: Guid, callsite: u32, callee: Guid) -> Decision {
    Decision {
        caller: caller.to_string(),
        callsite,
        callee: callee.to_string(),
        ..Decision::default()
    }
}

proptest! {
    #![proptest_config(seeded(400))]

    #[test]
    fn agrees_with_a_model_that_visits_the_whole_tree(mut tree in tree(), decisions in prop::collection::vec(decision(), 0..8)) {
        let roots = |tree: &Tree| Vec::from_iter(tree.roots.values().map(|root| Context::of(tree, root.node)));
let mut model = roots(&tree);
let before = tree.nodes.len();
        let effects = apply(&mut tree, &decisions).unwrap();
        for effect in effects.iter() { for root in model.iter_mut() { root.redo(effect); } }
        prop_assert_eq!(roots(&tree), model);

        let absorbed = effects.iter().filter(|effect| effect.op == Operation::Inline && effect.caller != effect.callee);
        let gone = absorbed.map(|effect| effect.contexts_with_callee).chain(effects.iter().map(|effect| effect.lost_contexts));
        prop_assert_eq!(tree.nodes.len() + gone.sum::<usize>(), before);
    }

    #[test]
    fn promoting_then_inlining_with_every_counter_conserves_counts(
        mut tree in tree(), caller in 0..FUNCTIONS, callsite in 0..CALLSITES, step in 1..FUNCTIONS
    ) {
        let callee = (caller + step) % FUNCTIONS;
        let before = flatten(&tree).counters;
        let decisions = [
            Decision { op: Operation::Promote, caller_callsites: Some(CALLSITES), ..inline(caller, callsite, callee) },
            Decision { counters: Some((0..=callee as u32).collect()), ..inline(caller, CALLSITES, callee) },
        ];
        let effects = apply(&mut tree, &decisions).unwrap();
        let mut after = flatten(&tree).counters;
        let first = effects[1].first_counter.unwrap();
        let moved = after[&caller].get(first..).unwrap_or_default().to_vec();
        after.get_mut(&caller).unwrap().truncate(first - 2);
        for (left, moved) in after.get_mut(&callee).unwrap().iter_mut().zip(moved) { *left += moved; }
        prop_assert_eq!((after, effects[1].lost_contexts), (before, 0));
    }
}

/// Function 1 calls 2, which calls 1, and so on. Each has two counters.
pub fn chain(depth: usize) -> Tree {
    let mut builder = TreeBuilder::default();
    let mut targets = Vec::new();
    for level in (0..depth as u64).rev() {
        targets = vec![Target {
            callsite: 0,
            node: builder
                .node(1 + level % 2, vec![1, level], targets)
                .unwrap(),
        }];
    }
    builder.root(targets[0].node, 1, Flat::new()).unwrap();
    builder.finish(Flat::new())
}

#[test]
fn a_bad_decision_is_named_with_its_cause() {
    let usual = || inline(1, 0, 2);
    for (decision, cause) in [
        (
            Decision {
                counters: Some(vec![1, 0, 1]),
                ..usual()
            },
            "counters lists index 1 twice",
        ),
        (
            Decision {
                callsites: Some(vec![4, 4]),
                ..usual()
            },
            "callsites lists index 4 twice",
        ),
        (
            Decision {
                counters: Some(vec![2]),
                ..usual()
            },
            "index 2, but 2 has 2 counters",
        ),
        (inline(1, 0, 9), "9 is not in the profile"),
        (
            Decision {
                caller_callsites: Some(5),
                ..usual()
            },
            "at least 7 call sites",
        ),
        (
            Decision {
                counters: Some(vec![1]),
                ..inline(1, 0, 1)
            },
            "into itself",
        ),
        (
            Decision {
                op: Operation::Promote,
                callsites: Some(vec![0]),
                ..usual()
            },
            "a promotion takes no",
        ),
        (inline(1, u32::MAX, 2), "more than 1048576 call sites"),
        (
            Decision {
                caller: "18446744073709551616".into(),
                ..usual()
            },
            "does not fit in 64 bits",
        ),
    ] {
        let error = apply(&mut chain(4), &[inline(1, 5, 2), decision]).unwrap_err();
        assert!(error.cause.contains(cause), "{cause}: {error}");
        assert_eq!(error.position.unwrap(), "decision 2 (index 1)");
    }
}

#[test]
fn absent_functions_and_call_sites_are_no_errors() {
    let mut tree = chain(2);
    let unseen = Decision {
        counters: Some(vec![7]),
        callsites: Some(vec![9]),
        ..inline(1, 3, 8)
    };
    let effects = apply(&mut tree, &[inline(9, 0, 2), unseen]).unwrap();
    assert_eq!(
        (
            effects[0].first_counter,
            effects[1].first_counter,
            effects[1].first_callsite
        ),
        (None, Some(2), 4)
    );
    assert_eq!(tree.nodes.rows()[0].counters, [1, 0, 0]);
}

#[test]
fn functions_that_are_inlined_into_each_other_for_ever_meet_a_limit() {
    let decisions = Vec::from_iter((0..100).map(|turn| inline(1 + turn % 2, 0, 2 - turn % 2)));
    assert!(
        apply(&mut chain(2), &decisions)
            .unwrap_err()
            .cause
            .contains("more than")
    );
}

#[test]
fn flattening_pads_short_entries_and_says_what_wrapped() {
    let mut tree = chain(2);
    tree.flat = Flat::from([(1, vec![u64::MAX]), (2, vec![1, 1, 1])]);
    let flat = flatten(&tree);
    assert_eq!(
        flat.counters,
        Flat::from([(1, vec![0, 0]), (2, vec![2, 2, 1])])
    );
    assert_eq!(Vec::from_iter(flat.wrapped), [1]);
}
