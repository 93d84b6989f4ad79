//! The bot under lasting load: text sessions that come and go, a call on Discord, and a second call
//! in a `papercup talk` on the same home, since a server has room for one.

mod calls;
mod gauges;
mod text;

use std::{
    cell::Cell,
    path::Path,
    sync::Arc,
    time::{Duration, Instant},
};

use futures_util::future::join_all;
use nix::sys::signal::Signal;
use papercup_testkit::{
    discord::{Discord, Id},
    pins,
    room::Room,
};
use tokio::time::sleep;

use self::{calls::Numbers, gauges::Gauges};
use crate::{
    app::{App, PATIENCE},
    on_discord::{stand_in, start_bot},
    usage,
};

const BETWEEN_SAMPLES: Duration = Duration::from_secs(2);
const BETWEEN_LOOKS: Duration = Duration::from_millis(500);

#[derive(clap::Args)]
pub(crate) struct Options {
    #[arg(long, default_value_t = 30, value_parser = clap::value_parser!(u64).range(1..))]
    minutes: u64,
}

/// What the users of one run share.
struct Soak<'a> {
    discord: &'a Discord,
    end: Instant,
    answered: Cell<usize>,
    slowest: Cell<Duration>,
}

impl Soak<'_> {
    /// False once the time is up.
    async fn pause(&self, time: Duration) -> bool {
        sleep(time.min(self.end.saturating_duration_since(Instant::now()))).await;
        Instant::now() < self.end
    }

    /// All that the bot has written in a channel, which must hold no warning.
    fn written_in(&self, channel: Id) -> String {
        let messages = self.discord.messages_in(channel).into_iter();
        let by_bot = messages.filter(|message| message.author == Discord::BOT);
        let written: String = by_bot.map(|message| message.content + "\n").collect();
        assert!(!written.contains('⚠'), "the bot warns:\n{written}");
        written
    }

    async fn await_text(&self, channel: Id, text: &str) {
        let began = Instant::now();
        while !self.written_in(channel).contains(text) {
            assert!(began.elapsed() < PATIENCE, "`{text}` is lost:\n{}", self.written_in(channel));
            sleep(BETWEEN_LOOKS).await;
        }
        self.slowest.update(|slowest| slowest.max(began.elapsed()));
    }
}

pub(crate) fn run(binary: &Path, options: &Options) {
    let (room, numbers) = (Room::start(), Arc::<Numbers>::default());
    let mut app = papercup(binary, &room, numbers.clone());
    let discord = stand_in(&mut app);
    let mut bot = start_bot(&mut app, &discord);
    let mut talk = app.spawn(&["talk", "--model", calls::ROOM_MODEL]);
    talk.expect("listening");
    let mut gauges = [Gauges::new("discord", &bot), Gauges::new("talk", &talk)];

    let end = Instant::now() + Duration::from_secs(60 * options.minutes);
    let soak = Soak { discord: &discord, end, answered: Cell::new(0), slowest: Cell::default() };
    let watch = async {
        let began = Instant::now();
        Gauges::print_header();
        for minute in 1..=options.minutes {
            while began.elapsed().as_secs() < 60 * minute && soak.pause(BETWEEN_SAMPLES).await {
                gauges.iter_mut().for_each(Gauges::sample);
                app.model.forget_requests();
            }
            gauges.iter().for_each(|gauges| gauges.print_latest(minute));
        }
    };
    let seats = join_all((0..text::SEATS).map(|seat| text::take_seat(&soak, seat)));
    let (sessions, on_discord, (room, mut talk, in_room), ()) = app.runtime.block_on(async {
        let on_discord = calls::on_discord(&soak, &numbers);
        tokio::join!(seats, on_discord, calls::in_room(&soak, &numbers, room, talk), watch)
    });

    let grown: Vec<_> = gauges.iter().flat_map(Gauges::judge).collect();
    for (name, process) in [("discord", &mut bot), ("talk", &mut talk)] {
        let cpu = usage::cpu_time(process.child.id()).as_secs();
        assert!(process.stop(Signal::SIGTERM).success(), "`{name}` did not end well");
        println!("`papercup {name}` used {cpu} s of CPU.");
    }
    print!("The bot printed:\n{}", bot.rest_of_output());
    // Only now, when nothing more can be written.
    let sessions: Vec<_> = sessions.into_iter().flatten().collect();
    sessions.iter().for_each(|session| session.check(&soak));
    calls::check(&soak.written_in(Discord::TEXT), "🎙️", on_discord);
    calls::check(talk.rest_of_output(), "you: ", in_room);
    discord.assert_no_violations();
    assert_eq!(app.sandbox.processes(), []);
    drop(room);
    println!(
        "{} messages in {} text sessions, and {on_discord} and {in_room} turns in the two calls, \
         were each answered once and in order. The longest wait on Discord was {:.1} s.",
        soak.answered.get(),
        sessions.len(),
        soak.slowest.get().as_secs_f32(),
    );
    assert!(grown.is_empty(), "not flat: {}", grown.join(", "));
}

fn papercup(binary: &Path, room: &Room, numbers: Arc<Numbers>) -> App {
    let mut app = App::with_api().with_speech();
    app.binary = binary.into();
    for agent in [pins::CLAUDE, pins::CRUSH] {
        app.sandbox.add_agent(agent, app.model.url());
    }
    for (name, value) in room.env() {
        app.sandbox.set(name, value);
    }
    app.sandbox.set("AGENT_BACKEND", "openai-compat").set("TRUSTED_BACKENDS", "crush-cli");
    app.sandbox.set("WHISPER_MODEL", "tiny").set("WHISPER_LANGUAGE", "en");
    app.sandbox.write("project/README.md", "A project.\n");
    app.model
        .reply_with(move |request| text::reply(request).unwrap_or_else(|| numbers.reply(request)));
    app
}
