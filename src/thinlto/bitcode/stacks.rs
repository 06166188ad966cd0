//! The two tables that open a summary and are much of its size: the stack ids, and the frames of the contexts.

use std::sync::atomic::{AtomicBool, Ordering};

use super::codes::summary as code;
use super::{join_halves, open_summary, reader};
use crate::arena::{Id, Lists};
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
        let mut reader = reader(bytes);
        let mut stacks = Self::default();
        let version = open_summary(&mut reader, block)?;
        loop {
            match reader.next_wanting(|_| false)? {
                Entry::Record(code::STACK_IDS) => {
                    stacks
                        .ids
                        .reserve(count_ids(reader.operand_count(), version));
                    reader.stream_operands(|piece| match version {
                        ..12 => stacks.ids.extend_from_slice(piece),
                        _ => stacks.ids.extend(
                            piece
                                .as_chunks()
                                .0
                                .iter()
                                .map(|&[high, low]| join_halves(high, low)),
                        ),
                    });
                }
                Entry::Record(code::CONTEXT_ARRAY) => {
                    stacks.context_array = Vec::with_capacity(reader.operand_count());
                    reader.stream_operands(|piece| {
                        stacks
                            .context_array
                            .extend(piece.iter().map(|&word| word as u32))
                    });
                }
                // The tables come before the first record that can refer to them.
                Entry::Record(code::CALL_SITE | code::ALLOCATION) | Entry::End => {
                    return Ok(stacks);
                }
                Entry::Record(_) | Entry::Block(_) => {}
            }
        }
    }

    /// The frames of the contexts that start at these places of the array, if they are all there.
    pub fn count_frames(&self, starts: &[u32]) -> Option<usize> {
        let length = |&start: &u32| Some(*self.context_array.get(start as usize)? as usize);
        starts
            .iter()
            .map(|start| length(start).filter(|&length| length < self.context_array.len()))
            .sum()
    }

    /// The contexts that start at these places of the array, once [`Self::count_frames`] has found them.
    pub fn unpack(&self, starts: &[u32]) -> Option<Lists<ContextId, FrameId>> {
        let word = |at: usize| self.context_array.get(at).map(|&word| word as i32);
        let lengths = (starts.iter()).map(|&start| self.context_array[start as usize] as usize);
        let has_stray = AtomicBool::new(false);
        let contexts = Lists::written(lengths, |context: ContextId, frames| {
            let mut slots = frames.iter_mut();
            let keep = |frame: usize| {
                *slots.next()? = FrameId(frame as u32);
                (frame < self.ids.len()).then_some(())
            };
            if shared_stacks::walk(word, starts[context.index()] as usize, keep).is_none() {
                has_stray.store(true, Ordering::Relaxed);
            }
        });
        (!has_stray.into_inner()).then_some(contexts)
    }
}
