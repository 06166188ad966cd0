//! Random programs, whose functions call each other in every way and mix what they compute.

use std::fmt::Write;

use fastrand::Rng;

use super::build::{Build, CLANG, GNU_LD, GUARD, LLD};

const FILES: usize = 3;
/// Of each linkage. Every file has its own static functions, under the same names.
const FUNCTIONS: usize = 10;

const PRELUDE: &str = r#"
#include "trace.h"
#include <pthread.h>
#include <setjmp.h>
#include <stdarg.h>
using Function = unsigned(unsigned x, int depth);
inline unsigned state;
inline thread_local unsigned local_state;
struct Cleanup { unsigned x; ~Cleanup() { state = state * 31 + x; } };
struct Call { Function *function; unsigned x; int depth; };
APART inline unsigned guarded(Call call) {
  try { return call.function(call.x, call.depth); } catch (unsigned thrown) { return thrown; }
}
APART inline unsigned in_a_thread(Call call) {
  pthread_t thread;
  auto start = [](void *call) { return (void *)(size_t)guarded(*(Call *)call); };
  pthread_create(&thread, nullptr, start, &call);
  void *result;
  pthread_join(thread, &result);
  return (size_t)result;
}
APART inline unsigned sum(int count, ...) {
  va_list list;
  va_start(list, count);
  unsigned total = 0;
  while (count--) total += va_arg(list, double);
  va_end(list);
  return total;
}
template <unsigned step> APART unsigned computed_goto(unsigned x) {
  static void *volatile labels[] = {&&even, &&odd};
  goto *labels[x & 1];
even: x += step;
odd: return x * 3;
}
[[noreturn]] APART inline void leap(jmp_buf place) { longjmp(place, 1); }
"#;

struct Generator {
    random: Rng,
    /// The prefixes of the functions that may be named here.
    visible: &'static [&'static str],
}

impl Generator {
    fn callee(&mut self) -> String {
        let prefix = self.random.choice(self.visible).unwrap();
        format!("{prefix}{}", self.random.usize(..FUNCTIONS))
    }

    fn statement(&mut self, name: &str, nesting: u32) -> String {
        let callee = self.callee();
        let number = self.random.u32(2..1000);
        match self.random.u32(..if nesting < 2 { 14 } else { 10 }) {
            0 => format!("x += {callee}(x ^ {number}, depth - 1);"),
            1 => format!("x ^= {name}(x + {number}, depth - 1);"),
            2 => format!("if (x % 3 == 0) return {callee}(x / 3, depth - 1);"),
            3 => format!("{{ Function *volatile f = {callee}; x += f(x, depth - 1) + (f == {name}); }}"),
            4 => format!("{{ static unsigned calls; x += ++calls + (local_state += {number}); }}"),
            5 => "if (x % 5 == 0) throw x;".into(),
            6 => format!("x += sum(2, {number}.5, double(x % 100));"),
            7 => format!("if (x % 4 == 0) x += in_a_thread({{{callee}, x, depth - 1}});"),
            8 => "{ jmp_buf place; volatile unsigned kept = x; if (!setjmp(place)) leap(place); x = kept + 1; }".into(),
            9 if self.random.bool() => format!("x = computed_goto<{number}>(x);"),
            9 => format!("x = x * {number} + state;"),
            10 => format!("{{ Cleanup cleanup{{x}}; {} }}", self.statement(name, nesting + 1)),
            11 => {
                let body = self.statement(name, nesting + 1);
                format!("try {{ x += {callee}(x, depth - 1); {body} }} catch (unsigned thrown) {{ x += thrown; }}")
            }
            _ => {
                let mut cases = String::new();
                for case in 0..6 {
                    let body = self.statement(name, nesting + 2);
                    write!(cases, "case {case}: {body} break; ").unwrap();
                }
                format!("switch (x % 7) {{ {cases} }}")
            }
        }
    }

    fn functions(
        &mut self,
        linkage: &str,
        prefix: &str,
        numbers: impl Iterator<Item = usize>,
    ) -> String {
        let mut text = String::new();
        for number in numbers {
            let name = format!("{prefix}{number}");
            writeln!(
                text,
                "APART {linkage} unsigned {name}(unsigned x, int depth) {{"
            )
            .unwrap();
            writeln!(text, "  if (depth <= 0) {{ HERE(); return x + {number}; }}").unwrap();
            for _ in 0..self.random.usize(1..5) {
                writeln!(text, "  {}", self.statement(&name, 0)).unwrap();
            }
            text.push_str("  return x;\n}\n");
        }
        text
    }
}

fn declarations(linkage: &str, prefix: &str) -> String {
    let declare = |number| format!("{linkage} Function {prefix}{number};\n");
    (0..FUNCTIONS).map(declare).collect()
}

fn write_program(build: &Build, seed: u64) {
    let mut generator = Generator {
        random: Rng::with_seed(seed),
        visible: &["global", "shared", "weak"],
    };
    let mut header = PRELUDE.to_string();
    header += &declarations("", "global");
    header += &declarations("", "weak");
    header += &declarations("inline", "shared");
    header += &generator.functions("inline", "shared", 0..FUNCTIONS);
    build.write("generated.h", &header);

    generator.visible = &["global", "shared", "weak", "local", "local"];
    for file in 0..FILES {
        let mut text = String::from("#include \"generated.h\"\n");
        text += &declarations("static", "local");
        text += &generator.functions("static", "local", 0..FUNCTIONS);
        text += &generator.functions("", "global", (file..FUNCTIONS).step_by(FILES));
        // Each file has other bodies, so the output shows which one the linker took.
        text += &generator.functions(
            "[[gnu::weak]]",
            "weak",
            (0..FUNCTIONS).filter(|function| function % FILES != file),
        );
        writeln!(text, "static int initialized = printf(\"file {file}\\n\");").unwrap();
        if file == 0 {
            text += "int main() {\n";
            for x in 0..3 * FUNCTIONS {
                let call = format!("guarded({{global{}, {x}, 4}})", x % FUNCTIONS);
                writeln!(text, "  printf(\"%u\\n\", {call});").unwrap();
            }
            text += "  printf(\"%u\\n\", state);\n}\n";
        }
        build.write(&format!("file{file}.cpp"), &text);
    }
}

#[test]
#[ignore = "needs clang 22 and g++"]
fn generated_programs_print_the_same_with_everything_cloned() {
    let ways = [
        (CLANG, LLD, ""),
        (CLANG, GNU_LD, "-Wl,--gc-sections"),
        (
            "clang++-22 -O1 -fno-pie",
            LLD,
            "-no-pie -Wl,--icf=safe,--gc-sections",
        ),
        ("clang++-22 -Os -fPIC -fno-plt", GNU_LD, ""),
        ("clang++-22 -flto=thin", LLD, "-flto=thin"),
        ("g++", "g++", "-Wl,--gc-sections"),
        (
            "g++ -fno-pie -fno-reorder-blocks-and-partition",
            LLD,
            "-no-pie",
        ),
    ];
    let first_seed = std::env::var("COLDCALL_TEST_SEED").map_or(0, |seed| seed.parse().unwrap());
    for (seed, (compiler, linker, flags)) in (first_seed..).zip(ways) {
        let build = Build::new();
        write_program(&build, seed);
        build.compile(compiler, "file0.cpp file1.cpp file2.cpp");
        build.sh("llvm-ar-22 rc libfiles.a file2.o file1.o");
        let run = build.compare(GUARD, &format!("{linker} {flags} file0.o -L. -lfiles"));
        let clones = run.ran.iter().filter(|name| name.ends_with(".memprof.1"));
        assert!(clones.count() >= 5, "seed {seed} ran only {:?}", run.ran);
    }
}
