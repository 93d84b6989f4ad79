//! A call in a virtual room, stage by stage.

mod manners;
mod noise;
#[path = "../../../../papercup-speech/tests/it/scene.rs"]
mod scene;

use std::{
    ops::Range,
    path::Path,
    time::{Duration, Instant},
};

use papercup_audio::SampleRate;
use papercup_testkit::{
    model::Reply,
    pins,
    room::{Room, Side},
};

use crate::{
    app::{App, PATIENCE, Process},
    figures::Figures,
    usage,
    voices::{self, Voice, words},
};

/// About what a hosted model takes.
const FIRST_TOKEN: Duration = Duration::from_millis(300);
const TOKEN: Duration = Duration::from_millis(17);
const REPLIES: [&str; 3] = [
    "The migration ran without errors, so you can deploy it.",
    "Two tests are failing in the billing module.",
    "Yes, and the reviewer has already approved that change.",
];

#[derive(clap::Args)]
pub(crate) struct Options {
    #[arg(long, default_value_t = 16)]
    turns: usize,
    /// The Whisper model, which must be cached
    #[arg(long, default_value = "small")]
    whisper: String,
}

/// `papercup talk` in a room.
struct Talk {
    process: Process,
    room: Room,
    app: App,
}

impl Talk {
    fn start(room: Room, mut app: App) -> Self {
        for (name, value) in room.env() {
            app.sandbox.set(name, value);
        }
        let started = Instant::now();
        let mut process = app.spawn(&["talk", "--timings"]);
        process.expect("listening");
        println!("start to listening: {} ms", started.elapsed().as_millis());
        Self { process, room, app }
    }

    /// When the caller spoke, and how long after that the reply began.
    fn turn(&self, turn: usize, samples: &[f32]) -> (Range<Duration>, Duration) {
        script(&self.app, turn);
        let said = self.room.say(samples);
        let reply = self.room.await_sound(Side::Loudspeaker, said.end, PATIENCE).unwrap();
        assert!(self.room.await_quiet(Side::Loudspeaker, Duration::from_secs(1), PATIENCE));
        (said.clone(), reply - said.end)
    }
}

pub(crate) fn run(binary: &Path, options: &Options) {
    println!("Whisper {}", options.whisper);
    noise::run(|| Talk::start(Room::start(), papercup(binary, options)));
    through_claude_code(binary, options);

    let mut talk = Talk::start(Room::start(), papercup(binary, options));
    let mut stages = Stages::default();
    for (turn, voice) in voices::ALL.iter().cycle().take(options.turns).enumerate() {
        let (_, gap) = talk.turn(turn, &voice.samples());
        stages.add(&mut talk.process, gap, heard(&talk.app, voice));
    }
    stages.print();
    println!(
        "{:.2} requests a turn",
        talk.app.model.requests().len() as f64 / options.turns as f64
    );
    println!("peak memory: {} MB", usage::status(talk.process.child.id(), "VmHWM") / 1024);

    Figures::print_header("Taking turns");
    manners::long_utterance(&mut talk);
    manners::talk_over(&mut talk);
    manners::pause(&mut talk);
    manners::silence(&mut talk);
    drop(talk);
    manners::echo(&mut Talk::start(Room::with_echo(), papercup(binary, options)));

    #[cfg(feature = "discord")]
    {
        let whole = on_discord(papercup(binary, options), options.turns);
        Figures::print_header("The same turns on the Discord stand-in");
        whole.print("caller's last sound to the reply's first");
        whole.beyond(&stages.whole).print("more than the local call, turn by turn");
    }
}

fn through_claude_code(binary: &Path, options: &Options) {
    let mut app = with_speech(App::with_agent(pins::CLAUDE), binary, options);
    app.sandbox.set("AGENT_BACKEND", "claude-code");
    let talk = Talk::start(Room::start(), app);
    let turns = voices::ALL.iter().cycle().take(options.turns).enumerate();
    let whole: Figures = turns.map(|(turn, voice)| talk.turn(turn, &voice.samples()).1).collect();
    Figures::print_header("The same turns through Claude Code");
    whole.print("caller's last sound to the reply's first");
}

#[cfg(feature = "discord")]
fn on_discord(mut app: App, turns: usize) -> Figures {
    use papercup_testkit::{discord::Network, room::rms};

    use crate::on_discord::{call, recording, stand_in, start_bot};

    // As in the room: sound is what is above -40 dB.
    let is_sound = |samples: &[f32]| rms(samples) > 0.01;
    let discord = stand_in(&mut app);
    let _bot = start_bot(&mut app, &discord);
    let mut whole = Figures::default();
    app.runtime.block_on(async {
        call(&discord, &discord.owner(), "bench").await;
        for (turn, voice) in voices::ALL.iter().cycle().take(turns).enumerate() {
            script(&app, turn);
            let samples = recording(*voice);
            let windows_of_10_ms = samples.chunks(480).rposition(is_sound).unwrap() as u32 + 1;
            let began = discord.owner().speak(&samples, Network::default()).await;
            let reply = discord.bot_speech(Duration::from_secs(1)).await;
            let first = reply.frames.iter().find(|frame| is_sound(&frame.samples)).unwrap();
            whole.add(first.at - (began + Duration::from_millis(10) * windows_of_10_ms));
        }
    });
    discord.assert_no_violations();
    whole
}

fn papercup(binary: &Path, options: &Options) -> App {
    with_speech(App::with_api(), binary, options)
}

fn with_speech(app: App, binary: &Path, options: &Options) -> App {
    let mut app = app.with_speech();
    app.binary = binary.into();
    app.sandbox.set("WHISPER_MODEL", &options.whisper);
    app
}

fn said_by_papercup(app: &App, text: &str) -> Vec<f32> {
    app.run(&["say", text, "--output", "said.wav"]).ok();
    let said =
        papercup_audio::file::read(app.sandbox.project().join("said.wav"), SampleRate::SPEECH);
    said.unwrap().samples
}

fn script(app: &App, turn: usize) {
    app.model.otherwise(
        Reply::text(REPLIES[turn % REPLIES.len()])
            .first_token_delay(FIRST_TOKEN)
            .token_delay(TOKEN),
    );
}

fn heard(app: &App, voice: &Voice) -> bool {
    words(&app.model.last_request().prompt()).contains(voice.says)
}

#[derive(Default)]
struct Stages {
    /// As papercup reports them.
    inside: Vec<(String, Figures)>,
    rest: Figures,
    whole: Figures,
    heard: Vec<bool>,
}

impl Stages {
    fn add(&mut self, talk: &mut Process, whole: Duration, heard: bool) {
        let line = talk.expect("timings in ms:");
        let mut rest = whole;
        for (index, (name, ms)) in
            line.split(' ').filter_map(|field| field.split_once('=')).enumerate()
        {
            if index == self.inside.len() {
                self.inside.push((name.into(), Figures::default()));
            }
            let time = Duration::from_millis(ms.parse().unwrap());
            self.inside[index].1.add(time);
            rest = rest.saturating_sub(time);
        }
        self.rest.add(rest);
        self.whole.add(whole);
        self.heard.push(heard);
    }

    fn print(&self) {
        Figures::print_header("Stage");
        self.inside.iter().for_each(|(name, figures)| figures.print(name));
        self.rest.print("the line, both ways");
        self.whole.print("caller's last sound to the reply's first");
        println!(
            "{} of {} turns were heard correctly",
            self.heard.iter().filter(|heard| **heard).count(),
            self.heard.len()
        );
    }
}
