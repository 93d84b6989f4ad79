//! The words that ask for an approval.

use papercup_agent::PendingApproval;
use papercup_backend::Action;

use crate::post::Post;

/// Shows all of what would be done, where no Markdown in it can hide or fake a part.
pub(super) fn question(approval: &PendingApproval) -> Post {
    let plain = |text: &str| visible(text).replace('\n', " ").replace(['`', '|'], "'");
    let (what, kind, code) = match &approval.action {
        Action::Command { command } => ("run this".into(), "sh", command.clone()),
        Action::Edit { paths, diff } => {
            let paths = paths.iter().map(|path| format!(" `{}`", plain(&path.to_string_lossy())));
            (format!("edit{}", paths.collect::<String>()), "diff", diff.clone())
        }
        Action::Tool { name, input } => {
            (format!("use `{}`", plain(name)), "json", format!("{input:#}"))
        }
        other => ("do this".into(), "txt", other.to_string()),
    };
    let mut text = format!("**{}** wants to {what}", approval.asker);
    if let Some(reason) = &approval.reason {
        text += &format!("\n> {}", plain(reason));
    }
    let code = (!code.trim().is_empty()).then(|| (kind, visible(&code)));
    Post { text, code, buttons: approval.follow_ups().into() }
}

/// Spells out the characters that cannot be seen, or would hide or reorder others.
fn visible(text: &str) -> String {
    let mut shown = String::new();
    for character in text.replace("\r\n", "\n").chars() {
        let is_unseen = matches!(
            character,
            '\u{ad}' | '\u{61c}' | '\u{200b}'..='\u{200f}' | '\u{2028}'..='\u{202e}'
                | '\u{2060}'..='\u{2069}' | '\u{feff}' | '\u{e0000}'..='\u{e007f}'
        );
        match is_unseen || (character.is_control() && !"\n\t".contains(character)) {
            true => shown.extend(character.escape_unicode()),
            false => shown.push(character),
        }
    }
    shown
}
