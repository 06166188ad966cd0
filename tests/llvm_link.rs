//! Tests `coldcall link` as a linker is tested: programs with every function cloned must behave the same.

mod link_suite;
mod support;
