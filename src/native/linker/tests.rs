use std::path::Path;

use super::command::LinkCommand;
use super::map::{InputSection, LinkMap};
use super::options::Role;
use super::response;
use super::side_files::map_path;
use crate::error::InputError;

const MAPS: [&str; 3] = [
    include_str!("../../../tests/fixtures/link/mold.map"),
    include_str!("../../../tests/fixtures/link/lld.map"),
    include_str!("../../../tests/fixtures/link/gnu.map"),
];

fn parse(line: &str) -> Result<LinkCommand, InputError> {
    let read = |name: &str| match name {
        "outer" => Some("a.o @inner".into()),
        "inner" => Some("'b c.o' -o out".into()),
        "endless" => Some("@endless".into()),
        _ => None,
    };
    LinkCommand::parse(&response::split(line), read)
}

#[test]
fn response_files_are_split_as_the_tools_split_them() {
    let cases: [(&str, &[&str]); 5] = [
        (" a\tb\r\nc ", &["a", "b", "c"]),
        (r#""a b" 'c "d' e\ f"#, &["a b", "c \"d", "e f"]),
        (r#"a"b c"d '' \\"#, &["ab cd", "", "\\"]),
        (r#""a\"b" "unclosed"#, &["a\"b", "unclosed"]),
        ("\u{feff}a", &["a"]),
    ];
    for (text, words) in cases {
        let split = response::split(text);
        assert_eq!(split, words, "{text}");
        assert_eq!(response::split(&response::join(&split)), words, "{text}");
    }
}

#[test]
fn each_spelling_of_an_option_is_understood() {
    let cases: [(&str, Role, &[&str]); 12] = [
        (
            "-o a -ob --output c --output=d -Wl,-o,e",
            Role::Output,
            &["a", "b", "c", "d", "e"],
        ),
        (
            "-Wl,--oformat=elf64-x86-64,-orphan-handling=warn,-O2",
            Role::Output,
            &[],
        ),
        (
            "-Wl,-Map=a,--Map,b -Xlinker -Map -Xlinker c -Wl,-Map d",
            Role::Map,
            &["a", "b", "c", "d"],
        ),
        (
            "-lm -l z -l:x.a -Wl,-ly,--library=w,--lto-O2",
            Role::Library,
            &["m", "z", ":x.a", "y", "w"],
        ),
        (
            "-s -Wl,-S,--strip-all,-strip-debug,-soname,s -static -shared",
            Role::Strip,
            &[""; 4],
        ),
        ("-Wl,--icf=all,--icf,safe", Role::Fold, &["all", "safe"]),
        (
            "-rdynamic -rpath x -Wl,-rpath,y,--relax",
            Role::Relocatable,
            &[],
        ),
        (
            "a.o -L b -T c -Wl,--exclude-libs,d.a,e.a,-z,now",
            Role::Input,
            &["a.o", "e.a"],
        ),
        ("@outer @absent", Role::Input, &["a.o", "b c.o", "@absent"]),
        ("-Wl,@outer", Role::Input, &["a.o", "b c.o"]),
        (
            "--for-linker=--dependency-file=a",
            Role::DependencyFile,
            &["a"],
        ),
        (
            "-fuse-ld=lld --ld-path=/bin/ld",
            Role::Linker,
            &["lld", "/bin/ld"],
        ),
    ];
    for (arguments, role, expected) in cases {
        let command = parse(&format!("cc {arguments}")).unwrap();
        assert_eq!(
            Vec::from_iter(command.values(role)),
            expected,
            "{arguments}"
        );
    }
}

#[test]
fn wrappers_keep_their_own_options() {
    let cases = [
        ("clang++-22 a.o", 1),
        ("ccache /usr/bin/x86_64-linux-gnu-g++-12 a.o", 2),
        ("time -o times env CC=gcc cc a.o", 6),
        ("my-driver a.o -L /usr/lib/gcc", 1),
        ("my-driver -B /opt/clang a.o", 1),
    ];
    for (line, length) in cases {
        let command = parse(line).unwrap();
        assert_eq!(command.driver.len(), length, "{line}");
        assert_eq!(command.output(), Path::new("a.out"), "{line}");
    }
}

#[test]
fn a_variant_keeps_the_other_words_in_order() {
    let command = parse("cc -s a.o -Wl,-z,now,--icf=all -o app -lm").unwrap();
    let command = command.without(&[Role::Strip, Role::Fold, Role::Output]);
    let words: Vec<&str> = command.words().map(String::as_str).collect();
    assert_eq!(words.join(" "), "a.o -Xlinker -z -Xlinker now -lm");
}

#[test]
fn what_cannot_be_relinked_is_refused() {
    let cases = [
        ("", "it is empty"),
        ("cc @endless", "without end"),
        ("cc a.o main.cc", "it compiles main.cc"),
        ("cc \u{fffd}.o", "is not UTF-8"),
        ("cc -x c++ script", "it compiles script"),
        ("cc -fuse-ld=gold a.o", "not lld, GNU ld or mold"),
        ("/usr/bin/ld.lld a.o", "runs the linker itself"),
    ];
    for (line, cause) in cases {
        let error = parse(line)
            .and_then(|command| command.check_supported())
            .unwrap_err();
        assert!(error.cause.contains(cause), "{line}: {error}");
    }
    let command = parse("cc -x c -x none main.cpp.o -o main.c").unwrap();
    assert_eq!(command.check_supported(), Ok(()));
}

#[test]
fn each_linkers_map_gives_the_same_sections_and_labels() {
    let expected = [
        InputSection {
            address: 0x1960,
            size: 0x22,
            file: "my folder/main.o",
            name: ".text.a_name_that_is_too_long",
            output: ".text",
        },
        InputSection {
            address: 0x1a80,
            size: 0x1c,
            file: "libz.a(a.o)",
            name: ".text.f",
            output: ".text",
        },
    ];
    for text in MAPS {
        let map = LinkMap::parse(text, |name| name == ".text");
        assert_eq!(map.sections, expected);
        assert_eq!(
            Vec::from_iter(super::map::labels(text.as_bytes())),
            [("__coldcall.3.1", 0x1a80)]
        );
    }
}

#[test]
fn a_map_that_is_cut_off_gives_no_more_than_the_whole() {
    for text in MAPS {
        for length in 0..text.len() {
            let map = LinkMap::parse(&text[..length], |name| name == ".text");
            let mut addresses = map.sections.iter().map(|section| section.address);
            assert!(
                addresses.all(|address| [0x1960, 0x1a80].contains(&address)),
                "{length}"
            );
        }
    }
}

#[test]
fn the_users_map_goes_where_gnu_ld_puts_it() {
    let cases = [
        ("m", "m"),
        ("%", "bin/app.map"),
        ("%.txt", "bin/app.txt"),
        (".", "./app.map"),
    ];
    for (request, path) in cases {
        assert_eq!(map_path(request, Path::new("bin/app")), Path::new(path));
    }
}
