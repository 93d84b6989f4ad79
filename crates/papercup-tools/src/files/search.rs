use std::{io, ops::ControlFlow, path::Path};

use globset::{GlobBuilder, GlobSet};
use grep_matcher::{LineTerminator, Matcher};
use grep_regex::{RegexMatcher, RegexMatcherBuilder};
use grep_searcher::{SearcherBuilder, sinks::Lossy};
use schemars::JsonSchema;
use serde::Deserialize;

use super::{
    output::{MAX_LINE_BYTES, Output},
    project::{Entry, OpenFile, Project},
    skipped::Skipped,
    text::Text,
    walk::Walk,
};

const MAX_REGEX_BYTES: usize = 10 << 20;
/// A line must fit in memory to be searched.
const MAX_SEARCHED_LINE_BYTES: usize = 256 << 20;

#[derive(Deserialize, JsonSchema)]
pub(super) struct Glob {
    /// Such as `src/**/*.rs`. Without a slash it matches file names in any folder.
    pattern: String,
    /// The folder to look in. By default, the whole project.
    path: Option<String>,
}

#[derive(Deserialize, JsonSchema)]
pub(super) struct Grep {
    /// A regular expression, matched against each line.
    pattern: String,
    /// The file or folder to look in. By default, the whole project.
    path: Option<String>,
    /// Look only in files that match this, such as `*.rs`, or with `!` in front in all others.
    glob: Option<String>,
    /// Whether to ignore letter case.
    // Claude knows this one as `-i`.
    #[serde(alias = "-i")]
    ignore_case: Option<bool>,
}

pub(super) fn glob(project: &Project, Glob { pattern, path }: Glob) -> Result<String, String> {
    let output = search(project, path, Some(pattern), |name, _, output, _| {
        output.push(name);
        Ok(())
    });
    Ok(output?.or("No file matches."))
}

pub(super) fn grep(project: &Project, arguments: Grep) -> Result<String, String> {
    let (matcher, line_end) = regex(&arguments)?;
    let mut searcher = SearcherBuilder::new()
        .line_terminator(line_end)
        .bom_sniffing(false)
        .heap_limit(Some(MAX_SEARCHED_LINE_BYTES))
        .build();
    let out_of_time = || project.out_of_time();
    let output = search(project, arguments.path, arguments.glob, |name, file, output, skipped| {
        let Some(text) = Text::new(file?, &out_of_time) else {
            skipped.binary += 1;
            return Ok(());
        };
        let sink = |number, line: &str| {
            Ok(output.push(format_args!("{name}:{number}:{}", excerpt(line, &matcher))))
        };
        searcher.search_reader(&matcher, text, Lossy(sink))
    });
    Ok(output?.or("No line matches."))
}

/// Lines end in LF or CRLF, unless the pattern itself looks for a carriage return.
fn regex(arguments: &Grep) -> Result<(RegexMatcher, LineTerminator), String> {
    let mut builder = RegexMatcherBuilder::new();
    builder.case_insensitive(arguments.ignore_case == Some(true));
    builder.multi_line(true).size_limit(MAX_REGEX_BYTES);
    if let Ok(matcher) = builder.clone().crlf(true).build(&arguments.pattern) {
        return Ok((matcher, LineTerminator::crlf()));
    }
    let matcher = builder.line_terminator(Some(b'\n')).build(&arguments.pattern);
    Ok((matcher.map_err(|error| format!("invalid pattern: {error}"))?, LineTerminator::byte(b'\n')))
}

/// The line, or of a long one the part around its first match.
fn excerpt(line: &str, matcher: &RegexMatcher) -> String {
    let line = line.lines().next().unwrap_or_default();
    if line.len() <= MAX_LINE_BYTES {
        return line.into();
    }
    let found = matcher.find(line.as_bytes()).ok().flatten().map_or(0, |found| found.start());
    let start = line.floor_char_boundary(found.saturating_sub(MAX_LINE_BYTES / 4));
    let part = &line[start..line.floor_char_boundary(start + MAX_LINE_BYTES)];
    format!("{part} [line cut; this part begins at column {}]", start + 1)
}

/// Visits the files under `path` that match `glob` and hold no secrets, and says what it left out.
fn search(
    project: &Project,
    path: Option<String>,
    glob: Option<String>,
    mut visit: impl FnMut(
        &std::path::Display,
        io::Result<OpenFile>,
        &mut Output,
        &mut Skipped,
    ) -> io::Result<()>,
) -> Result<Output, String> {
    let filter = glob.filter(|glob| !glob.is_empty()).map(|glob| Filter::new(&glob)).transpose()?;
    let starts = match path {
        Some(path) => vec![project.resolve(&path)?],
        None => project.outermost_roots().into_iter().filter_map(|it| project.follow(it)).collect(),
    };
    let (mut output, mut walk) = (Output::default(), Walk::new(project));
    for start in &starts {
        let mut on_file = |entry: &Entry, skipped: &mut Skipped| {
            if filter.as_ref().is_some_and(|filter| !filter.admits(&entry.named, &start.real)) {
                return ControlFlow::Continue(());
            }
            let (name, file) = (project.display(&entry.named), project.open_file(&entry.real));
            if project.holds_secrets(entry, file.as_ref().map_or(&[], |file| &file.head)) {
                skipped.secret += 1;
            } else if let Err(error) = visit(&name, file, &mut output, skipped) {
                skipped.add_unreadable(name, &error);
            }
            if output.is_full() { ControlFlow::Break(()) } else { ControlFlow::Continue(()) }
        };
        let flow = if start.real.is_dir() {
            walk.files(&start.real, &mut on_file)
        } else {
            on_file(start, &mut walk.skipped)
        };
        if flow.is_break() {
            output.remark("the search stopped early; narrow the pattern or the path");
            break;
        }
    }
    walk.skipped.report(&mut output);
    Ok(output)
}

/// Chooses files by a glob.
struct Filter {
    glob: GlobSet,
    is_negated: bool,
}

impl Filter {
    fn new(glob: &str) -> Result<Self, String> {
        let (glob, is_negated) = glob.strip_prefix('!').map_or((glob, false), |rest| (rest, true));
        let anywhere = if glob.contains('/') { "" } else { "**/" };
        let glob = format!("{anywhere}{}", glob.trim_start_matches("./"));
        let glob = GlobBuilder::new(&glob).literal_separator(true).build();
        // Unlike a single matcher, a set does not panic on a pattern that is too large.
        let set = glob.and_then(|glob| GlobSet::builder().add(glob).build());
        let glob = set.map_err(|error| format!("invalid pattern: {}", error.kind()))?;
        Ok(Self { glob, is_negated })
    }

    fn admits(&self, file: &Path, start: &Path) -> bool {
        let relative = file.strip_prefix(start).unwrap_or(file);
        (self.glob.is_match(relative) || self.glob.is_match(file)) != self.is_negated
    }
}
