//! LLVM's MemInfoBlock. A profile keeps four of its counters.

use crate::profile::Counters;

/// Names and widths in bytes. A field's tag is its position, from 1.
pub const FIELDS: [(&str, usize); 27] = [
    ("AllocCount", 4),
    ("TotalAccessCount", 8),
    ("MinAccessCount", 8),
    ("MaxAccessCount", 8),
    ("TotalSize", 8),
    ("MinSize", 4),
    ("MaxSize", 4),
    ("AllocTimestamp", 4),
    ("DeallocTimestamp", 4),
    ("TotalLifetime", 8),
    ("MinLifetime", 4),
    ("MaxLifetime", 4),
    ("AllocCpuId", 4),
    ("DeallocCpuId", 4),
    ("NumMigratedCpu", 4),
    ("NumLifetimeOverlaps", 4),
    ("NumSameAllocCpu", 4),
    ("NumSameDeallocCpu", 4),
    ("DataTypeId", 8),
    ("TotalAccessDensity", 8),
    ("MinAccessDensity", 4),
    ("MaxAccessDensity", 4),
    ("TotalLifetimeAccessDensity", 8),
    ("MinLifetimeAccessDensity", 4),
    ("MaxLifetimeAccessDensity", 4),
    ("AccessHistogramSize", 4),
    ("AccessHistogram", 8),
];

/// Where a field starts in a raw profile's block, which has them all.
pub const fn field(name: &str) -> usize {
    let (mut index, mut offset) = (0, 0);
    while !FIELDS[index].0.eq_ignore_ascii_case(name) {
        offset += FIELDS[index].1;
        index += 1;
    }
    offset
}

/// The tags of the fields of [`Counters`], in its order. They are also LLVM's default schema.
pub const COUNTER_TAGS: [usize; 4] = [1, 5, 10, 23];

/// Where the counters lie in a packed block.
#[derive(Default)]
pub struct Layout {
    offsets: [Option<usize>; 4],
    pub size: u64,
}

impl Layout {
    /// `None` if a tag is unknown.
    pub fn of(tags: impl IntoIterator<Item = u64>) -> Option<Self> {
        let mut layout = Self::default();
        for tag in tags {
            let tag = usize::try_from(tag).ok()?;
            let (_, width) = FIELDS.get(tag.checked_sub(1)?)?;
            if let Some(counter) = COUNTER_TAGS
                .iter()
                .position(|&counter_tag| counter_tag == tag)
            {
                layout.offsets[counter] = Some(layout.size as usize);
            }
            layout.size += *width as u64;
        }
        Some(layout)
    }

    /// Reads a block of [`Self::size`] bytes. A counter that the layout lacks is 0.
    #[inline]
    pub fn read(&self, block: &[u8]) -> Counters {
        let field =
            |counter: usize| self.offsets[counter].map_or(&[][..], |offset| &block[offset..]);
        let wide = |counter| {
            field(counter)
                .first_chunk()
                .map_or(0, |&bytes| u64::from_le_bytes(bytes))
        };
        let allocations = field(0)
            .first_chunk()
            .map_or(0, |&bytes| u32::from_le_bytes(bytes))
            .into();
        Counters {
            allocations,
            bytes: wide(1),
            lifetime_ms: wide(2),
            access_density: wide(3),
        }
    }
}
