use std::io::Read;

use object::{Object, ObjectSection, ObjectSymbol, RelocationTarget};

use super::*;
use crate::native::x86_64::X86_64;

/// How far above its original the test places each clone.
const SHIFT: u64 = 0x1000_0000;

fn executable() -> Vec<u8> {
    let packed = include_bytes!("../../../tests/fixtures/profiles/clang22-v5-pie.debug.xz");
    let mut bytes = Vec::new();
    let mut decoder = liblzma::read::XzDecoder::new(&packed[..]);
    decoder.read_to_end(&mut bytes).unwrap();
    bytes
}

/// Does a linker's job, for symbols whose names are their addresses.
fn relocate(object: &[u8]) -> Vec<u8> {
    let file = object::File::parse(object).unwrap();
    let mut linked = object.to_vec();
    for section in file.sections() {
        for (offset, relocation) in section.relocations() {
            let RelocationTarget::Symbol(symbol) = relocation.target() else {
                panic!("{relocation:?}");
            };
            let symbol = file.symbol_by_index(symbol).unwrap();
            let base: u64 = match symbol.section_index() {
                Some(_) => 0,
                None => symbol.name().unwrap().parse().unwrap(),
            };
            let value = base.wrapping_add_signed(relocation.addend()).to_le_bytes();
            let start = (section.file_range().unwrap().0 + offset) as usize;
            let size = usize::from(relocation.size() / 8);
            linked[start..start + size].copy_from_slice(&value[..size]);
        }
    }
    linked
}

#[test]
fn every_byte_of_a_clone_has_the_frames_of_its_original() {
    let bytes = executable();
    let target = Target::read("app", &bytes).unwrap();
    let debug_info = load(&target, DebugFiles::default(), Limits::default()).unwrap();
    let mut addresses = Vec::new();
    let mut symbols = Vec::new();
    for function in target.functions() {
        addresses.extend(function.address..function.address + function.size);
        symbols.push((function.address + SHIFT).to_string());
    }
    addresses.sort_unstable();
    let mut clones = Vec::new();
    for (function, symbol) in target.functions().iter().zip(&symbols) {
        clones.push(ClonedFunction {
            original: function.address,
            symbol: symbol.as_bytes(),
        });
    }
    let object = describe_clones(&X86_64, &debug_info, &clones).unwrap();
    assert_eq!(
        object,
        describe_clones(&X86_64, &debug_info, &clones).unwrap()
    );

    let linked = relocate(&object);
    let file = object::File::parse(&*linked).unwrap();
    let of_clones = DebugInfo::load(&file, DebugFiles::default(), Limits::default()).unwrap();
    let shifted: Vec<_> = addresses.iter().map(|address| address + SHIFT).collect();
    let found = of_clones.frames(&shifted).unwrap().by_address;
    let expected = debug_info.frames(&addresses).unwrap().by_address;
    assert!(expected.values().any(|frames| frames.len() > 1));
    assert_eq!(found.len(), expected.len());
    for (address, frames) in expected {
        assert_eq!(found[&(address + SHIFT)], frames, "{address:#x}");
    }
}

#[test]
fn damaged_debug_info_gives_an_error_or_an_object() {
    const TRIALS: usize = 60;
    const DAMAGED_BYTES: usize = 4;
    let whole = executable();
    let target = Target::read("app", &whole).unwrap();
    let clones: Vec<_> = target
        .functions()
        .iter()
        .map(|function| ClonedFunction {
            original: function.address,
            symbol: function.names[0],
        })
        .collect();
    let mut random = fastrand::Rng::with_seed(1);
    let mut errors = 0;
    for _ in 0..TRIALS {
        let name = random.choice([".debug_info", ".debug_line", ".debug_abbrev"]);
        let section = target.file.section_by_name(name.unwrap()).unwrap();
        let (start, size) = section.file_range().unwrap();
        let mut bytes = whole.clone();
        for _ in 0..DAMAGED_BYTES {
            bytes[random.u64(start..start + size) as usize] = random.u8(..);
        }
        let damaged = Target::read("app", &bytes).unwrap();
        let debug_info = load(&damaged, DebugFiles::default(), Limits::default());
        match debug_info.and_then(|debug_info| describe_clones(&X86_64, &debug_info, &clones)) {
            Ok(object) => assert!(object::File::parse(&*object).is_ok()),
            Err(_) => errors += 1,
        }
    }
    assert!(0 < errors && errors < TRIALS, "{errors}");
}
