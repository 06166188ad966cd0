//! Every link between the project's pages leads to a file, and to a heading of it.

use std::collections::BTreeSet;
use std::fs;
use std::path::{Path, PathBuf};

use pulldown_cmark::{Event, Options, Parser, Tag, TagEnd};

#[derive(Default)]
struct Page {
    links: Vec<String>,
    anchors: BTreeSet<String>,
}

fn parse(text: &str) -> Page {
    let mut page = Page::default();
    let mut heading = None;
    for event in Parser::new_ext(text, Options::ENABLE_TABLES) {
        match event {
            Event::Start(Tag::Link { dest_url, .. } | Tag::Image { dest_url, .. }) => {
                page.links.push(dest_url.into_string());
            }
            Event::Start(Tag::Heading { .. }) => heading = Some(String::new()),
            Event::Text(text) | Event::Code(text) => {
                if let Some(heading) = &mut heading {
                    heading.push_str(&text);
                }
            }
            Event::End(TagEnd::Heading(_)) => {
                page.anchors.extend(heading.take().as_deref().map(anchor))
            }
            _ => {}
        }
    }
    page
}

/// As GitHub makes it.
fn anchor(heading: &str) -> String {
    let kept = heading
        .chars()
        .filter(|&c| c.is_alphanumeric() || " -_".contains(c));
    kept.collect::<String>().to_lowercase().replace(' ', "-")
}

/// The links of a text that lead nowhere, if it stood at `path`.
fn broken_links(path: &Path, text: &str) -> Vec<String> {
    let page = parse(text);
    let leads_somewhere = |link: &str| {
        let (file, anchor) = link.split_once('#').unwrap_or((link, ""));
        let destination = path.with_file_name(file);
        match (file, anchor) {
            ("", _) => page.anchors.contains(anchor),
            (_, "") => destination.exists(),
            _ => fs::read_to_string(destination)
                .is_ok_and(|text| parse(&text).anchors.contains(anchor)),
        }
    };
    let local = page.links.iter().filter(|link| !link.contains("://"));
    local
        .filter(|link| !leads_somewhere(link))
        .cloned()
        .collect()
}

fn root() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR"))
}

#[test]
fn no_link_is_broken() {
    let folders = [root().into(), root().join("docs")];
    let entries = folders
        .iter()
        .flat_map(|folder: &PathBuf| folder.read_dir().unwrap());
    let mut pages: Vec<PathBuf> = entries.map(|entry| entry.unwrap().path()).collect();
    pages.retain(|path| path.extension().is_some_and(|ending| ending == "md"));
    assert!(pages.len() > 10);
    for path in pages {
        let broken = broken_links(&path, &fs::read_to_string(&path).unwrap());
        assert!(broken.is_empty(), "{}: {broken:?}", path.display());
    }
}

#[test]
fn a_missing_file_or_heading_is_noticed() {
    let text =
        "# A `b`, c\n[1](#a-b-c) [2](#d) [3](docs/link.md#options) [4](docs/link.md#e) [5](f.md)";
    assert_eq!(
        broken_links(&root().join("page.md"), text),
        ["#d", "docs/link.md#e", "f.md"]
    );
}
