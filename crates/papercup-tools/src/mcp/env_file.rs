//! Files of `NAME=value` lines.

/// One assignment in an environment file, or a line that is none.
#[derive(Clone)]
#[non_exhaustive]
pub struct EnvLine {
    /// The number of its first line, from 1.
    pub number: usize,
    /// The name that it begins with, after any `export`. Empty for a comment or a blank line.
    pub name: String,
    /// `None` if there is no `=`, or the quotes are wrong.
    pub value: Option<String>,
}

impl EnvLine {
    /// Reads all lines. A value runs to the end of its line or to ` #`, unless it is quoted as in a
    /// shell. Nothing is substituted, so `$5` stays as it is.
    pub fn parse_all(text: &str) -> Vec<Self> {
        let text = text.trim_start_matches('\u{feff}').replace("\r\n", "\n");
        let lines: Vec<_> = text.split(['\n', '\r']).collect();
        let (mut parsed, mut next) = (Vec::new(), 0);
        while let Some(line) = lines.get(next) {
            next += 1;
            let (number, (name, rest)) = (next, split_name(line));
            let value = rest.trim_start().strip_prefix('=').and_then(|start| {
                unquote(start).or_else(|| {
                    let (value, more) = continued(start, &lines[next..])?;
                    next += more;
                    Some(value)
                })
            });
            parsed.push(Self { number, name: name.into(), value });
        }
        parsed
    }
}

fn split_name(line: &str) -> (&str, &str) {
    let line = line.trim_start();
    let line = line.strip_prefix("export ").unwrap_or(line).trim_start();
    line.split_at(
        line.find(|c: char| !c.is_alphanumeric() && !"_-".contains(c)).unwrap_or(line.len()),
    )
}

/// Only quotes make a backslash special.
fn unquote(value: &str) -> Option<String> {
    if !value.trim_start().starts_with(['"', '\'']) {
        return value.replace('\t', " ").split(" #").next().map(Into::into);
    }
    let [word] = shell_words::split(value.trim()).ok()?.try_into().ok()?;
    Some(word)
}

/// A value whose closing quote is on one of the `later` lines, and how many of those it takes.
fn continued(start: &str, later: &[&str]) -> Option<(String, usize)> {
    let quote = start.trim_start().chars().next()?;
    let more = later.iter().position(|line| line.contains(quote))? + 1;
    Some((unquote(&format!("{start}\n{}", later[..more].join("\n")))?, more))
}
