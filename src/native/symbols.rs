//! What the spelling of an ELF symbol says.

use object::elf;

/// Whether a symbol names a function, or a fragment of one. Clang gives those no type.
///
/// An ifunc's symbol names its resolver, which is not what a call of that name runs.
pub fn names_code(kind: elf::SymbolType, name: &[u8]) -> bool {
    kind == elf::STT_FUNC || kind == elf::STT_NOTYPE && function_of_fragment(name).is_some()
}

/// `f` for `f.cold`, and for the `f.eh` and `f.__part.1` of clang's basic block sections.
///
/// LLVM's `f.cold.1` is a real function.
pub fn function_of_fragment(name: &[u8]) -> Option<&[u8]> {
    let digits = name.iter().rev().take_while(|byte| byte.is_ascii_digit());
    let unnumbered = &name[..name.len() - digits.count()];
    let whole = name.strip_suffix(b".cold").or(name.strip_suffix(b".eh"));
    whole.or(unnumbered.strip_suffix(b".__part."))
}

/// Without the `@VERSION` or `@@VERSION` that `.symver` adds.
pub fn unversioned(name: &[u8]) -> &[u8] {
    &name[..memchr::memchr(b'@', name).unwrap_or(name.len())]
}
