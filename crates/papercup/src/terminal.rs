//! All that papercup prints or reads. Whatever is printed stays text: it cannot drive the terminal.

use std::{
    collections::BTreeSet,
    fmt::Display,
    io::{self, IsTerminal, Write},
    sync::{LazyLock, PoisonError, RwLock},
    time::Duration,
};

use anyhow::{Context, Result, anyhow, ensure};
use papercup_agent::{MAX_PROMPT_BYTES, Redactor};
use serde::Serialize;
use tokio::{
    io::{AsyncBufReadExt, AsyncReadExt, AsyncWrite, AsyncWriteExt, BufReader, Stdin},
    sync::Mutex,
};

/// One reader for all lines, with the start of the next, since a read that was given up on goes on
/// in the background.
static KEYBOARD: LazyLock<Mutex<(BufReader<Stdin>, Vec<u8>)>> =
    LazyLock::new(|| Mutex::new((BufReader::new(tokio::io::stdin()), Vec::new())));

/// An error or a log entry can quote anything, and has passed through no agent's redactor.
static REDACTOR: LazyLock<RwLock<Redactor>> = LazyLock::new(RwLock::default);

/// Sets what is kept out of standard error from now on.
pub(crate) fn redact_with(redactor: Redactor) {
    *REDACTOR.write().unwrap_or_else(PoisonError::into_inner) = redactor;
}

pub(crate) fn redacted(text: &str) -> String {
    REDACTOR.read().unwrap_or_else(PoisonError::into_inner).redact(text)
}

/// Writes to standard output.
pub(crate) async fn print(text: impl Display) -> io::Result<()> {
    write(tokio::io::stdout(), inert(&text.to_string())).await
}

pub(crate) async fn print_json(value: &impl Serialize) -> Result<()> {
    Ok(print_encoded_json(serde_json::to_string_pretty(value)?).await?)
}

pub(crate) async fn print_encoded_json(mut json: String) -> io::Result<()> {
    // JSON escapes the C0 controls itself, but not the others, which can only be inside a string.
    if !is_plain(&json) {
        let found: BTreeSet<_> = json.chars().filter(|c| acts(*c) && *c != '\n').collect();
        for control in found {
            json = json.replace(control, &format!("\\u{:04x}", u32::from(control)));
        }
    }
    write(tokio::io::stdout(), json + "\n").await
}

/// Tells the user something, on standard error.
pub(crate) async fn note(text: impl Display) {
    prompt(format!("papercup: {text}\n")).await.ok();
}

/// Writes to standard error, where a question is seen even if the output is redirected.
pub(crate) async fn prompt(text: impl Display) -> io::Result<()> {
    write(tokio::io::stderr(), inert(&redacted(&text.to_string()))).await
}

/// Writes to standard error, and blocks: for the log, and the error that ends the program.
pub(crate) fn complain(text: &str) {
    io::stderr().write_all(inert(&redacted(text)).as_bytes()).ok();
}

/// Whether there is a keyboard, and a terminal to show a question on.
pub(crate) fn can_ask() -> bool {
    io::stdin().is_terminal() && io::stderr().is_terminal()
}

/// Asks a question at the keyboard. `None` if nobody is there to answer.
pub(crate) async fn ask(question: impl Display) -> Option<String> {
    if !can_ask() {
        return None;
    }
    // What was typed before the question is no answer to it.
    let typed_ahead = Duration::from_millis(20);
    while let Ok(Ok(Some(_))) = tokio::time::timeout(typed_ahead, read_line()).await {}
    prompt(format!("{question} ")).await.ok()?;
    Some(read_line().await.ok()??.ok()?.trim().to_lowercase())
}

/// The next line of standard input, or why that line is refused. Cancel safe.
pub(crate) async fn read_line() -> io::Result<Option<Result<String>>> {
    let (input, line) = &mut *KEYBOARD.lock().await;
    loop {
        let chunk = input.fill_buf().await?;
        if chunk.is_empty() && line.is_empty() {
            return Ok(None);
        }
        let end = chunk.iter().position(|byte| *byte == b'\n');
        if line.len() <= MAX_PROMPT_BYTES {
            line.extend_from_slice(&chunk[..end.unwrap_or(chunk.len())]);
        }
        let used = end.map_or(chunk.len(), |end| end + 1);
        input.consume(used);
        if end.is_some() || used == 0 {
            break;
        }
    }
    let (line, limit) = (std::mem::take(line), MAX_PROMPT_BYTES >> 20);
    if line.len() > MAX_PROMPT_BYTES {
        return Ok(Some(Err(anyhow!("a line is longer than the limit of {limit} MiB"))));
    }
    let text = String::from_utf8(line).context("a line is not UTF-8 text");
    Ok(Some(text.map(|text| text.trim_start_matches('\u{feff}').trim_end().into())))
}

/// The argument itself, or all of standard input if it is `-`.
pub(crate) async fn text_or_stdin(argument: String) -> Result<String> {
    if argument != "-" {
        return Ok(argument);
    }
    let mut bytes = Vec::new();
    tokio::io::stdin().take(MAX_PROMPT_BYTES as u64 + 1).read_to_end(&mut bytes).await?;
    let limit = MAX_PROMPT_BYTES >> 20;
    ensure!(
        bytes.len() <= MAX_PROMPT_BYTES,
        "standard input is longer than the limit of {limit} MiB"
    );
    let text = String::from_utf8(bytes).context("standard input is not UTF-8 text")?;
    Ok(text.trim_start_matches('\u{feff}').trim_end().into())
}

async fn write(mut stream: impl AsyncWrite + Unpin, text: String) -> io::Result<()> {
    stream.write_all(text.as_bytes()).await?;
    stream.flush().await
}

/// Shows control characters, and those that reorder text, instead of obeying them.
pub(crate) fn inert(text: &str) -> String {
    if is_plain(text) {
        return text.into();
    }
    let mut shown = String::with_capacity(text.len());
    for character in text.chars() {
        match character {
            '\n' | '\t' => shown.push(character),
            '\r' => {}
            _ if acts(character) => shown.extend(character.escape_unicode()),
            _ => shown.push(character),
        }
    }
    shown
}

fn acts(character: char) -> bool {
    character.is_control() || matches!(character, '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}')
}

/// Printable ASCII in lines, which most output is. It looks at every byte, so that it vectorises.
fn is_plain(text: &str) -> bool {
    text.bytes().fold(true, |plain, byte| plain & matches!(byte, b' '..=b'~' | b'\n'))
}
