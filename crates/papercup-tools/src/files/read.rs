use std::{
    io::{self, BufRead, Read as _},
    path::Path,
    sync::Arc,
};

use papercup_backend::{Action, Tool, ToolError, ToolSpec, async_trait, secret_file};
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::Value;

use super::{
    Scope,
    output::{MAX_LINE_BYTES, Output},
    project::Project,
    text::Text,
};
use crate::function::{parse, schema};

/// A line that is continued with `column` may take nearly all of the output.
const CONTINUED_LINE_BYTES: usize = 30_000;

#[derive(Deserialize, JsonSchema)]
struct Arguments {
    /// The file.
    file_path: String,
    /// The number of the first line to show, from 1.
    offset: Option<usize>,
    /// How many lines to show at most.
    limit: Option<usize>,
    /// Where in the first line to begin, in bytes from 1. Only for going on in a line that was cut.
    column: Option<usize>,
}

pub(super) struct Read {
    spec: ToolSpec,
    scope: Arc<Scope>,
}

impl Read {
    pub(super) fn new(scope: Arc<Scope>) -> Self {
        let names: Vec<_> = scope.directories.iter().map(|path| path.to_string_lossy()).collect();
        let description = format!(
            "Shows a text file of the project, with line numbers. The user is asked first if it \
             holds secrets, as `.env` does. The project is in {}. Relative paths start at {}.",
            names.join(" and "),
            names[0],
        );
        Self { spec: ToolSpec::new("Read", description, schema::<Arguments>()), scope }
    }

    async fn run(&self, input: Value, approved: Option<Action>) -> Result<String, ToolError> {
        let arguments = parse(input)?;
        self.scope.clone().run(move |project| read(project, &arguments, approved)).await
    }
}

#[async_trait]
impl Tool for Read {
    fn spec(&self) -> &ToolSpec {
        &self.spec
    }

    async fn call(&self, input: Value) -> Result<String, ToolError> {
        self.run(input, None).await
    }

    async fn approval_for(&self, input: &Value) -> Option<Action> {
        let Arguments { file_path, .. } = parse(input.clone()).ok()?;
        let check = move |project: &Project| Ok(secret_file(&project.resolve(&file_path)?.named));
        Some(Action::ReadSecret { path: self.scope.clone().run(check).await.ok()?? })
    }

    async fn call_approved(&self, input: Value, action: &Action) -> Result<String, ToolError> {
        self.run(input, Some(action.clone())).await
    }
}

fn read(
    project: &Project,
    arguments: &Arguments,
    approved: Option<Action>,
) -> Result<String, String> {
    let failure = |why: &str| format!("cannot read {}: {why}", arguments.file_path);
    let entry = project.resolve(&arguments.file_path)?;
    let file = project.open_file(&entry.real).map_err(|error| failure(&error.to_string()))?;
    if project.holds_secrets(&entry, &file.head) && !covers(approved, &entry.real) {
        return Err(failure("it may hold secrets, and the user has not allowed it"));
    }
    // A line deep in a huge file takes as long as it takes.
    let is_abandoned = || project.is_abandoned();
    let mut text = Text::new(file, &is_abandoned).ok_or_else(|| failure("it is not text"))?;
    show(&mut text, arguments).map_err(|error| failure(&error.to_string()))
}

/// A link may have been changed since the user was asked.
fn covers(approved: Option<Action>, file: &Path) -> bool {
    matches!(approved, Some(Action::ReadSecret { path }) if path == file)
}

fn show(text: &mut Text, arguments: &Arguments) -> io::Result<String> {
    let mut passed = 0;
    while passed + 1 < arguments.offset.unwrap_or(1) && text.skip_until(b'\n')? > 0 {
        passed += 1;
    }
    let mut output = Output::default();
    let mut column = arguments.column.filter(|column| *column > 1);
    for (shown, number) in (passed + 1..).enumerate() {
        if text.fill_buf()?.is_empty() {
            break;
        }
        let is_at_limit = shown > 0 && Some(shown) == arguments.limit;
        if is_at_limit || !output.push(next_line(text, number, column.take())?) {
            output.remark(format_args!("more follows; go on with offset {number}"));
            break;
        }
    }
    Ok(output.or(&format!("[the file has {passed} lines]")))
}

/// Holds no more of the line in memory than it shows.
fn next_line(text: &mut Text, number: usize, column: Option<usize>) -> io::Result<String> {
    let room = if column.is_some() { CONTINUED_LINE_BYTES } else { MAX_LINE_BYTES };
    let column = column.unwrap_or(1);
    skip_in_line(text, column - 1)?;
    let mut bytes = Vec::new();
    text.take((room + "\r\n".len()) as u64).read_until(b'\n', &mut bytes)?;
    if !bytes.ends_with(b"\n") {
        text.skip_until(b'\n')?;
    }
    let line = String::from_utf8_lossy(&bytes);
    let line = line.lines().next().unwrap_or_default();
    let kept = &line[..line.floor_char_boundary(room)];
    if kept.len() == line.len() {
        return Ok(format!("{number}\t{line}"));
    }
    let next = column.saturating_add(kept.len());
    Ok(format!("{number}\t{kept} [line cut; go on with offset {number} and column {next}]"))
}

fn skip_in_line(text: &mut Text, mut bytes: usize) -> io::Result<()> {
    loop {
        let step = text.fill_buf()?.iter().take(bytes).take_while(|byte| **byte != b'\n').count();
        if step == 0 {
            return Ok(());
        }
        text.consume(step);
        bytes -= step;
    }
}
