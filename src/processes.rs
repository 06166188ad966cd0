//! What `/proc` says of this process, and of those that descend from it.

use std::fs;
use std::io;

use crate::hash::{Map, Set};

pub type Pid = u32;

/// What `clear_refs` takes to mean every page, whether or not it belongs to a file.
const ALL_PAGES: &str = "1";

/// A line of `/proc/PID/stat`.
#[derive(Debug, PartialEq)]
pub struct Process {
    pub pid: Pid,
    parent: Pid,
    has_exited: bool,
    /// Of all its threads, and of the children that it has waited for.
    pub cpu_ticks: u64,
}

pub struct Memory {
    pub touched_bytes: u64,
    pub resident_bytes: u64,
}

/// The living descendants of `ancestor`, less those in `ignored` and their own.
pub fn descendants(ancestor: Pid, ignored: &Set<Pid>) -> io::Result<Vec<Process>> {
    let mut children = Map::<Pid, Vec<Process>>::default();
    for entry in fs::read_dir("/proc")?.flatten() {
        let is_process = entry.file_name().to_string_lossy().parse::<Pid>().is_ok();
        // A process may exit at any time, and its name need not be UTF-8.
        if is_process
            && let Ok(line) = fs::read(entry.path().join("stat"))
            && let Some(process) = parse_stat(&String::from_utf8_lossy(&line))
        {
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
    let fields: Vec<&str> = line.rsplit_once(") ")?.1.split(' ').collect();
    let field = |number: usize| fields.get(number - STATE).copied();
    let mut cpu_ticks = 0;
    for number in CPU_TIMES {
        cpu_ticks += field(number)?.parse::<u64>().ok()?;
    }
    Some(Process {
        pid: line.split_once(' ')?.0.parse().ok()?,
        parent: field(PARENT)?.parse().ok()?,
        has_exited: matches!(field(STATE)?, "Z" | "X"),
        cpu_ticks,
    })
}

/// Reads what a process has touched, and starts its next interval. `None` if it has just exited.
pub fn read_and_clear(pid: Pid) -> io::Result<Option<Memory>> {
    let read = || {
        let totals = fs::read_to_string(format!("/proc/{pid}/smaps_rollup"))?;
        fs::write(format!("/proc/{pid}/clear_refs"), ALL_PAGES)?;
        io::Result::Ok(totals)
    };
    match read() {
        Ok(totals) => Ok(parse_totals(&totals)),
        Err(error) if error.raw_os_error() == Some(libc::ESRCH) || has_exited(pid) => Ok(None),
        Err(error) => Err(error),
    }
}

fn has_exited(pid: Pid) -> bool {
    fs::read(format!("/proc/{pid}/statm")).map_or(true, |sizes| sizes.starts_with(b"0 "))
}

fn parse_totals(totals: &str) -> Option<Memory> {
    Some(Memory {
        touched_bytes: bytes_at(totals, "Referenced:")?,
        resident_bytes: bytes_at(totals, "Rss:")?,
    })
}

/// The most memory that this process has had resident.
pub fn peak_of_self() -> io::Result<u64> {
    let status = fs::read_to_string("/proc/self/status")?;
    Ok(bytes_at(&status, "VmHWM:").unwrap_or(0))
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
