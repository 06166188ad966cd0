//! Tests `coldcall link` as a linker is tested: programs with every function cloned must behave the same.
//!
//! Those that are not ignored need only `cc`, and an x86-64 machine to run what it makes.
#![cfg(target_arch = "x86_64")]

mod link_suite;
mod support;
