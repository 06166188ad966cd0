//! The two tables that open a summary and are much of its size: the stack ids, and the frames of the contexts.

use super::codes::summary as code;
use super::{join_halves, open_summary, reader};
use crate::arena::Lists;
use crate::error::InputError;
use crate::formats::bitstream::{Block, Entry};
use crate::formats::shared_stacks;
use crate::hash::StackHash;
use crate::program::{ContextId, FrameId};

#[derive(Default)]
pub struct Stacks {
    pub ids: Vec<StackHash>,
    /// Every context's frames, sharing their outer ends.
    context_array: Vec<u32>,
}

/// How many ids a record of stack ids holds.
pub fn count_ids(operands: usize, version: u64) -> usize {
    if version < 12 { operands } else { operands / 2 }
}

impl Stacks {
    pub fn read(bytes: &[u8], block: Block) -> Result<Self, InputError> {
        let (mut reader, mut stacks) = (reader(bytes), Self::default());
        let version = open_summary(&mut reader, block)?;
        loop {
            let entry = reader.next_wanting(|_| false)?;
            let mut numbers = reader.stream_operands();
            match entry {
                Entry::Record(code::STACK_IDS) if version < 12 => stacks.ids.extend(numbers),
                Entry::Record(code::STACK_IDS) => {
                    stacks.ids.reserve(reader.operand_count() / 2);
                    stacks.ids.extend(std::iter::from_fn(|| Some(join_halves(numbers.next()?, numbers.next()?))));
                }
                Entry::Record(code::CONTEXT_ARRAY) => stacks.context_array = numbers.map(|word| word as u32).collect(),
                Entry::Record(code) if !ends_tables(code) => {}
                Entry::Block(_) => {}
                Entry::Record(_) | Entry::End => return Ok(stacks),
            }
        }
    }

    /// The frames of the contexts that start at these places of the array, if they are all there.
    pub fn count_frames(&self, starts: &[u32]) -> Option<usize> {
        let length = |&start: &u32| Some(*self.context_array.get(start as usize)? as usize);
        starts.iter().map(|start| length(start).filter(|&length| length < self.context_array.len())).sum()
    }

    /// Adds the contexts that start at these places of the array.
    pub fn unpack(&self, starts: &[u32], contexts: &mut Lists<ContextId, FrameId>) -> Option<()> {
        let (word, mut frames) = (|at: usize| self.context_array.get(at).map(|&word| word as i32), Vec::new());
        for &start in starts {
            let keep = |frame: usize| (frame < self.ids.len()).then(|| frames.push(FrameId(frame as u32)));
            shared_stacks::walk(word, start as usize, keep)?;
            contexts.push(frames.drain(..));
        }
        Some(())
    }
}

/// The tables come before the first record that can refer to them.
pub fn ends_tables(code: u64) -> bool {
    matches!(code, code::CALL_SITE | code::ALLOCATION)
}
