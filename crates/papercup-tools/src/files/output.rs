use std::fmt::Display;

const MAX_BYTES: usize = 32 << 10;
/// How much of a line is shown among others.
pub(super) const MAX_LINE_BYTES: usize = 2000;

/// A tool's output, of bounded size.
#[derive(Default)]
pub(super) struct Output {
    lines: String,
    remarks: String,
    full: bool,
}

impl Output {
    /// Adds a line, unless there is no more room.
    pub(super) fn push(&mut self, line: impl Display) -> bool {
        let line = format!("{line}\n");
        self.full |= self.lines.len() + line.len() > MAX_BYTES;
        if !self.full {
            self.lines += &line;
        }
        !self.full
    }

    /// Adds a remark, for which there is always room.
    pub(super) fn remark(&mut self, remark: impl Display) {
        self.remarks += &format!("[{remark}]\n");
    }

    pub(super) fn is_empty(&self) -> bool {
        self.lines.is_empty()
    }

    pub(super) fn is_full(&self) -> bool {
        self.full
    }

    /// The lines, or else `if_empty`, and then the remarks.
    pub(super) fn or(self, if_empty: &str) -> String {
        match (self.lines.is_empty(), self.remarks.is_empty()) {
            (true, true) => if_empty.into(),
            (true, false) => format!("{if_empty}\n{}", self.remarks),
            (false, _) => self.lines + &self.remarks,
        }
    }
}
