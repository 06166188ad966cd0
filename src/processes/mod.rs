//! What `/proc` says of processes.

pub mod memory;

use std::fs;
use std::io;

use crate::hash::{Map, Set};

pub type Pid = u32;

/// A line of `/proc/PID/stat`.
#[derive(Debug, PartialEq)]
pub struct Process {
    pub pid: Pid,
    pub parent: Pid,
    pub has_exited: bool,
    /// Of all its threads, and of the children that it has waited for.
    pub cpu_ticks: u64,
}

/// `None` if there is none, which may be so at any moment.
pub fn find(pid: Pid) -> Option<Process> {
    // Its name need not be UTF-8.
    let line = fs::read(format!("/proc/{pid}/stat")).ok()?;
    parse_stat(&String::from_utf8_lossy(&line))
}

/// The living descendants of `ancestor`, less those in `ignored` and their own.
pub fn descendants(ancestor: Pid, ignored: &Set<Pid>) -> io::Result<Vec<Process>> {
    let mut children = Map::<Pid, Vec<Process>>::default();
    for entry in fs::read_dir("/proc")?.flatten() {
        let pid = entry.file_name().to_string_lossy().parse::<Pid>();
        if let Some(process) = pid.ok().and_then(find) {
            children.entry(process.parent).or_default().push(process);
        }
    }
    let mut found = Vec::new();
    let mut pending = vec![ancestor];
    while let Some(parent) = pending.pop() {
        for child in children.remove(&parent).unwrap_or_default() {
            if !child.has_exited && !ignored.contains(&child.pid) {
                pending.push(child.pid);
                found.push(child);
            }
        }
    }
    Ok(found)
}

/// Whether this process was started with a signal ignored, as under `nohup`.
pub fn ignores_signal(signal: i32) -> bool {
    let status = fs::read_to_string("/proc/self/status").unwrap_or_default();
    let mask = status.lines().find_map(|line| line.strip_prefix("SigIgn:"));
    let mask = mask.and_then(|digits| u64::from_str_radix(digits.trim(), 16).ok());
    mask.is_some_and(|mask| mask >> (signal - 1) & 1 == 1)
}

/// The fields are numbered as in proc(5). The second is the name, which may hold any character.
fn parse_stat(line: &str) -> Option<Process> {
    const STATE: usize = 3;
    const PARENT: usize = 4;
    const CPU_TIMES: [usize; 4] = [14, 15, 16, 17];
    const THREADS: usize = 20;
    let fields: Vec<&str> = line.rsplit_once(") ")?.1.split(' ').collect();
    let field = |number: usize| fields.get(number - STATE).copied();
    let mut cpu_ticks = 0;
    for number in CPU_TIMES {
        cpu_ticks += field(number)?.parse::<u64>().ok()?;
    }
    Some(Process {
        pid: line.split_once(' ')?.0.parse().ok()?,
        parent: field(PARENT)?.parse().ok()?,
        // The state is the main thread's, which may exit before the others.
        has_exited: matches!(field(STATE)?, "Z" | "X") && field(THREADS)? == "1",
        cpu_ticks,
    })
}

/// The most memory that a process has had resident.
pub fn peak(pid: Pid) -> Option<u64> {
    let status = fs::read(memory::folder_with_memory(pid)?.join("status")).ok()?;
    bytes_at(&String::from_utf8_lossy(&status), "VmHWM:")
}

/// With spaces between its words.
pub fn command_line(pid: Pid) -> Option<String> {
    let words = fs::read(memory::folder_with_memory(pid)?.join("cmdline")).ok()?;
    let words = String::from_utf8_lossy(&words);
    Some(words.trim_end_matches('\0').replace('\0', " "))
}

fn bytes_at(text: &str, label: &str) -> Option<u64> {
    let value = text.lines().find_map(|line| line.strip_prefix(label))?;
    let kibibytes: u64 = value.strip_suffix("kB")?.trim().parse().ok()?;
    Some(kibibytes << 10)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_name_cannot_pass_for_other_fields() {
        let line = "71 (a) Z 1 (b) S 70 71 71 0 -1 4194304 90 0 0 0 5 2 30 100 20 0 1 0";
        let expected = Process {
            pid: 71,
            parent: 70,
            has_exited: false,
            cpu_ticks: 137,
        };
        assert_eq!(parse_stat(line), Some(expected));
    }
}
