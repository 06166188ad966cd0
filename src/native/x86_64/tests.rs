use super::sites::disassemble;
use crate::native::machine::{Destination, Surroundings, Undecodable};

const START: u64 = 0x1000;
const CALLEE: u64 = 0x1100;
const PLT_ENTRY: u64 = 0x1200;
const BOUND_SLOT: u64 = 0x1300;
const IMPORT_SLOT: u64 = 0x1400;
const FRAGMENT: u64 = 0x1500;
const JUMP_TABLE: u64 = 0x2000;
const FUNCTION_TABLE: u64 = 0x3000;

struct Layout;

impl Surroundings<'static> for Layout {
    fn destination_at(&self, address: u64) -> Destination<'static> {
        match address {
            START | CALLEE => Destination::Function(address),
            PLT_ENTRY => Destination::Import(b"_Znwm"),
            _ => Destination::Elsewhere,
        }
    }

    fn destination_in_slot(&self, slot: u64) -> Destination<'static> {
        match slot {
            BOUND_SLOT => Destination::Function(CALLEE),
            IMPORT_SLOT => Destination::Import(b"_Znwm"),
            _ => Destination::Indirect,
        }
    }

    fn is_in_function(&self, address: u64) -> bool {
        address == FRAGMENT
    }

    fn word_at(&self, address: u64) -> Option<u64> {
        match address {
            JUMP_TABLE => Some(START + 7),
            FUNCTION_TABLE => Some(CALLEE),
            _ => None,
        }
    }
}

/// Each site as `offset+length transfer destination`.
fn describe(hex: &str) -> String {
    let digits = hex.replace(' ', "");
    let code: Vec<u8> = (0..digits.len() / 2)
        .map(|index| u8::from_str_radix(&digits[2 * index..][..2], 16).unwrap())
        .collect();
    let sites = match disassemble(START, &code, &Layout) {
        Ok(sites) => sites,
        Err(Undecodable { offset }) => return format!("undecodable at {offset}"),
    };
    let mut described = Vec::new();
    for site in sites {
        let destination = match site.destination {
            Destination::Function(address) => format!("{address:#x}"),
            Destination::Import(name) => String::from_utf8_lossy(name).into(),
            other => format!("{other:?}"),
        };
        described.push(format!(
            "{}+{} {:?} {destination}",
            site.offset, site.length, site.transfer
        ));
    }
    described.join(", ")
}

#[test]
fn finds_the_instructions_that_leave_a_function() {
    #[rustfmt::skip]
    let cases = [
        ("the example in sites.rs", "e8fb000000 74f9 0f85f3000000 4801c8 ffe0 ff6008",
            "0+5 Call 0x1100, 7+6 Jump 0x1100, 18+3 Jump Indirect"),
        ("recursion", "e8fbffffff c3", "0+5 Call 0x1000"),
        ("a loop to the entry", "90 ebfd", ""),
        ("through the PLT", "e8fb010000", "0+5 Call _Znwm"),
        ("relaxed to addr32 call", "67e8fa000000", "0+6 Call 0x1100"),
        ("a bound GOT slot", "ff15fa020000", "0+6 Call 0x1100"),
        ("an imported GOT slot", "ff25fa030000", "0+6 Jump _Znwm"),
        ("a global pointer", "ff1500500000", "0+6 Call Indirect"),
        ("a virtual call", "ff5010", "0+3 Call Indirect"),
        ("a loaded pointer", "4801c8 488b00 ffe0", "6+2 Jump Indirect"),
        ("a returned pointer", "4801c8 ffd1 ffe0", "3+2 Call Indirect, 5+2 Jump Indirect"),
        ("an absolute jump table", "ff24c500200000 c3", ""),
        ("a table of functions", "ff24c500300000 c3", "0+7 Jump Indirect"),
        ("into the middle of a function", "e9fc000000", "0+5 Jump Elsewhere"),
        ("into its own fragment", "0f84fa040000 c3", ""),
        ("to an unreachable block at its end", "7403 eb01 c3", ""),
        ("a system call", "0f05 c3", ""),
        ("an invalid opcode", "90 06 c3", "undecodable at 1"),
        ("an instruction cut off", "90 e8fb00", "undecodable at 1"),
        ("a jump over data", "eb01 b8 c3909090", "undecodable at 3"),
    ];
    for (name, code, expected) in cases {
        assert_eq!(describe(code), expected, "{name}");
    }
}
