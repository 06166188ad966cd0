//! The CMake module, in projects of several shapes.

use serde_json::Value;

use super::build::{Build, text};
use super::with_cc::compiled_c;

const TOOLS: &str = r#"export PATH="$(dirname "$COLDCALL"):$PATH" CXX=clang++-22"#;

/// Configures and builds a C project whose executable is `app`.
fn build_project(build: &Build, compiler: &str, lines: &str) -> std::process::Output {
    let start = "cmake_minimum_required(VERSION 3.21)\nproject(shape C)\ninclude(./Coldcall.cmake)";
    build.write("CMakeLists.txt", &format!("{start}\n{lines}\n"));
    build.try_sh(&format!(
        "{TOOLS} CC={compiler}; coldcall cmake > Coldcall.cmake; rm -rf out
         cmake -B out -DCMAKE_BUILD_TYPE=Release -DCMAKE_EXPORT_COMPILE_COMMANDS=ON; cmake --build out"
    ))
}

fn compile_command(build: &Build, source: &str) -> String {
    let commands: Vec<Value> =
        serde_json::from_slice(&build.read("out/compile_commands.json")).unwrap();
    let mut commands = commands
        .iter()
        .map(|entry| entry["command"].as_str().unwrap());
    commands
        .find(|command| command.ends_with(source))
        .unwrap()
        .into()
}

#[test]
#[ignore = "needs clang 22 and CMake"]
fn a_project_of_any_shape_is_instrumented() {
    let build = compiled_c("clang-22");
    build.sh("mkdir engine; echo 'int engine() { return 1; }' > engine/engine.cpp");
    let shapes = [
        "add_library(objects OBJECT store.c)
         add_library(core INTERFACE)
         target_sources(core INTERFACE $<TARGET_OBJECTS:objects>)
         add_executable(app constant.c)
         target_link_libraries(app core)",
        "add_subdirectory(engine)
         add_executable(app store.c)
         target_link_libraries(app engine)",
        "add_custom_target(vendor)
         add_executable(app store.c)
         target_link_libraries(app -L${CMAKE_BINARY_DIR}/vendor/lib)",
    ];
    build.write(
        "engine/CMakeLists.txt",
        "project(engine CXX)\nadd_library(engine SHARED engine.cpp)",
    );
    for shape in shapes {
        let built = build_project(
            &build,
            "clang-22",
            &format!("{shape}\ncoldcall_profile(app)"),
        );
        assert!(built.status.success(), "{shape}: {}", text(&built.stderr));
        let command = compile_command(&build, "store.c");
        assert!(
            command.contains("-fmemory-profile") && command.contains("-gmlt"),
            "{command}"
        );
    }

    let with_g =
        "set(CMAKE_C_FLAGS_RELEASE \"-O2 -g\")\nadd_executable(app store.c)\ncoldcall_profile(app)";
    assert!(build_project(&build, "clang-22", with_g).status.success());
    assert!(!compile_command(&build, "store.c").contains("-gmlt"));
}

#[test]
#[ignore = "needs GCC and CMake"]
fn gcc_can_optimize_but_not_profile() {
    let build = compiled_c("gcc");
    for lto in ["OFF", "ON"] {
        let lines = format!(
            "set(CMAKE_INTERPROCEDURAL_OPTIMIZATION {lto})
             add_executable(app store.c)
             coldcall_optimize(app PROFILE store.yaml ALLOCATOR count)"
        );
        let built = build_project(&build, "gcc", &lines);
        assert!(built.status.success(), "{}", text(&built.stderr));
        assert!(
            build
                .stderr_of("out/app")
                .contains(r#""cold_bytes": 1000,"#),
            "{}",
            text(&built.stderr)
        );
    }
    let refused = build_project(
        &build,
        "gcc",
        "add_executable(app store.c)\ncoldcall_profile(app)",
    );
    assert!(text(&refused.stderr).contains("compiler is GNU"));
}

#[test]
#[ignore = "needs clang 22 and CMake"]
fn a_profile_of_another_program_is_an_error_for_the_named_target() {
    let build = compiled_c("clang-22");
    for (on_error, succeeds) in [("fail", false), ("plain", true)] {
        let lines = format!(
            "add_executable(app registry.c)
             coldcall_optimize(app PROFILE store.yaml ALLOCATOR count ON_ERROR {on_error})"
        );
        let built = build_project(&build, "clang-22", &lines);
        assert!(text(&built.stderr).contains("the profile does not describe app"));
        assert_eq!(
            (built.status.success(), build.path("out/app").exists()),
            (succeeds, succeeds)
        );
    }
}
