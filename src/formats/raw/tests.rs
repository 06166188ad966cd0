//! Holds the counting of blocks against a model of the MemProf runtime, which knows each block.

use std::collections::BTreeMap;

use super::dump::Segment;
use super::families::{self, Placement, Seen};
use super::sighting::{Extremes, LastBlock, Sighting};
use crate::formats::symbols::BuildId;
use crate::profile::{ByteTime, Counters, StackId};

const RANDOM: u64 = 0x7f12_3456_0000;
const FIXED: u64 = 0x7fff_f7fc_0000;
const SIZE: u32 = 100;

#[derive(Clone, Copy)]
struct Block {
    stack: u32,
    size: u32,
    allocated_at: u32,
    cpu: u32,
    accesses: u64,
}

/// To clone it is to fork.
#[derive(Clone)]
struct Process {
    libraries_at: u64,
    now: u32,
    cpu: u32,
    alive: Vec<Block>,
    /// In the order of their first use.
    stacks: Vec<u32>,
    sums: BTreeMap<u32, Sighting>,
    has_dumped: bool,
}

impl Process {
    fn start(libraries_at: u64, now: u32) -> Self {
        Self {
            libraries_at,
            now,
            cpu: 0,
            alive: Vec::new(),
            stacks: Vec::new(),
            sums: BTreeMap::new(),
            has_dumped: false,
        }
    }

    fn fork(&mut self) -> Self {
        self.now += 3;
        Self {
            has_dumped: false,
            ..self.clone()
        }
    }

    fn wait(&mut self, milliseconds: u32) -> &mut Self {
        self.now += milliseconds;
        self
    }

    fn allocate(&mut self, stack: u32, count: usize) -> &mut Self {
        self.allocate_sized(stack, count, SIZE)
    }

    fn allocate_sized(&mut self, stack: u32, count: usize, size: u32) -> &mut Self {
        if !self.stacks.contains(&stack) {
            self.stacks.push(stack);
        }
        for number in 0..count {
            self.now += u32::from(number % 250 == 0);
            self.alive.push(Block {
                stack,
                size,
                allocated_at: self.now,
                cpu: self.cpu,
                accesses: 1,
            });
        }
        self
    }

    fn touch(&mut self, stack: u32, times: u64) -> &mut Self {
        for block in self.alive.iter_mut().filter(|block| block.stack == stack) {
            block.accesses += times;
        }
        self
    }

    /// The youngest first, which is not the order of a dump.
    fn free(&mut self, stack: u32) -> &mut Self {
        let freed = Vec::from_iter(self.alive.extract_if(.., |block| block.stack == stack));
        for block in freed.into_iter().rev() {
            self.merge(block);
        }
        self
    }

    fn merge(&mut self, block: Block) {
        let lifetime = self.now - block.allocated_at;
        let only = |value| Extremes {
            least: value,
            most: value,
        };
        let density = block.accesses * 100 / u64::from(block.size);
        let sighting = Sighting {
            counters: Counters {
                allocations: 1,
                bytes: block.size.into(),
                lifetime_ms: lifetime.into(),
                access_density: density * 1000 / u64::from(lifetime.max(1)),
            },
            accesses: block.accesses,
            stack_number: self
                .stacks
                .iter()
                .position(|&it| it == block.stack)
                .unwrap() as u64,
            last: LastBlock {
                allocated_at: block.allocated_at,
                allocated_on_cpu: block.cpu,
                freed_at: self.now,
            },
            sizes: only(block.size),
            lifetimes: only(lifetime),
        };
        let sum = self.sums.entry(block.stack).or_default();
        *sum = sum.plus(sighting);
    }

    fn dump(&mut self) -> Seen {
        self.now += 1;
        for block in self.alive.clone() {
            self.merge(block);
        }
        let segments = [0x40_0000, self.libraries_at].map(|start| Segment {
            start,
            end: start + 1,
            load_bias: 0,
            build_id: BuildId::default(),
        });
        let sums = std::mem::take(&mut self.sums).into_iter();
        Seen {
            placement: Placement::of(&segments),
            follows_another: std::mem::replace(&mut self.has_dumped, true),
            stacks: Vec::from_iter(sums.map(|(stack, sum)| (StackId(stack), sum))),
        }
    }
}

/// For each stack, from 0 on.
fn counted(dumps: Vec<Seen>) -> Vec<Sighting> {
    let mut sums = BTreeMap::<StackId, Sighting>::new();
    for family in families::sort_out(dumps) {
        for (stack, sighting) in family.stacks {
            let sum = sums.entry(stack).or_default();
            *sum = sum.plus(sighting);
        }
    }
    sums.into_values().collect()
}

fn blocks(dumps: Vec<Seen>) -> Vec<u64> {
    counted(dumps).iter().map(Sighting::blocks).collect()
}

#[test]
fn repeated_dumps_give_what_one_at_the_end_would() {
    let run = |dumps_meanwhile: bool| {
        let mut process = Process::start(RANDOM, 400);
        let mut dumps = Vec::new();
        process.allocate(0, 1000).allocate(3, 700);
        for round in 0..4 {
            // Stack 0 stays, 1 grows, 2 comes and goes, and 3 is freed halfway.
            process
                .allocate(1, 500)
                .allocate(2, 300)
                .wait(100)
                .free(2)
                .touch(0, 5);
            if round == 2 {
                process.free(3);
            }
            process.wait(900);
            match dumps_meanwhile {
                true => dumps.push(process.dump()),
                false => drop(process.wait(1)),
            }
        }
        dumps.push(process.dump());
        Vec::from_iter(counted(dumps).iter().map(|it| it.counters))
    };
    assert_eq!(run(true), run(false));
    assert_eq!(run(true)[1].allocations, 2000);
}

#[test]
fn inherited_blocks_count_once_and_as_busy_as_in_any_process() {
    for libraries_at in [RANDOM, FIXED] {
        let mut parent = Process::start(libraries_at, 400);
        parent.allocate(0, 2000).allocate(1, 2000).allocate(2, 2000);
        let mut dumps = Vec::from_iter((0..16).map(|_| parent.fork().dump()));
        dumps.push(parent.fork().wait(500).touch(1, 70).dump());
        dumps.push(parent.wait(1000).touch(0, 200).dump());

        let counted = counted(dumps);
        let accesses = counted.iter().map(|it| (it.blocks(), it.accesses / 2000));
        assert_eq!(
            Vec::from_iter(accesses),
            [(2000, 201), (2000, 71), (2000, 1)]
        );
        // Its one write would make the idle stack seem busy in a child's short life.
        assert_eq!(counted[2].counters.access_density, 0);
        assert!(
            counted
                .iter()
                .all(|it| it.counters.mean_lifetime_ms() > 1000.0)
        );
    }
}

#[test]
fn what_a_process_allocates_after_the_fork_adds_up() {
    let mut parent = Process::start(RANDOM, 400);
    parent.allocate(0, 1000).allocate(1, 1000).allocate(2, 1000);
    let mut workers = [1, 2, 3].map(|cpu| Process {
        cpu,
        ..parent.fork()
    });
    let mut dumps = Vec::new();
    for worker in &mut workers {
        // All at the same moment, on a stack of their own and on an inherited one.
        worker.now = 500;
        dumps.push(worker.allocate(3, 200).allocate(1, 50).wait(1000).dump());
    }
    dumps.push(parent.wait(2000).free(2).dump());
    assert_eq!(blocks(dumps), [1000, 1150, 1000, 600]);
}

#[test]
fn children_may_be_forked_between_a_parent_s_dumps() {
    for parent_is_killed in [false, true] {
        let mut parent = Process::start(RANDOM, 400);
        parent.allocate(0, 1000);
        let early = parent.fork().wait(5000).dump();
        let mut of_parent = vec![parent.wait(1000).dump(), parent.wait(1000).dump()];
        let late = parent.fork().allocate(1, 10).wait(100).dump();
        of_parent.extend((!parent_is_killed).then(|| parent.wait(1000).dump()));
        let dumps = [late, early].into_iter().chain(of_parent);
        assert_eq!(blocks(dumps.collect()), [1000, 10]);
    }
}

#[test]
fn separate_runs_add_up() {
    for (places, starts) in [
        ([RANDOM, RANDOM + 4096], [400, 400]),
        ([FIXED, FIXED], [400, 733]),
    ] {
        let run = |(place, start)| {
            Process::start(place, start)
                .allocate(0, 1000)
                .wait(1000)
                .dump()
        };
        assert_eq!(
            blocks(places.into_iter().zip(starts).map(run).collect()),
            [2000]
        );
    }
}

#[test]
fn blocks_that_grow_are_held_within_their_bounds() {
    let mut process = Process::start(RANDOM, 400);
    for size in [1000, 2000, 3000] {
        process.allocate_sized(0, 200, size).free(0);
    }
    let dump = process.allocate_sized(0, 200, 4000).wait(9999).dump();
    let family = families::sort_out(vec![dump]).remove(0);
    assert_eq!(family.duration_ms(), 10_000);
    let held = |size: u64| 200 * size * 10_000;
    let expected = ByteTime {
        least: held(1000),
        most: held(4000),
    };
    assert_eq!(family.stacks[0].1.byte_time(), expected);
}
