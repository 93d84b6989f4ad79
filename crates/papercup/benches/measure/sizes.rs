//! Small and large prompts and replies through each front end. Ten times the size should cost at
//! most ten times as much.

use std::{path::Path, time::Duration};

use crate::{app::App, parrot::Parrot, usage};

/// Bytes, and how many runs it takes to fill several ticks of the CPU's clock.
const SIZES: [(usize, u32); 3] = [(1000, 8), (100_000, 2), (1_000_000, 1)];
const END: &str = " The end.";
const WHOLE: usize = usize::MAX;

const WORDS: &str = "The parser reads a token before it looks for the end. ";
const LINES: &str = "It fails here:\n```rust\nlet token = tokens.next().unwrap();\n```\n";
/// The worst for redaction, which holds back a word until it is over.
const ONE_WORD: &str = "a1B2c3D4-";

/// A name, what is repeated, and the bytes of a delta.
const REPLIES: [(&str, &str, usize); 6] = [
    ("lines, whole", LINES, WHOLE),
    ("lines, 10 bytes a delta", LINES, 10),
    ("one line, whole", WORDS, WHOLE),
    ("one line, 10 bytes a delta", WORDS, 10),
    ("one word, whole", ONE_WORD, WHOLE),
    ("one word, 10 bytes a delta", ONE_WORD, 10),
];

pub(crate) fn run(binary: &Path) {
    let mut app = App::bare();
    app.binary = binary.into();
    let parrot = Parrot::serve(&mut app);
    println!("\n{:<52} {:>9} {:>9} {:>9}", "CPU ms", "1 kB", "100 kB", "1 MB");
    for args in [&["ask", "-"][..], &["chat"]] {
        let cost = |prompt: &str| {
            usage::cpu_time_of_children(|| {
                assert!(app.run_with_input(args, prompt).ok().contains(END))
            })
        };
        parrot.say(END, WHOLE);
        for (name, unit) in [("one line", WORDS), ("one word", ONE_WORD)] {
            print(&format!("{}, prompt: {name}", args[0]), |size| cost(&text(unit, size)));
        }
        replies(args[0], &parrot, || cost("Go on."));
    }
    #[cfg(feature = "discord")]
    on_discord(app, &parrot);
}

#[cfg(feature = "discord")]
fn on_discord(mut app: App, parrot: &Parrot) {
    use papercup_testkit::discord::Message;

    use crate::on_discord::{stand_in, start_bot};

    let discord = stand_in(&mut app);
    let bot = start_bot(&mut app, &discord);
    let ends = |message: &Message| {
        message.contains(END) || message.files.iter().any(|it| it.bytes.ends_with(END.as_bytes()))
    };
    replies("discord", parrot, || {
        let before = usage::cpu_time(bot.child.id());
        let thread = discord.owner().mention(discord.add_text_channel("sizes"), "Go on.");
        app.runtime.block_on(discord.message(|it| it.channel == thread && ends(it)));
        usage::cpu_time(bot.child.id()) - before
    });
    discord.assert_no_violations();
}

fn replies(front_end: &str, parrot: &Parrot, cost: impl Fn() -> Duration) {
    for (name, unit, delta_bytes) in REPLIES {
        print(&format!("{front_end}, reply: {name}"), |size| {
            parrot.say(&text(unit, size), delta_bytes);
            cost()
        });
    }
}

fn text(unit: &str, size: usize) -> String {
    unit.repeat(size / unit.len()) + END
}

fn print(name: &str, cost: impl Fn(usize) -> Duration) {
    let [small, middling, large] = SIZES
        .map(|(size, runs)| ((0..runs).map(|_| cost(size)).sum::<Duration>() / runs).as_millis());
    println!("{name:<52} {small:>9} {middling:>9} {large:>9}");
}
