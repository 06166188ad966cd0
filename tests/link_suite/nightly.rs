//! The CMake module, and the manual's nightly loop on `examples/shop` against a real server.

use serde_json::Value;

use super::build::{Build, text};
use super::profiled::{hinted_bytes, profiled};
use crate::support::Site;

const ROOT: &str = env!("CARGO_MANIFEST_DIR");
const TOOLS: &str = "export PATH=$(dirname \"$COLDCALL\"):$PATH CXX=clang++-22";
/// 20,000 receipts, each with 201 bytes of text and 32 in the vector.
const RECEIPT_BYTES: u64 = 4_660_000;
/// It lies between the two groups of densities, so `auto` may put it in either.
const ORDER_VECTOR_BYTES: u64 = 640_000;

/// The block of the manual's page that has these words.
fn from_manual(words: &str) -> String {
    let page = std::fs::read_to_string(format!("{ROOT}/docs/nightly.md")).unwrap();
    let mut blocks = page.split("```").skip(1).step_by(2);
    let block = blocks.find(|block| block.contains(words)).unwrap();
    block.split_once('\n').unwrap().1.into()
}

/// Returns the bytes that the program hints.
#[track_caller]
fn assert_receipts_are_hinted(build: &Build, program: &str) -> u64 {
    let counts: Value = serde_json::from_str(&build.stderr_of(&format!("{program} 1"))).unwrap();
    let bytes = counts["cold_bytes"].as_u64().unwrap();
    assert!(
        [RECEIPT_BYTES, RECEIPT_BYTES + ORDER_VECTOR_BYTES].contains(&bytes),
        "{bytes}"
    );
    bytes
}

#[test]
#[ignore = "needs clang 22, CMake and jemalloc"]
fn last_night_s_profile_serves_today_s_source() {
    let (build, site) = (Build::new(), Site::local());
    let mut server = site.serve("");
    let setting = format!("{TOOLS} COLDCALL_SERVER={} COLDCALL_RETRIES=0", server.url);
    let run = |commands: &str| build.stderr_of(&format!("{setting}\n{commands}"));
    let (night, release) = (
        from_manual("-DHEAP=profile"),
        from_manual("-DHEAP=optimize"),
    );
    build.sh(&format!("cp -r '{ROOT}/examples' ."));
    run(&night);

    // Every call moves to another line and column.
    build.sh(r"sed -i 's/{$/{\n/; s/^  /    /' examples/shop/*.cpp");
    let said = run(&release);
    assert!(said.contains("The profile is of older source"), "{said}");
    assert!(build.sh("release/shop 1").ends_with(" hits\n"));
    run("cmake -B release -S examples/shop -DALLOCATOR=count; cmake --build release");
    let shipped = server.list("label=release=shop").remove(0);
    let promised = &server.result_json(&shipped, "report")["target"]["promised_bytes"];
    assert_eq!(
        *promised,
        assert_receipts_are_hinted(&build, "release/shop")
    );

    let jobs = server.list("");
    run("cmake --build release");
    assert_eq!(server.list(""), jobs, "the same profile needs no new link");

    run(&night);
    let said = run("cmake --build release");
    assert!(
        said.contains("will ask for") && !said.contains("older source"),
        "{said}"
    );
    assert_receipts_are_hinted(&build, "release/shop");

    server.kill();
    let withheld = build.try_sh(&format!("{setting}\ncmake --build release"));
    assert!(text(&withheld.stderr).contains("no gate can be met"));
    assert!(!withheld.status.success());
    let said = run("cmake -B release -S examples/shop -DGATE=; cmake --build release");
    assert!(said.contains("linked plainly"), "{said}");
}

#[test]
#[ignore = "needs clang 22, Make and jemalloc"]
fn the_manual_s_makefile_does_the_same() {
    let build = Build::new();
    build.sh(&format!("cp '{ROOT}'/examples/shop/* ."));
    build.write("Makefile", &from_manual("shop.inst:"));
    build.sh(&format!("{TOOLS}; make shop ALLOCATOR=count"));
    assert_receipts_are_hinted(&build, "./shop");
}

#[test]
#[ignore = "needs clang 22 and CMake"]
fn the_module_reaches_nested_libraries_and_follows_a_profile_in_a_file() {
    let build = profiled();
    let configure = |lines: &str| {
        let project =
            "cmake_minimum_required(VERSION 3.21)\nproject(nested CXX)\ninclude(./Coldcall.cmake)";
        let libraries = "add_library(store OBJECT store.cpp)
            add_library(outer STATIC $<TARGET_OBJECTS:store>)
            add_library(nested::outer ALIAS outer)
            target_link_libraries(app nested::outer)";
        let program = "add_executable(app app.cpp hints.cpp)";
        build.write(
            "CMakeLists.txt",
            &format!("{project}\n{program}\n{lines}\n{libraries}\n"),
        );
        build.try_sh(&format!(
            "{TOOLS}; coldcall cmake > Coldcall.cmake; cmake -B out -DCMAKE_BUILD_TYPE=Release"
        ))
    };
    let optimize =
        "coldcall_optimize(app PROFILE run.memprofraw app.inst OPTIONS --cold-lifetime 0)";
    assert!(configure(optimize).status.success());
    let links = || {
        build
            .stderr_of("cmake --build out")
            .contains("will ask for")
    };
    assert!(links());
    assert_eq!(hinted_bytes(&build, "out/app"), 65);
    assert!(!links());
    build.sh("touch run.memprofraw");
    assert!(links());

    for (lines, cause) in [
        ("coldcall_optimize(app)".into(), "has no profile"),
        (format!("{optimize}\ncoldcall_profile(app)"), "under both"),
    ] {
        let refused = configure(&lines);
        assert!(!refused.status.success());
        assert!(
            text(&refused.stderr).contains(cause),
            "{}",
            text(&refused.stderr)
        );
    }
}
