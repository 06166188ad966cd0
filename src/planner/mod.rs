//! Works out which functions to clone, so that cold contexts reach a copy of their allocation that
//! no notcold context reaches.
//!
//! There are two planners. [`classic`] is LLVM's `MemProfContextDisambiguation`, one file for each
//! pass. [`partition`], the default, first states the hint that each chain should get, and then
//! makes the function versions that give it. Both start from a program's
//! [`Chains`](crate::program::Chains) and fill in a [`draft::Draft`], which becomes the plan.
//! Neither knows of replay, which judges them.
//!
//! # Words
//!
//! *Node*, *edge*, *caller*, *callee*, *context*, *clone* and *original* mean what they do in LLVM.
//! *Chain*, *hop* and *vertex* are defined in [`crate::program`]. The planners add these:
//!
//! | Word | Meaning |
//! | --- | --- |
//! | site | A call or an allocation |
//! | version | A copy of a function. Version 0 is the original, and the others are clones |
//! | cycle | A strongly connected component of the call graph that has recursion |
//! | open | Said of a chain or context that ends in a function with callers. It may be running in any version of that function |
//! | path | The calls from a site or function down to one allocation: a node of that allocation's call stack trie |
//! | question | "Is the allocation at the end of this path cold?" Its *answer* is cold or notcold |
//! | need | The answers that one caller requires of its callee |
//! | leaf | A node of the trie at which the hint is settled as cold, with the bytes of the chains below it |
//! | group | Leaves that are hinted together or not at all, because parts of one profiled context reach them |
//! | fold | To plan a cycle so that the number of trips round it decides no hint |
//!
//! # Examples
//!
//! Each pass opens with an example, which a test in its file runs. `main#1 > f > g/0` is a context
//! in which call 1 of `main` calls `f`, `f` calls `g`, and `g` makes its allocation 0. The numbers
//! are left out where there is only one. `f.2` is clone 2 of `f`.

mod answers;
pub mod classic;
mod draft;
#[cfg(test)]
mod example;
pub mod partition;
mod planned;
mod tally;
mod unify;

pub use planned::{MOST_VERSIONS, Planned};
