//! Programs for tests: spelt out in a line, or drawn from a seed together with the runs that made their contexts.

use super::{Context, FrameId, FunctionId, Program, ProgramBuilder};
use crate::hash::guid;
use crate::profile::AllocType;

pub fn function_named(program: &Program, name: &str) -> FunctionId {
    let mut ids = program.functions.ids();
    ids.find(|&id| program.functions[id].guid == guid(name))
        .expect("the program has that function")
}

/// SplitMix64.
pub struct Random(pub u64);

impl Random {
    pub fn below(&mut self, limit: usize) -> usize {
        self.0 = self.0.wrapping_add(0x9e3779b97f4a7c15);
        let mixed = (self.0 ^ self.0 >> 30).wrapping_mul(0xbf58476d1ce4e5b9);
        let mixed = (mixed ^ mixed >> 27).wrapping_mul(0x94d049bb133111eb);
        (mixed ^ mixed >> 31) as usize % limit
    }

    pub fn chance(&mut self, percent: usize) -> bool {
        self.below(100) < percent
    }
}

#[derive(Clone, Debug, PartialEq)]
pub struct Site {
    pub caller: String,
    pub callee: String,
    /// None for a tail call.
    pub frames: Vec<String>,
    pub indirect: bool,
}

/// One way in which memory was really allocated.
#[derive(Clone, Debug)]
pub struct Run {
    /// Places in `sites`, outermost first.
    pub calls: Vec<usize>,
    pub function: String,
    pub allocation: usize,
    pub cold: bool,
    pub bytes: u64,
    /// How many of the innermost frames the profile kept, if not all.
    pub cut: Option<usize>,
}

#[derive(Clone, Debug, Default)]
pub struct Source {
    pub sites: Vec<Site>,
    pub runs: Vec<Run>,
}

#[derive(Clone, Copy)]
pub struct Shape {
    pub functions: usize,
    pub runs: usize,
    /// Inlining, tail calls, twins, indirect calls and cut stacks, beside plain calls.
    pub oddities: bool,
    pub cycles: bool,
}

impl Source {
    /// From runs such as `main>a>wrap cold 64; main>b#2>wrap/1 notcold`, whose last function allocates.
    ///
    /// `a#2>` is another call site in `a`, `a~>` a tail call and `a?>` an indirect one. `wrap/1` is the second
    /// allocation in `wrap`. A run that starts with `...` has lost its first call from the profile.
    pub fn spelt(text: &str) -> Self {
        let mut source = Self::default();
        for run in text.split(';') {
            let words: Vec<&str> = run.split_whitespace().collect();
            let (path, allocation) = words[0].split_once('/').unwrap_or((words[0], "0"));
            let steps: Vec<&str> = path.trim_start_matches("...").split('>').collect();
            let name = |step: &str| step.split(['#', '~', '?']).next().unwrap().to_owned();
            let calls: Vec<usize> = steps
                .windows(2)
                .map(|pair| {
                    let caller = name(pair[0]);
                    let callee = name(pair[1]);
                    let indirect = pair[0].ends_with('?');
                    let frames = Vec::from_iter(
                        (!pair[0].ends_with('~')).then(|| format!("{} to {callee}", pair[0])),
                    );
                    source.site(Site {
                        caller,
                        callee,
                        frames,
                        indirect,
                    })
                })
                .collect();
            source.runs.push(Run {
                cut: path.starts_with("...").then(|| calls.len() - 1),
                calls,
                function: name(steps[steps.len() - 1]),
                allocation: allocation.parse().unwrap(),
                cold: words[1] == "cold",
                bytes: words.get(2).map_or(1, |bytes| bytes.parse().unwrap()),
            });
        }
        source
    }

    fn site(&mut self, site: Site) -> usize {
        self.sites
            .iter()
            .position(|known| *known == site)
            .unwrap_or_else(|| {
                self.sites.push(site);
                self.sites.len() - 1
            })
    }

    pub fn random(seed: u64, shape: Shape) -> Self {
        let mut random = Random(seed);
        let mut source = Self::default();
        // For each function, the calls that enter it: the caller, and the sites from there.
        let mut entries: Vec<Vec<(usize, Vec<usize>)>> = vec![Vec::new(); shape.functions];
        for (callee, entering) in entries.iter_mut().enumerate().skip(1) {
            for index in 0..1 + random.below(3) {
                let closes_cycle = index > 0 && shape.cycles && random.chance(30);
                let caller = if closes_cycle {
                    callee + random.below(shape.functions - callee)
                } else {
                    callee - 1 - random.below(callee.min(3))
                };
                let ways = source.connect(
                    &mut random,
                    format!("f{caller}"),
                    format!("f{callee}"),
                    shape.oddities,
                );
                entering.extend(ways.into_iter().map(|sites| (caller, sites)));
            }
        }
        for _ in 0..shape.runs {
            let function = shape.functions - 1 - random.below(shape.functions.min(3));
            let mut at = function;
            let mut calls = Vec::new();
            while at != 0 {
                let (caller, sites) = &entries[at][if calls.len() < 12 {
                    random.below(entries[at].len())
                } else {
                    0
                }];
                calls.splice(0..0, sites.iter().copied());
                at = *caller;
            }
            // Mostly one call decides the type, as in real programs.
            let decider = calls
                .iter()
                .rev()
                .find(|&&site| site % 3 == 0)
                .or(calls.first())
                .map_or(0, |&site| site as u64);
            let allocation = random.below(2);
            let cold = Random(seed ^ decider << 8 ^ (allocation as u64) << 32).chance(50)
                != random.chance(8);
            let cut = (shape.oddities && random.chance(6)).then(|| random.below(8));
            source.runs.push(Run {
                calls,
                function: format!("f{function}"),
                allocation,
                cold,
                bytes: 1 << random.below(12),
                cut,
            });
        }
        source
    }

    /// Returns the ways from the caller to the callee that it added.
    fn connect(
        &mut self,
        random: &mut Random,
        caller: String,
        callee: String,
        oddities: bool,
    ) -> Vec<Vec<usize>> {
        let number = self.sites.len();
        let frames = (0..if oddities { 1 + random.below(3) } else { 1 })
            .map(|depth| format!("site {number}.{depth}"))
            .collect();
        let call = Site {
            caller,
            callee: callee.clone(),
            frames,
            indirect: false,
        };
        let tail = |caller: &str, callee: &str| Site {
            caller: caller.into(),
            callee: callee.into(),
            frames: vec![],
            indirect: false,
        };
        let (thunk, other) = (format!("thunk{number}"), format!("other{number}"));
        let to_thunk = Site {
            callee: thunk.clone(),
            ..call.clone()
        };
        let (sites, ways): (Vec<Site>, &[&[usize]]) =
            match if oddities { random.below(16) } else { 15 } {
                0 => (
                    vec![Site {
                        indirect: true,
                        ..call
                    }],
                    &[&[0]],
                ),
                1 | 2 => (vec![call.clone(), call], &[&[0], &[1]]),
                3 => (vec![to_thunk, tail(&thunk, &callee)], &[&[0, 1]]),
                4 => (
                    vec![to_thunk, tail(&thunk, &other), tail(&other, &callee)],
                    &[&[0, 1, 2]],
                ),
                5 => (
                    vec![
                        to_thunk,
                        tail(&thunk, &other),
                        tail(&other, &callee),
                        tail(&thunk, &callee),
                    ],
                    &[&[0, 1, 2], &[0, 3]],
                ),
                _ => (vec![call], &[&[0]]),
            };
        self.sites.extend(sites);
        ways.iter()
            .map(|way| way.iter().map(|site| number + site).collect())
            .collect()
    }

    /// The program, and for each of its contexts the place of the run that it came from.
    pub fn compile(&self) -> (Program, Vec<usize>) {
        let mut names: Vec<&str> = self
            .sites
            .iter()
            .map(|site| &*site.caller)
            .chain(self.runs.iter().map(|run| &*run.function))
            .collect();
        names.sort_unstable();
        names.dedup();
        let mut builder = ProgramBuilder::default();
        let mut origins = Vec::new();
        let frames: Vec<Vec<FrameId>> = self
            .sites
            .iter()
            .map(|site| {
                site.frames
                    .iter()
                    .map(|label| builder.frame(guid(label)))
                    .collect()
            })
            .collect();
        for name in names {
            let function = builder.function(guid(name));
            builder.define(function).name = name.into();
            for (site, frames) in self
                .sites
                .iter()
                .zip(&frames)
                .filter(|(site, _)| site.caller == name)
            {
                let callee = (!site.indirect).then(|| builder.function(guid(&site.callee)));
                builder.call(callee, frames);
            }
            let runs = || {
                self.runs
                    .iter()
                    .enumerate()
                    .filter(|(_, run)| run.function == name)
            };
            for allocation in 0..runs().map(|(_, run)| run.allocation + 1).max().unwrap_or(0) {
                let frame = builder.frame(guid(format!("{name}/{allocation}")));
                builder.allocation([frame]);
                for (place, run) in runs().filter(|(_, run)| run.allocation == allocation) {
                    let stack = run
                        .calls
                        .iter()
                        .rev()
                        .flat_map(|&site| &frames[site])
                        .copied();
                    builder.context(
                        Context {
                            alloc_type: AllocType::cold_if(run.cold),
                            bytes: run.bytes,
                            sample: None,
                        },
                        stack.take(run.cut.unwrap_or(usize::MAX)),
                    );
                    origins.push(place);
                }
            }
        }
        (builder.finish(), origins)
    }
}
