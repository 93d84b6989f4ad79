//! Draws a state: a title, the conversation, a question or a picker, the call, and the editor.

use ratatui_core::{
    style::{Style, Stylize},
    terminal::Frame,
    text::{Line, Span},
};

use super::{Asker, Picker, Question, State, text};

const BARS: [char; 8] = ['▁', '▂', '▃', '▄', '▅', '▆', '▇', '█'];
const PROMPT: &str = " > ";
const CAPTION_ROWS: usize = 3;
const COMPLETION_ROWS: usize = 3;
/// The rule above a question or a picker, and the keys below it.
const PANEL_FRAME: usize = 2;

type Lines = Vec<Line<'static>>;

pub(crate) fn draw(state: &State, frame: &mut Frame) {
    let (panel_window, log_window) = windows(state);
    let mut lines = vec![title(state)];
    lines.extend(conversation(state, log_window));
    lines.resize(1 + log_window, Line::default());
    match (&state.picker, state.questions.front()) {
        (Some(picker), _) => lines.extend(choices(state, picker, panel_window)),
        (_, Some(first)) => lines.extend(question(state, first, panel_window)),
        _ => {}
    }
    let (foot, (column, row)) = foot(state, state.log.below(log_window));
    let area = frame.area();
    if state.picker.is_none() && lines.len() + row < area.height.into() {
        frame.set_cursor_position((column as u16, (lines.len() + row) as u16));
    }
    for (y, line) in (0..area.height).zip(lines.iter().chain(&foot)) {
        frame.buffer_mut().set_line(0, y, line, area.width);
    }
}

/// The rows left for the body of a question or a picker, which comes first, and for the conversation.
pub(super) fn windows(state: &State) -> (usize, usize) {
    let room = usize::from(state.size.1).saturating_sub(1 + foot(state, 0).0.len());
    let wanted = match (&state.picker, state.questions.front()) {
        (Some(picker), _) => picker.items.len(),
        (_, Some(first)) => first.body.height(),
        _ => return (0, room),
    };
    let room = room.saturating_sub(PANEL_FRAME);
    (wanted.min(room), room.saturating_sub(wanted))
}

fn title(state: &State) -> Line<'static> {
    let session = format!("  {}", text::one_line(&state.facts.title));
    let cost = format!("  ${:.2} today ", state.tally.usd_today);
    let name = " papercup";
    let room = usize::from(state.size.0).saturating_sub(name.len() + cost.len());
    let session = text::wrap(&session, room).swap_remove(0);
    let gap = " ".repeat(room.saturating_sub(text::cells(&session)));
    Line::from(vec![name.bold(), session.into(), gap.into(), cost.into()]).reversed()
}

fn conversation(state: &State, window: usize) -> Lines {
    let is_live = state.facts.in_call && state.log.top.is_none();
    let caption = state.call.caption.lines(if is_live { CAPTION_ROWS.min(window) } else { 0 });
    [state.log.lines(window - caption.len()), caption].concat()
}

fn question(state: &State, question: &Question, window: usize) -> Lines {
    let (heading, keys) = match question.asker {
        Asker::Approval(id) => {
            (format!("Request {id}"), "y⏎ allow · s⏎ allow for this session · n⏎ deny · Esc later")
        }
        Asker::Consent(_) => ("Question".into(), "y⏎ yes · n⏎ no"),
    };
    let heading = match question.body.below(window) {
        0 => heading,
        rows => format!("{heading}: {rows} more lines below, PgDn"),
    };

    let mut lines = vec![rule(state, &heading).yellow()];
    lines.extend(question.body.lines(window));
    lines.push(Line::from(format!(" {keys}")).yellow());
    lines
}

fn choices(state: &State, picker: &Picker, window: usize) -> Lines {
    let selected = *picker.selected.borrow();
    let items = picker.items.iter().map(|item| text::one_line(item)).enumerate();
    let mut lines = vec![rule(state, &picker.title).cyan()];
    lines.extend(items.skip((selected + 1).saturating_sub(window)).take(window).map(
        |(index, item)| match index == selected {
            true => Line::from(format!(" › {item}")).cyan().bold(),
            false => Line::from(format!("   {item}")),
        },
    ));
    lines.push(Line::from(" ↑↓ move · Enter choose · Esc back").dim());
    lines
}

/// All below the conversation, and the cursor's column and row in that.
fn foot(state: &State, rows_below: usize) -> (Lines, (usize, usize)) {
    let width = usize::from(state.size.0);
    let mut lines = vec![rule(state, &activity(state, rows_below)).dim()];
    if state.facts.in_call {
        lines.push(call(state));
    }
    if !state.tally.extensions.is_empty() {
        let names = text::one_line(&state.tally.extensions.join(", "));
        lines.push(Line::from(vec![" extensions ".dim(), names.into()]));
    }
    let (rows, (column, row)) = state.editor.rows(width.saturating_sub(PROMPT.len() + 1).max(2));
    let cursor = (PROMPT.len() + column, lines.len() + row);
    let prompts = [PROMPT].into_iter().chain(std::iter::repeat("   "));
    lines
        .extend(prompts.zip(rows).map(|(prompt, row)| Line::from(vec![prompt.cyan(), row.into()])));

    let hints = match (&state.completions[..], state.facts.in_call) {
        ([], true) if state.facts.talking => "F8 send · Ctrl-C hang up".into(),
        ([], true) => {
            "F8 talk · F9 mute · /voice settings · /voice stop · /help · Ctrl-C hang up".into()
        }
        ([], false) => "/help · Tab complete · PgUp scroll · Ctrl-C cancel or quit".into(),
        (ways, _) => text::one_line(&ways.join("  ")),
    };
    let hints = text::wrap(&hints, width.saturating_sub(1)).into_iter().take(COMPLETION_ROWS);
    lines.extend(hints.map(|row| Line::from(format!(" {row}")).dim()));
    (lines, cursor)
}

fn activity(state: &State, rows_below: usize) -> String {
    match (&state.busy, state.facts.turns) {
        _ if rows_below > 0 => format!("{rows_below} more lines below, PgDn"),
        (Some(what), _) => format!("{what}…"),
        (None, 0) => String::new(),
        (None, 1) => "thinking…".into(),
        (None, turns) => format!("thinking, with {} more sent…", turns - 1),
    }
}

fn call(state: &State) -> Line<'static> {
    let (call, muted, plain) = (&state.call, state.facts.muted, Style::new());
    let (word, style) = match call.state.as_str() {
        _ if state.facts.talking => ("talk now", plain.green()),
        "listening" if muted => ("muted", plain.red()),
        "listening" => ("listening", plain.green()),
        "speaking" => ("speaking", plain.magenta()),
        "" => ("connecting", plain.yellow()),
        other => (other, plain.yellow()),
    };
    let meter = match muted {
        true => format!("{:<1$}", "off", call.meter.len()).red(),
        false => call.meter.iter().map(|bar| BARS[usize::from(*bar)]).collect::<String>().cyan(),
    };
    let latency = call.latency.map(|latency| format!(" · last reply {} ms", latency.as_millis()));
    Line::from(vec![
        Span::styled(format!(" ● {word:<11}"), style.bold()),
        "mic ".dim(),
        meter,
        format!("  {}{}", call.engine, latency.unwrap_or_default()).dim(),
    ])
}

fn rule(state: &State, heading: &str) -> Line<'static> {
    let dashes = "─".repeat(state.size.0.into());
    match heading {
        "" => dashes.into(),
        _ => format!("── {} {dashes}", text::one_line(heading)).into(),
    }
}
