use papercup_bot::split_message;

/// A document of prose, long lines, emoji and code blocks. Words are numbered.
pub(crate) fn document(seed: u64) -> String {
    let (mut random, mut text) = (fastrand::Rng::with_seed(seed), String::new());
    for part in 0..random.usize(1..12) {
        let is_code = random.bool();
        if is_code {
            text += ["```\n", "```rust\n", "  ```c++\n"][random.usize(..3)];
        }
        for line in 0..random.usize(1..80) {
            let most = if random.u8(..20) == 0 { 600 } else { 8 };
            let gap = if random.u8(..4) == 0 { "😀" } else { " " };
            for word in 0..random.usize(..most) {
                text += &format!("{}{part}.{line}.{word}{gap}", if is_code { 'C' } else { 'P' });
            }
            text += "\n";
        }
        if is_code {
            text += "```\n";
        }
    }
    text
}

fn substance(text: &str) -> String {
    text.chars().filter(|c| c.is_ascii_digit() || "CP.😀".contains(*c)).collect()
}

#[test]
fn messages_fit_lose_nothing_and_keep_code_in_fences() {
    for seed in 0..200 {
        let text = document(seed);
        let messages = split_message(&text);
        assert_eq!(substance(&messages.concat()), substance(&text), "seed {seed}");
        for message in &messages {
            assert!(message.encode_utf16().count() <= 2000, "seed {seed}");
            assert!(!message.trim().is_empty(), "seed {seed}");
            let spans: Vec<_> = message.split("```").collect();
            assert!(spans.len() % 2 == 1, "seed {seed}: a fence is left open");
            for (index, span) in spans.iter().enumerate() {
                assert!(!span.contains(['C', 'P'][index % 2]), "seed {seed}: {message}");
            }
        }
    }
}

#[test]
fn stray_fences_and_long_runs_fit_and_lose_nothing() {
    const PARTS: [&str; 9] = ["`", "```", "```sh\n", "\n", "\r\n", " ", "C", "P1.", "😀"];
    for seed in 0..200 {
        let mut random = fastrand::Rng::with_seed(seed);
        let run = |_| {
            let most = if random.u8(..8) == 0 { 2500 } else { 3 };
            PARTS[random.usize(..PARTS.len())].repeat(random.usize(..most))
        };
        let text: String = (0..30).map(run).collect();
        let messages = split_message(&text);
        let fits = |it: &String| it.encode_utf16().count() <= 2000 && !it.trim().is_empty();
        assert!(messages.iter().all(fits), "seed {seed}");
        // A short word right after a fence is its language, and is repeated where that is reopened.
        let emoji = |text: &str| text.matches('😀').count();
        assert_eq!(emoji(&messages.concat()), emoji(&text), "seed {seed}");
    }
}

#[test]
fn a_block_is_reopened_in_its_language_and_never_begun_empty() {
    let text = format!(
        "{}\n```rust\n{}```",
        "word ".repeat(390),
        "let it = be + 1 + 2 + 3 + 4 + 5 + 6 + 7;\n".repeat(60)
    );
    let messages = split_message(&text);
    assert_eq!(messages.len(), 3);
    assert!(!messages[0].contains('`'));
    assert!(
        messages[1..].iter().all(|it| it.starts_with("```rust\nlet") && it.ends_with(";\n```"))
    );
    assert_eq!(split_message("```sh\nls"), ["```sh\nls\n```"]);
    assert!(split_message(" \n").is_empty());
}
