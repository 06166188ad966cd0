//! Times `coldcall link` beside a plain link, and beside LLVM's route. It needs clang and lld 22.
//!
//! `cargo bench --bench link` generates programs of 10,000 and 100,000 functions.
//! `cargo bench --bench link -- LIFETIME DENSITY FILE.cpp...` takes a program that runs without arguments.

mod generate;

use std::error::Error;
use std::fs;
use std::process::{Command, Output};
use std::time::Instant;

type Outcome<T = ()> = Result<T, Box<dyn Error>>;

const COLDCALL: &str = env!("CARGO_BIN_EXE_coldcall");
const DEBUG_INFO: &str = "-gmlt -fdebug-info-for-profiling";
const INSTRUMENTED: &str = "-fmemory-profile -fno-omit-frame-pointer -mno-omit-leaf-frame-pointer -fno-optimize-sibling-calls";
const ROUNDS: usize = 7;

fn run(script: &str) -> Outcome<Output> {
    let output = Command::new("sh").args(["-ec", script]).output()?;
    if !output.status.success() {
        return Err(format!("{script}: {}", String::from_utf8_lossy(&output.stderr)).into());
    }
    Ok(output)
}

/// Each script's median time in seconds. They take turns, so that a machine whose speed drifts treats them alike.
fn time<const N: usize>(rounds: usize, scripts: [&str; N]) -> Outcome<[f64; N]> {
    let mut times = [(); N].map(|()| Vec::new());
    for _ in 0..rounds {
        for (script, times) in scripts.iter().zip(&mut times) {
            let start = Instant::now();
            run(script)?;
            times.push(start.elapsed().as_secs_f64());
        }
    }
    Ok(times.map(|mut times| *times.select_nth_unstable_by(rounds / 2, f64::total_cmp).1))
}

fn hinted_bytes(program: &str) -> Outcome<u64> {
    let stderr = String::from_utf8(run(&format!("./{program}"))?.stderr)?;
    Ok(stderr.lines().last().unwrap_or_default().parse()?)
}

/// The program in the files `sources` of the current folder, built and profiled.
struct Build {
    compiler: String,
    sources: String,
    lifetime: String,
    density: String,
}

impl Build {
    fn new(flags: &str, sources: &[String], lifetime: &str, density: &str) -> Outcome<Self> {
        let quoted = sources
            .iter()
            .map(|path| format!("'{}'", path.replace('\'', r"'\''")));
        let build = Self {
            compiler: format!("clang++-22 -std=c++20 {flags} {DEBUG_INFO}"),
            sources: Vec::from_iter(quoted).join(" "),
            lifetime: lifetime.parse::<u32>()?.to_string(),
            density: density.parse::<f64>()?.to_string(),
        };
        fs::write(
            "hints.cpp",
            include_str!("../../tests/fixtures/launcher/hints.cpp"),
        )?;
        run("clang++-22 -O2 -c hints.cpp")?;
        run(&build.compile("profiled", INSTRUMENTED))?;
        run("clang++-22 -fmemory-profile -fuse-ld=lld -Wl,--build-id profiled/*.o -o app.inst
             MEMPROF_OPTIONS=log_path=raw:malloc_context_size=255 ./app.inst; mv raw.* run.memprofraw")?;
        run(&build.compile("native", "-ffunction-sections"))?;
        Ok(build)
    }

    /// On every core, as a build system would.
    fn compile(&self, folder: &str, flags: &str) -> String {
        let Self {
            compiler, sources, ..
        } = self;
        format!(
            "mkdir -p {folder}; cd {folder}; printf '%s\\0' {sources} | xargs -0 -n1 -P$(nproc) {compiler} {flags} -c; cd .."
        )
    }

    fn plain_link(&self) -> String {
        "clang++-22 -fuse-ld=lld native/*.o hints.o -o app".into()
    }

    fn coldcall_link(&self, flags: &str) -> String {
        let Self {
            lifetime, density, ..
        } = self;
        let link = self.plain_link();
        format!(
            "'{COLDCALL}' link run.memprofraw app.inst --cold-lifetime {lifetime} --cold-density {density} {flags} -- {link}.coldcall"
        )
    }

    /// Indexes the profile, compiles everything again with it, and links with ThinLTO.
    fn llvm_route(&self) -> String {
        let Self {
            lifetime, density, ..
        } = self;
        let compile = self.compile("bitcode", &format!(
            "-flto=thin -fmemory-profile-use=../run.memprofdata -mllvm -memprof-ave-lifetime-cold-threshold={lifetime} \
             -mllvm -memprof-lifetime-access-density-cold-threshold={density}"
        ));
        format!(
            "llvm-profdata-22 merge run.memprofraw --profiled-binary app.inst -o run.memprofdata; {compile}
             clang++-22 -O2 -flto=thin -fuse-ld=lld -Wl,-mllvm,-supports-hot-cold-new,-mllvm,-optimize-hot-cold-new \
             -Wl,-mllvm,-enable-memprof-context-disambiguation,-mllvm,-cold-new-hint-value=0 bitcode/*.o hints.o -o app.llvm"
        )
    }
}

fn beside_llvm(lifetime: &str, density: &str, sources: &[String]) -> Outcome {
    let build = Build::new("-O2", sources, lifetime, density)?;
    let [plain, ours, peer] = time(
        3,
        [
            &build.plain_link(),
            &build.coldcall_link(""),
            &build.llvm_route(),
        ],
    )?;
    println!("plain link     {plain:7.3} s");
    println!(
        "LLVM's route   {peer:7.3} s, {} bytes hinted",
        hinted_bytes("app.llvm")?
    );
    println!(
        "coldcall link  {ours:7.3} s, {} bytes hinted: {:.1} times faster",
        hinted_bytes("app.coldcall")?,
        peer / ours
    );
    Ok(())
}

fn generated(functions: usize) -> Outcome {
    let mut sources = Vec::new();
    for (number, text) in generate::program(functions)?.iter().enumerate() {
        let path = std::path::absolute(format!("file{number}.cpp"))?;
        fs::write(&path, text)?;
        sources.push(path.display().to_string());
    }
    // Optimizing would only lengthen the set-up.
    let build = Build::new("-O0", &sources, "0", "0.05")?;
    for (name, flags) in [
        ("the whole plan", "--max-growth 20%"),
        ("a budget of 1%", "--max-growth 1%"),
    ] {
        let [plain, ours] = time(ROUNDS, [&build.plain_link(), &build.coldcall_link(flags)])?;
        println!(
            "{functions} functions, {name}: {} bytes hinted in {ours:.2} s, which is {:.1} plain links of {plain:.2} s",
            hinted_bytes("app.coldcall")?,
            ours / plain
        );
        let timings = run(&build.coldcall_link(&format!("{flags} --timings")))?.stderr;
        for line in String::from_utf8(timings)?
            .lines()
            .filter(|line| line.contains(" ms  "))
        {
            println!("{}", line.trim_start_matches("coldcall:"));
        }
    }
    Ok(())
}

fn in_new_folder(work: impl FnOnce() -> Outcome) -> Outcome {
    let folder = tempfile::tempdir()?;
    std::env::set_current_dir(folder.path())?;
    work()
}

fn main() -> Outcome {
    let arguments: Vec<String> = std::env::args()
        .skip(1)
        .filter(|word| word != "--bench")
        .collect();
    match &arguments[..] {
        [] => {
            in_new_folder(|| generated(10_000))?;
            in_new_folder(|| generated(100_000))
        }
        [lifetime, density, files @ ..] if !files.is_empty() => {
            let absolute = |file: &String| Ok(std::path::absolute(file)?.display().to_string());
            let sources = files.iter().map(absolute).collect::<Outcome<Vec<_>>>()?;
            in_new_folder(|| beside_llvm(lifetime, density, &sources))
        }
        _ => Err("give no arguments, or LIFETIME DENSITY FILE.cpp...".into()),
    }
}
