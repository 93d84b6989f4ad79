use std::time::{Duration, Instant};

use crossterm::event::{Event, KeyCode};
use papercup_backend::Decision;
use ratatui_core::{backend::TestBackend, terminal::Terminal};
use unicode_width::UnicodeWidthStr;

use super::{Action, Asker, Kind, State, Update, draw};

const SECOND: Duration = Duration::from_secs(1);

/// The rows, and the cursor's column.
fn look(state: &mut State, width: u16, height: u16) -> (Vec<String>, u16) {
    state.resize(width, height);
    let mut terminal = Terminal::new(TestBackend::new(width, height)).unwrap();
    let buffer = terminal.draw(|frame| draw(state, frame)).unwrap().buffer.clone();
    state.drawn(Instant::now());
    let row = |y| {
        let mut row = String::new();
        while row.width() < width.into() {
            row += buffer[(row.width() as u16, y)].symbol();
        }
        row.trim_end().to_owned()
    };
    ((0..height).map(row).collect(), terminal.get_cursor_position().unwrap().x)
}

fn shown(state: &mut State) -> String {
    look(state, 80, 24).0.join("\n")
}

/// Presses a key some time from now.
fn press(state: &mut State, key: KeyCode, after: Duration) -> Option<Action> {
    state.input(Event::Key(key.into()), Instant::now() + after)
}

fn ask(state: &mut State, id: &str, diff: String) {
    let asker = Asker::Approval(id.parse().unwrap());
    state.update(Update::Ask { text: "The agent wants to edit a.".into(), diff, asker });
}

#[test]
fn wide_text_wraps_whole_and_controls_are_only_shown() {
    let mut state = State::default();
    for delta in ["가나다라마바사", "아자차\u{1b}", "[2J\n\n"] {
        state.update(Update::Delta(delta.into()));
    }
    state.update(Update::Line(Kind::Note, "next".into()));
    state.input(Event::Paste("한글a".into()), Instant::now());
    press(&mut state, KeyCode::Left, SECOND);
    let (rows, cursor) = look(&mut state, 23, 12);
    assert_eq!(rows[1..4], [" agent 가나다라마바사", "       아자차\\u{1b}[2J", " note  next"]);
    assert_eq!(cursor, 3 + 4);

    state.facts.in_call = true;
    ask(&mut state, "1", "+한\n".repeat(9));
    for size in 1..12 {
        assert_eq!(look(&mut state, size, size).0.len(), usize::from(size));
    }
}

#[test]
fn only_a_key_that_was_meant_for_the_question_answers_it() {
    let mut state = State::default();
    ask(&mut state, "1", String::new());
    ask(&mut state, "2", String::new());
    let sent = |line: &str| Some(Action::Submit(line.into()));
    shown(&mut state);
    assert_eq!(enter(&mut state, "y", Duration::ZERO), sent("y"), "it was typed ahead");
    shown(&mut state);
    assert_eq!(enter(&mut state, "show me why", SECOND), sent("show me why"));

    shown(&mut state);
    let allowed = Action::Answer("1".parse().unwrap(), Decision::Allow);
    assert_eq!(enter(&mut state, "y", SECOND), Some(allowed));
    assert_eq!(enter(&mut state, "y", SECOND), sent("y"), "the next has not been shown");
}

fn enter(state: &mut State, line: &str, after: Duration) -> Option<Action> {
    for letter in line.chars() {
        assert_eq!(press(state, KeyCode::Char(letter), after), None);
    }
    let at = if after.is_zero() { Instant::now() - SECOND } else { Instant::now() + after };
    state.input(Event::Key(KeyCode::Enter.into()), at)
}

#[test]
fn all_of_a_long_diff_can_be_read_and_a_scrolled_page_stays_put() {
    let mut state = State::default();
    (0..100).for_each(|n| state.update(Update::Line(Kind::Agent, format!("line {n}."))));
    shown(&mut state);
    press(&mut state, KeyCode::PageUp, SECOND);
    let page = look(&mut state, 80, 24).0;
    state.update(Update::Delta("more\nand more".into()));
    assert_eq!(look(&mut state, 80, 24).0[..20], page[..20]);
    assert!(!page.concat().contains("line 99."));

    ask(&mut state, "1", (0..30).map(|n| format!("+new {n}.\n")).collect());
    let first = shown(&mut state);
    assert!(first.contains("wants to edit") && first.contains("13 more lines below"), "{first}");
    assert_eq!(enter(&mut state, "y", SECOND), None, "its end has not been in sight");
    assert!(shown(&mut state).contains("+new 29."));
    assert!(matches!(enter(&mut state, "y", SECOND), Some(Action::Answer(..))));
}
