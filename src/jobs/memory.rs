//! The memory that a container leaves for child processes. Past its cgroup's limit the kernel may end the server with them.

use std::path::Path;
use std::sync::LazyLock;

use dashmap::DashMap;

static CONTAINER_LIMIT: LazyLock<Option<u64>> = LazyLock::new(|| {
    let membership = std::fs::read_to_string("/proc/self/cgroup").ok()?;
    cgroup_limit(&membership, "/sys/fs/cgroup".as_ref())
});

/// What each child held when it was last looked at, by its process id.
static HELD: LazyLock<DashMap<u32, u64>> = LazyLock::new(DashMap::new);

/// For all children together. The rest is for the server and its cache, and for growth between two looks.
pub fn for_children() -> Option<u64> {
    CONTAINER_LIMIT.map(|limit| limit / 4 * 3)
}

pub fn for_cache() -> Option<u64> {
    CONTAINER_LIMIT.map(|limit| limit / 8)
}

/// One child's part of the memory of all.
pub struct Account(pub u32);

impl Account {
    /// Notes what the child holds. True if all together are past `budget`, and it is the largest.
    pub fn must_give_way(&self, bytes: u64, budget: u64) -> bool {
        HELD.insert(self.0, bytes);
        let held: Vec<(u64, u32)> = HELD
            .iter()
            .map(|child| (*child.value(), *child.key()))
            .collect();
        let total: u64 = held.iter().map(|&(bytes, _)| bytes).sum();
        total > budget && held.iter().max() == Some(&(bytes, self.0))
    }
}

impl Drop for Account {
    fn drop(&mut self) {
        HELD.remove(&self.0);
    }
}

/// The lowest limit of this process's groups and those around them.
///
/// A line of `membership` is `0::PATH` in version 2, and `N:CONTROLLERS:PATH` in version 1. A container
/// may see only its own group, at the root of the mount.
fn cgroup_limit(membership: &str, mount: &Path) -> Option<u64> {
    let mut limits = Vec::new();
    for line in membership.lines() {
        let (hierarchy, file, path) = match line.splitn(3, ':').collect::<Vec<_>>()[..] {
            [_, "", path] => ("", "memory.max", path),
            [_, controllers, path] if controllers.split(',').any(|name| name == "memory") => {
                ("memory", "memory.limit_in_bytes", path)
            }
            _ => continue,
        };
        for group in Path::new(path.trim_start_matches('/')).ancestors() {
            let text = std::fs::read_to_string(mount.join(hierarchy).join(group).join(file));
            limits.extend(text.ok().and_then(|text| text.trim().parse::<u64>().ok()));
        }
    }
    limits.into_iter().min()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_lowest_limit_on_the_way_to_the_root_counts() {
        let mount = tempfile::tempdir().unwrap();
        for (file, limit) in [
            ("pod/app/memory.max", "max\n"),
            ("pod/memory.max", "1000\n"),
            ("memory/memory.limit_in_bytes", "500\n"),
        ] {
            let path = mount.path().join(file);
            std::fs::create_dir_all(path.parent().unwrap()).unwrap();
            std::fs::write(path, limit).unwrap();
        }
        let cases = [
            ("0::/pod/app\n", Some(1000)),
            ("0::/other\n", None),
            ("5:cpu:/a\n4:memory:/docker/unseen\n", Some(500)),
        ];
        for (membership, limit) in cases {
            assert_eq!(
                cgroup_limit(membership, mount.path()),
                limit,
                "{membership}"
            );
        }
    }

    #[test]
    fn only_the_largest_child_gives_way() {
        let (small, large) = (Account(1), Account(2));
        assert!(!small.must_give_way(40, 100) && !large.must_give_way(60, 100));
        assert!(!small.must_give_way(41, 100) && large.must_give_way(60, 100));
        drop(large);
        assert!(!small.must_give_way(100, 100));
    }
}
