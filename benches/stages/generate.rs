//! Seeded programs: one shaped like a large C++ service, and some that are built to hurt.

use std::collections::HashSet;

use fastrand::Rng;

#[derive(Default)]
pub struct Function {
    /// The callee, if the call is direct, and its frames.
    pub calls: Vec<(Option<usize>, Vec<u64>)>,
    pub tail_calls: Vec<usize>,
    pub allocations: Vec<Allocation>,
}

pub struct Allocation {
    pub frame: u64,
    pub contexts: Vec<Context>,
}

pub struct Context {
    pub cold: bool,
    pub bytes: u64,
    pub frames: Vec<u64>,
}

/// Function 0 is `main`.
#[derive(Default)]
pub struct Program {
    pub functions: Vec<Function>,
    /// For each function, the callers by which contexts leave it, with the frames of the call.
    entries: Vec<Vec<(usize, Vec<u64>)>>,
    frames: u64,
}

impl Program {
    fn with_functions(count: usize) -> Self {
        let mut program = Self::default();
        (0..count).for_each(|_| _ = program.function());
        program
    }

    fn function(&mut self) -> usize {
        self.functions.push(Function::default());
        self.entries.push(Vec::new());
        self.functions.len() - 1
    }

    /// Spread over 64 bits, as hashes are.
    fn frame(&mut self) -> u64 {
        self.frames += 1;
        self.frames.wrapping_mul(0x9e37_79b9_7f4a_7c15)
    }

    fn call(&mut self, caller: usize, callee: Option<usize>, inlined: usize) -> Vec<u64> {
        let frames: Vec<u64> = (0..=inlined).map(|_| self.frame()).collect();
        self.functions[caller].calls.push((callee, frames.clone()));
        frames
    }

    fn allocate(&mut self, function: usize, contexts: Vec<Context>) {
        let frame = self.frame();
        self.functions[function]
            .allocations
            .push(Allocation { frame, contexts });
    }

    pub fn contexts(&self) -> usize {
        self.functions
            .iter()
            .flat_map(|function| &function.allocations)
            .map(|allocation| allocation.contexts.len())
            .sum()
    }
}

/// At least 1, and now and then as much as `most`.
fn heavy_tailed(random: &mut Rng, most: usize) -> usize {
    ((1.0 / (1.0 - random.f64())) as usize).min(most)
}

/// Tiers of callers over shared helpers that allocate, with inlining, tail calls, indirect calls and recursion.
pub fn service(contexts: usize) -> Program {
    const TIERS: usize = 12;
    let (mut random, width) = (Rng::with_seed(1), (contexts / 60).max(4));
    let mut program = Program::with_functions(1 + TIERS * width);
    let tier = |number: usize| {
        if number == 0 {
            0..1
        } else {
            1 + (number - 1) * width..1 + number * width
        }
    };
    for number in 1..=TIERS {
        for callee in tier(number) {
            for _ in 0..heavy_tailed(&mut random, 100) {
                let above = number.saturating_sub(1 + usize::from(random.u8(..4) == 0));
                let (caller, inlined) = (
                    random.usize(tier(above)),
                    random.usize(..5).saturating_sub(2),
                );
                let target = match random.u8(..50) {
                    0 => None,
                    1 | 2 => {
                        let thunk = program.function();
                        program.functions[thunk].tail_calls.push(callee);
                        Some(thunk)
                    }
                    _ => Some(callee),
                };
                let frames = program.call(caller, target, inlined);
                program.entries[callee].push((caller, frames));
            }
            let first_caller = program.entries[callee][0].0;
            if first_caller != 0 && random.u8(..20) == 0 {
                let frames = program.call(callee, Some(first_caller), 0);
                program.entries[first_caller].push((callee, frames));
            }
        }
    }
    while program.contexts() < contexts {
        for _ in 0..width / 4 {
            let function = random.usize(tier(TIERS - 2).start..tier(TIERS).end);
            let mut seen = HashSet::new();
            let draws = 8 * heavy_tailed(&mut random, 100);
            let walks = (0..draws).map(|_| walk(&program, function, &mut random));
            let contexts: Vec<_> = walks
                .filter(|context| seen.insert(context.frames.clone()))
                .collect();
            if contexts
                .iter()
                .any(|context| context.cold != contexts[0].cold)
            {
                program.allocate(function, contexts);
            }
        }
    }
    program
}

fn walk(program: &Program, mut function: usize, random: &mut Rng) -> Context {
    let mut frames = Vec::new();
    while function != 0 {
        let entries = &program.entries[function];
        let (caller, call_frames) = &entries[if frames.len() < 40 {
            random.usize(..entries.len())
        } else {
            0
        }];
        frames.extend(call_frames);
        function = *caller;
    }
    // The innermost call that keeps the memory decides its type, with a few exceptions.
    let owner: u64 = frames
        .iter()
        .copied()
        .find(|frame: &u64| (frame >> 40).is_multiple_of(8))
        .unwrap_or(frames[frames.len() - 1]);
    let cold = ((owner >> 48) % 10 < 3) != (random.u8(..100) == 0);
    Context {
        cold,
        bytes: 64 * heavy_tailed(random, 10_000) as u64,
        frames,
    }
}

pub fn many_callers() -> Program {
    let (mut program, mut contexts) = (Program::with_functions(3), Vec::new());
    let inner = program.call(1, Some(2), 0);
    for number in 0..100_000 {
        let caller = program.function();
        let frames = [
            inner.clone(),
            program.call(caller, Some(1), 0),
            program.call(0, Some(caller), 0),
        ]
        .concat();
        contexts.push(Context {
            cold: number % 3 == 0,
            bytes: 64,
            frames,
        });
    }
    program.allocate(2, contexts);
    program
}

/// One cycle of 5,000 functions, entered at its start for one to four trips.
pub fn long_cycle() -> Program {
    const LENGTH: usize = 5000;
    let mut program = Program::with_functions(1 + LENGTH);
    let down: Vec<u64> = (1..LENGTH)
        .rev()
        .flat_map(|caller| program.call(caller, Some(caller + 1), 0))
        .collect();
    let trip = [program.call(LENGTH, Some(1), 0), down.clone()].concat();
    let context = |number: usize| {
        let frames = [
            down.clone(),
            trip.repeat(number % 4),
            program.call(0, Some(1), 0),
        ]
        .concat();
        Context {
            cold: number.is_multiple_of(3),
            bytes: 64,
            frames,
        }
    };
    let contexts = (0..24).map(context).collect();
    program.allocate(LENGTH, contexts);
    program
}

/// 1,000 functions that each tail-call 200 of the others, above 200 allocations.
pub fn dense_tail_calls() -> Program {
    const COUNT: usize = 1000;
    let (mut random, mut program) = (Rng::with_seed(1), Program::with_functions(1 + COUNT));
    for caller in 1..=COUNT {
        program.functions[caller].tail_calls = random.choose_multiple(1..=COUNT, 200);
    }
    for function in 1..=200 {
        let context = |number| Context {
            cold: number % 2 == 0,
            bytes: 64,
            frames: program.call(0, Some(random.usize(1..=COUNT)), 0),
        };
        let contexts = (0..100).map(context).collect();
        program.allocate(function, contexts);
    }
    program
}

/// A function calls itself from 40 places, and allocation `i` is cold if the recursion ever took call `i`.
/// A plan that holds at any depth has 2^40 versions.
pub fn exponential() -> Program {
    const CALLS: usize = 40;
    let mut program = Program::with_functions(2);
    let entry = program.call(0, Some(1), 0)[0];
    let calls: Vec<u64> = (0..CALLS).map(|_| program.call(1, Some(1), 0)[0]).collect();
    for &call in &calls {
        let pair = |&other: &u64| {
            [
                (true, vec![other, call, entry]),
                (false, vec![other, entry]),
            ]
            .map(|(cold, frames)| Context {
                cold,
                bytes: 64,
                frames,
            })
        };
        program.allocate(
            1,
            calls
                .iter()
                .filter(|&&other| other != call)
                .flat_map(pair)
                .collect(),
        );
    }
    program
}
