//! Reads the second link's output, to see that every call and guard goes where it should.
//!
//! The labels' addresses come from the map, which has them even if the output is stripped. An original keeps
//! every reference that it had, so `--gc-sections` can drop only clones and guards. That is a fault if live
//! code should go there.

use object::{Object, ObjectSegment};
use rayon::prelude::*;

use crate::error::InputError;
use crate::hash::Map;
use crate::native::machine::Machine;
use crate::native::rewrite::tasks::{Label, Task, TaskId, Tasks, misfit};

struct Linked<'a> {
    machine: &'a dyn Machine,
    /// Each with its address.
    segments: Vec<(u64, &'a [u8])>,
    labels: &'a Map<&'a str, u64>,
}

pub fn check(
    machine: &dyn Machine,
    output: &object::File,
    labels: &Map<&str, u64>,
    tasks: &Tasks,
) -> Result<(), InputError> {
    let segments = output.segments();
    let segments = segments.map(|segment| (segment.address(), segment.data().unwrap_or_default()));
    let linked = Linked {
        machine,
        segments: segments.collect(),
        labels,
    };
    let fault = |id: TaskId| {
        let task = &tasks[id];
        let outcome = linked.check_versions(id, task);
        let cause = outcome.and_then(|()| linked.check_guards(id, task)).err()?;
        let cause = format!("after the second link, {cause}");
        Some(misfit(task.address, &cause).in_file(&task.name))
    };
    let ids = (0..tasks.len() as u32).into_par_iter().map(TaskId);
    ids.find_map_first(fault).map_or(Ok(()), Err)
}

impl Linked<'_> {
    fn address(&self, label: Label) -> Result<u64, String> {
        let address = self.labels.get(&*label.to_string());
        address
            .copied()
            .ok_or_else(|| format!("{label} is missing"))
    }

    /// `None` if nothing uses the label's code.
    fn address_if_kept(&self, label: Label) -> Result<Option<u64>, String> {
        match self.address(label) {
            Err(_) if !matches!(label, Label::Version(_, 0)) => Ok(None),
            outcome => outcome.map(Some),
        }
    }

    fn code_at(&self, address: u64) -> &[u8] {
        let rest_of = |&(start, bytes): &(u64, _)| {
            let rest = <[u8]>::get(bytes, address.checked_sub(start)? as usize..)?;
            (!rest.is_empty()).then_some(rest)
        };
        self.segments.iter().find_map(rest_of).unwrap_or_default()
    }

    fn branch_target(&self, address: u64) -> Option<u64> {
        self.machine.branch_target(address, self.code_at(address))
    }

    fn check_versions(&self, id: TaskId, task: &Task) -> Result<(), String> {
        for version in 0..task.versions {
            if self.address_if_kept(Label::Version(id, version))?.is_none() {
                continue;
            }
            for branch in &task.branches {
                let start = self.address(Label::of_piece(id, version, branch.piece))?;
                let destination = self.branch_target(start + u64::from(branch.offset));
                let is_right = match branch.destinations[version as usize] {
                    Some(label) => destination == Some(self.address(label)?),
                    // It must not have picked up the change that another version has.
                    None => (branch.destinations.iter().flatten()).all(|&label| {
                        destination.is_none() || self.address(label).ok() != destination
                    }),
                };
                if !is_right {
                    let offset = branch.offset;
                    return Err(format!(
                        "the call at {offset:#x} of version {version} goes elsewhere"
                    ));
                }
            }
        }
        Ok(())
    }

    fn check_guards(&self, id: TaskId, task: &Task) -> Result<(), String> {
        if task.guards.is_empty() {
            return Ok(());
        }
        let Some(mut next) = self.address_if_kept(Label::Guards(id))? else {
            return Ok(());
        };
        for (number, guard) in task.guards.iter().enumerate() {
            let return_address = self.address(guard.caller)? + u64::from(guard.return_offset);
            let clone = self.address(guard.clone)?;
            let read = self.machine.read_guard(next, self.code_at(next));
            next = read
                .filter(|read| read.return_address == return_address && read.destination == clone)
                .ok_or_else(|| format!("guard {number} tests another call or goes elsewhere"))?
                .next;
        }
        if self.branch_target(next) != Some(self.address(Label::Version(id, 0))?) {
            return Err("its guards do not end at the original".into());
        }
        Ok(())
    }
}
