//! A C++ program of any size, in files of a thousand functions.
//!
//! The functions come in groups of ten: a cold and a hot caller above a chain of eight, whose last one
//! allocates. One group in ten runs, so every file has functions to clone.

use std::fmt::{self, Write};

const FUNCTIONS_IN_FILE: usize = 1000;
const FUNCTIONS_IN_GROUP: usize = 10;
const CHAIN: usize = FUNCTIONS_IN_GROUP - 2;
const GROUPS_FOR_EACH_THAT_RUNS: usize = 10;

/// The text of each file. The last has `main`.
pub fn program(functions: usize) -> Result<Vec<String>, fmt::Error> {
    let mut files = Vec::new();
    let mut declarations = String::new();
    let mut calls = String::new();
    for file in 0..functions / FUNCTIONS_IN_FILE {
        files.push(source_file(file)?);
        writeln!(declarations, "void run{file}();")?;
        writeln!(calls, "  run{file}();")?;
    }
    files.push(format!("{declarations}int main() {{\n{calls}}}\n"));
    Ok(files)
}

fn source_file(file: usize) -> Result<String, fmt::Error> {
    let mut text = String::new();
    let mut calls = String::new();
    for group in 0..FUNCTIONS_IN_FILE / FUNCTIONS_IN_GROUP {
        let name = format!("f{file}_{group}");
        writeln!(
            text,
            "char *{name}_0(int size) {{ return new char[size]; }}"
        )?;
        for depth in 1..CHAIN {
            let callee = depth - 1;
            writeln!(
                text,
                "char *{name}_{depth}(int size) {{ return {name}_{callee}(size); }}"
            )?;
        }
        let top = format!("{name}_{}", CHAIN - 1);
        writeln!(text, "void cold_{name}() {{ {top}(64); }}")?;
        writeln!(
            text,
            "void hot_{name}() {{ char *block = {top}(8); *block = 1; delete[] block; }}"
        )?;
        if group % GROUPS_FOR_EACH_THAT_RUNS == 0 {
            writeln!(calls, "  cold_{name}();\n  hot_{name}();")?;
        }
    }
    writeln!(text, "void run{file}() {{\n{calls}}}")?;
    Ok(text)
}
