//! What each key does.

use std::time::{Duration, Instant};

use crossterm::event::{Event, KeyCode, KeyEvent, KeyEventKind, KeyModifiers};
use papercup_agent::{ApprovalId, MAX_PROMPT_BYTES};
use papercup_backend::Decision;

use super::{Asker, Kind, State, view};

/// A key that comes sooner than this after a question was meant for something else.
const TIME_TO_NOTICE: Duration = Duration::from_millis(500);

/// What a key asks of the world outside the screen.
#[derive(Debug, PartialEq)]
pub(crate) enum Action {
    Submit(String),
    /// Pass the ways to go on with this to [`State::complete`].
    Complete(String),
    Answer(ApprovalId, Decision),
    ToggleMute,
    /// Terminals do not report that a key is let go, so the talk key is pressed twice.
    ToggleTalk,
    Interrupt,
    Repaint,
    Quit,
}

impl State {
    /// `at` is when the event was read from the terminal.
    pub(crate) fn input(&mut self, event: Event, at: Instant) -> Option<Action> {
        match event {
            Event::Key(key) if key.kind != KeyEventKind::Release => return self.press(key, at),
            Event::Resize(width, height) => self.resize(width, height),
            Event::Paste(text) if !self.editor.insert(&text) => {
                let limit = MAX_PROMPT_BYTES >> 20;
                self.log
                    .push(Kind::Problem, &format!("that is longer than the limit of {limit} MiB"));
            }
            _ => {}
        }
        None
    }

    /// Takes the only way to go on from `start`, or as much as all of them share.
    pub(crate) fn complete(&mut self, start: usize, ways: Vec<String>) {
        match &ways[..] {
            [] => {}
            [only] if only.ends_with(':') => self.editor.replace_from(start, only),
            [only] => self.editor.replace_from(start, &format!("{only} ")),
            [first, ..] => {
                let mut shared = first.clone();
                while !ways.iter().all(|way| way.starts_with(&shared)) {
                    shared.pop();
                }
                if shared.starts_with(&self.editor.before_cursor()[start..]) {
                    self.editor.replace_from(start, &shared);
                }
                self.completions = ways;
            }
        }
    }

    /// Sets aside what has been typed. False if there was nothing.
    pub(crate) fn clear_line(&mut self) -> bool {
        !self.editor.take().is_empty()
    }

    fn press(&mut self, key: KeyEvent, at: Instant) -> Option<Action> {
        self.completions.clear();
        let control = key.modifiers == KeyModifiers::CONTROL;
        let noticed = self.seen.is_some_and(|seen| at >= seen + TIME_TO_NOTICE);
        match key.code {
            KeyCode::F(8) => return Some(Action::ToggleTalk),
            KeyCode::F(9) => return Some(Action::ToggleMute),
            KeyCode::Char('l') if control => return Some(Action::Repaint),
            KeyCode::Char('c') if control => {
                return self.picker.take().is_none().then_some(Action::Interrupt);
            }
            code if self.picker.is_some() => self.pick(code),
            KeyCode::Char('d') if control && self.editor.is_empty() => return Some(Action::Quit),
            KeyCode::PageUp => self.scroll(-1),
            KeyCode::PageDown => self.scroll(1),
            KeyCode::Esc if noticed => return self.answer(None),
            KeyCode::Esc => self.log.top = None,

            KeyCode::Tab => return Some(Action::Complete(self.editor.before_cursor().into())),
            KeyCode::Enter if key.modifiers.is_empty() => return self.submit(noticed),
            _ => self.editor.press(key),
        }
        None
    }

    fn submit(&mut self, noticed: bool) -> Option<Action> {
        let line = self.editor.take();
        match self.decision(&line).filter(|_| noticed) {
            // What has not been in sight cannot be allowed, so the page turns instead.
            Some(decision) if decision != Decision::Deny && self.question_goes_on() => {
                self.scroll(1);
                return None;
            }
            Some(decision) => return self.answer(Some(decision)),
            None => {}
        }
        // The user may go straight on typing.
        (self.seen, self.log.top) = (None, None);
        let line = Some(line).filter(|line| !line.trim().is_empty())?;
        self.log.push(Kind::You, &line);
        Some(Action::Submit(line))
    }

    fn question_goes_on(&self) -> bool {
        let (window, _) = view::windows(self);
        self.questions.front().is_some_and(|question| question.body.below(window) > 0)
    }

    /// A whole line, so that a message which merely begins with one of the letters answers nothing.
    fn decision(&self, line: &str) -> Option<Decision> {
        match (line.trim().to_lowercase().as_str(), &self.questions.front()?.asker) {
            ("y" | "yes", _) => Some(Decision::Allow),
            ("n" | "no", _) => Some(Decision::Deny),
            ("s", Asker::Approval(_)) => Some(Decision::AllowForSession),
            _ => None,
        }
    }

    fn answer(&mut self, decision: Option<Decision>) -> Option<Action> {
        self.seen = None;
        match (self.questions.pop_front()?.asker, decision) {
            (Asker::Approval(id), Some(decision)) => return Some(Action::Answer(id, decision)),
            (Asker::Approval(id), None) => {
                self.log.push(
                    Kind::Note,
                    &format!("that request waits for /approve {id} allow or deny"),
                );
            }
            (Asker::Consent(answer), _) => _ = answer.send(decision == Some(Decision::Allow)),
        }
        None
    }

    fn pick(&mut self, key: KeyCode) {
        let Some(picker) = self.picker.take() else { return };
        let (selected, count) = (*picker.selected.borrow(), picker.items.len());
        match key {
            KeyCode::Enter => return picker.chosen.send(selected).unwrap_or_default(),
            KeyCode::Esc => return,
            KeyCode::Up => _ = picker.selected.send_replace((selected + count - 1) % count),
            KeyCode::Down => _ = picker.selected.send_replace((selected + 1) % count),
            _ => {}
        }
        self.picker = Some(picker);
    }

    /// Turns the pages of a question that does not fit, or else of the conversation.
    fn scroll(&mut self, pages: isize) {
        let (question, log) = view::windows(self);
        let (transcript, window) = match self.questions.front_mut() {
            Some(first) if first.body.height() > question => (&mut first.body, question),
            _ => (&mut self.log, log),
        };
        transcript.scroll(pages * window.saturating_sub(2).max(1).cast_signed(), window);
    }
}
