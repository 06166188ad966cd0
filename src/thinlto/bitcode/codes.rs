//! The numbers of the blocks, records and flags that coldcall uses.

pub const MAGIC: [u8; 4] = *b"BC\xc0\xde";

pub mod block {
    pub const INFO: u64 = 0;
    pub const MODULE: u64 = 8;
    pub const ATTRIBUTE_LISTS: u64 = 9;
    pub const ATTRIBUTE_GROUPS: u64 = 10;
    pub const FUNCTION: u64 = 12;
    pub const METADATA: u64 = 15;
    pub const ATTACHMENTS: u64 = 16;
    /// In an index only.
    pub const MODULE_PATHS: u64 = 19;
    pub const SUMMARY: u64 = 20;
    pub const STRINGS: u64 = 23;
}

pub mod module {
    pub const VARIABLE: u64 = 7;
    pub const FUNCTION: u64 = 8;
    pub const ALIAS: u64 = 14;
    pub const SOURCE_FILE: u64 = 16;
    pub const HASH: u64 = 17;
    pub const IFUNC: u64 = 18;
    /// From LLVM 23 on.
    pub const GUIDS: u64 = 20;

    pub fn declares_symbol(code: u64) -> bool {
        matches!(code, VARIABLE | FUNCTION | ALIAS | IFUNC)
    }
}

pub mod function {
    pub const BLOCK_COUNT: u64 = 1;
    pub const INVOKE: u64 = 13;
    pub const SAME_LOCATION: u64 = 33;
    pub const CALL: u64 = 34;
    pub const LOCATION: u64 = 35;
    pub const OPERAND_BUNDLE: u64 = 55;
    /// The users of block addresses, and the debug records of variables and labels.
    pub const ANNOTATIONS: std::ops::RangeInclusive<u64> = 60..=66;
}

pub mod metadata {
    pub const NAME: u64 = 4;
    pub const KIND: u64 = 6;
    pub const LOCATION: u64 = 7;
    pub const NAMED_NODE: u64 = 10;
    pub const SUBPROGRAM: u64 = 21;
    pub const LEXICAL_BLOCK: u64 = 22;
    pub const LEXICAL_BLOCK_FILE: u64 = 23;
    pub const STRINGS: u64 = 35;
    pub const GLOBAL_ATTACHMENT: u64 = 36;
    pub const INDEX_OFFSET: u64 = 38;
    pub const INDEX: u64 = 39;
}

pub mod module_paths {
    pub const PATH: u64 = 1;
    pub const HASH: u64 = 2;
}

pub mod summary {
    /// From this version on, call sites and allocations follow their function's record.
    pub const RECORDS_FOLLOW: u64 = 13;
    pub const FUNCTION: u64 = 2;
    pub const INDEX_FUNCTION: u64 = 5;
    pub const ALIAS: u64 = 7;
    pub const VERSION: u64 = 10;
    pub const VALUE_GUID: u64 = 16;
    pub const FUNCTION_WITH_FREQUENCIES: u64 = 19;
    pub const FLAGS: u64 = 20;
    pub const CALL_SITE: u64 = 26;
    pub const ALLOCATION: u64 = 27;
    pub const INDEX_CALL_SITE: u64 = 28;
    pub const INDEX_ALLOCATION: u64 = 29;
    pub const STACK_IDS: u64 = 30;
    pub const CONTEXT_IDS: u64 = 31;
    pub const CONTEXT_ARRAY: u64 = 32;
    pub const INDEX_ALLOCATION_WITHOUT_CONTEXTS: u64 = 33;
}

/// The type of a context, and the hint of an allocation.
pub mod hint {
    pub const NONE: u64 = 0;
    pub const NOT_COLD: u64 = 1;
    pub const COLD: u64 = 2;
    pub const HOT: u64 = 4;
}
