//! Measures the memory that a command touches.
//!
//! Hints do not shrink a heap. They move its cold blocks onto pages that nothing touches, so the peak
//! and the resident size show no gain. The kernel can show it: a write to `clear_refs` clears the
//! accessed bit of each of a process's pages, and `smaps` later adds up those that have it again.
//!
//! ```text
//! start ──── interval ────┬──── interval ────┬── ··· ── exit
//!                    read, clear        read, clear      time and peak
//! ```

pub mod chart;
pub mod report;
pub mod run;
