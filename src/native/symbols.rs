//! What the spelling of an ELF symbol says.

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
