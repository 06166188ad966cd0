//! What one dump says of one stack's blocks, and the arithmetic of counting some of them once.

use crate::formats::block::{Layout, field};
use crate::profile::{ByteTime, Counters, StackId};

/// Each stack with its blocks, in one dump or in several.
pub type Stacks = Vec<(StackId, Sighting)>;

/// Times are milliseconds since the second in which the process started. A fork keeps that clock.
///
/// A dump treats the blocks that are alive as freed at that moment, and merges them last.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Sighting {
    pub counters: Counters,
    pub accesses: u64,
    /// The process's own number for the stack. A fork inherits those that were given out.
    pub stack_number: u64,
    pub last: LastBlock,
    pub sizes: Extremes,
    pub lifetimes: Extremes,
}

/// The block that was merged last.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct LastBlock {
    pub allocated_at: u32,
    pub allocated_on_cpu: u32,
    pub freed_at: u32,
}

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Extremes {
    pub least: u32,
    pub most: u32,
}

impl Extremes {
    fn with(self, other: Self) -> Self {
        Self {
            least: self.least.min(other.least),
            most: self.most.max(other.most),
        }
    }
}

impl Sighting {
    /// `block` has at least the fields of version 3.
    pub fn read(stack_number: u64, block: &[u8], layout: &Layout) -> Self {
        let narrow = |offset: usize| u32::from_le_bytes(bytes_at(block, offset));
        Self {
            counters: layout.read(block),
            accesses: u64::from_le_bytes(bytes_at(block, const { field("TotalAccessCount") })),
            stack_number,
            last: LastBlock {
                allocated_at: narrow(const { field("AllocTimestamp") }),
                allocated_on_cpu: narrow(const { field("AllocCpuId") }),
                freed_at: narrow(const { field("DeallocTimestamp") }),
            },
            sizes: Extremes {
                least: narrow(const { field("MinSize") }),
                most: narrow(const { field("MaxSize") }),
            },
            lifetimes: Extremes {
                least: narrow(const { field("MinLifetime") }),
                most: narrow(const { field("MaxLifetime") }),
            },
        }
    }

    pub fn blocks(&self) -> u64 {
        self.counters.allocations
    }

    pub fn is_empty(&self) -> bool {
        self.counters == Counters::default()
    }

    /// Some block was allocated by then. It is the first block's time if all were alive at the dump.
    pub fn first_allocated_by(&self) -> u32 {
        let of_oldest = self.last.freed_at.saturating_sub(self.lifetimes.most);
        of_oldest.min(self.last.allocated_at)
    }

    /// These blocks and those of `later`.
    pub fn plus(self, later: Self) -> Self {
        if self.is_empty() {
            return later;
        }
        if later.is_empty() {
            return self;
        }
        let mut counters = self.counters;
        counters.add(later.counters);
        Self {
            counters,
            accesses: self.accesses.saturating_add(later.accesses),
            sizes: self.sizes.with(later.sizes),
            lifetimes: self.lifetimes.with(later.lifetimes),
            ..later
        }
    }

    /// Takes away the sums of a part.
    pub fn minus(self, part: Self) -> Self {
        self.combine(part, u64::saturating_sub)
    }

    /// So many of its blocks, each an average one.
    pub fn share(self, blocks: u64) -> Self {
        let all = u128::from(self.blocks().max(1));
        let blocks = u128::from(blocks).min(all);
        self.combine(self, |sum, _| (u128::from(sum) * blocks / all) as u64)
    }

    /// The part of these blocks that another dump shows as `seen`. That says more of them than an average does.
    pub fn part_like(self, seen: Self) -> Self {
        let mut part = self.share(seen.blocks());
        if part.blocks() < self.blocks() {
            let at_least = |seen: u64, average: u64, all: u64| seen.max(average).min(all);
            let (sums, all) = (&mut part.counters, self.counters);
            sums.bytes = seen.counters.bytes.min(all.bytes);
            sums.lifetime_ms =
                at_least(seen.counters.lifetime_ms, sums.lifetime_ms, all.lifetime_ms);
            part.accesses = at_least(seen.accesses, part.accesses, self.accesses);
        }
        part
    }

    /// For two sightings of the same blocks: as busy as the one with more accesses, and as long-lived as either.
    ///
    /// Counts of accesses only grow. A child that exits at once has the same count over a shorter life, and
    /// that higher density says nothing of use.
    pub fn busiest(self, other: Self) -> Self {
        let rank = |it: &Self| {
            (
                it.accesses,
                it.counters.lifetime_ms,
                it.counters.access_density,
            )
        };
        let mut busiest = std::cmp::max_by_key(self, other, rank);
        busiest.counters.lifetime_ms = self.counters.lifetime_ms.max(other.counters.lifetime_ms);
        busiest.lifetimes = self.lifetimes.with(other.lifetimes);
        busiest
    }

    /// A dump sums sizes and lifetimes apart, so it only bounds the sum of their products.
    pub fn byte_time(&self) -> ByteTime {
        let Counters {
            bytes, lifetime_ms, ..
        } = self.counters;
        let product = |sum: u64, factor: u32| sum.saturating_mul(factor.into());
        let least =
            product(lifetime_ms, self.sizes.least).max(product(bytes, self.lifetimes.least));
        let mut most = product(bytes, self.lifetimes.most);
        // Sizes from 4 GiB on wrap around.
        if product(self.blocks(), self.sizes.most) >= bytes {
            most = most.min(product(lifetime_ms, self.sizes.most));
        }
        ByteTime {
            least: least.min(most),
            most,
        }
    }

    fn combine(self, other: Self, sums: impl Fn(u64, u64) -> u64) -> Self {
        let (a, b) = (self.counters, other.counters);
        Self {
            counters: Counters {
                allocations: sums(a.allocations, b.allocations),
                bytes: sums(a.bytes, b.bytes),
                lifetime_ms: sums(a.lifetime_ms, b.lifetime_ms),
                access_density: sums(a.access_density, b.access_density),
            },
            accesses: sums(self.accesses, other.accesses),
            ..self
        }
    }
}

fn bytes_at<const N: usize>(block: &[u8], offset: usize) -> [u8; N] {
    *block[offset..]
        .first_chunk()
        .expect("every version has this field")
}
