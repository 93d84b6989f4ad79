//! Speech alone: the two commands, a project's names, and calls that share the models.

use std::{
    path::Path,
    sync::Arc,
    time::{Duration, Instant},
};

use directories::ProjectDirs;
use papercup_agent::{SessionSettings, Store, Switchboard};
use papercup_audio::{Audio, SampleRate, file};
use papercup_backend::{ECHO, Mode, Registry};
use papercup_call::{Call, CallEvent};
use papercup_speech::{Hints, ModelStore, Synthesizer, Transcriber, Voices, Whisper};
use tokio::{sync::mpsc, task::JoinSet};

use crate::{app::App, figures::Figures, usage, voices};

/// A name in this repository, and a request that has it, spelt as it is said.
const REQUESTS: [(&str, &str); 16] = [
    ("papercup-realtime", "Run the tests of paper cup real time."),
    ("SpeechGate", "Who calls the speech gate?"),
    ("xtask", "What does x task install?"),
    ("espeak.rs", "Open e speak dot R S."),
    ("reorder.rs", "Add a test to reorder dot R S."),
    ("StreamRedactor", "Is the stream redactor quadratic?"),
    ("deny.toml", "Allow that licence in deny dot tommel."),
    ("opencode", "Does open code resume a session?"),
    ("take_up_waiting", "Explain take up waiting to me."),
    ("Resampler", "Could the resampler be faster?"),
    ("pactl.rs", "What is in pack tul dot R S?"),
    ("papercup-testkit", "Should we publish paper cup test kit?"),
    ("crosstalk", "Why was that counted as crosstalk?"),
    ("BackendInfo", "Add a field to backend info."),
    ("worktree", "Who removes the work tree?"),
    ("Loudspeaker", "Rename loudspeaker to output."),
];

#[derive(clap::Args)]
pub(crate) struct Options {
    /// The length of the long recording
    #[arg(long, default_value_t = 30)]
    minutes: u64,
}

pub(crate) fn run(binary: &Path, options: &Options) {
    let mut app = App::bare().with_speech();
    app.binary = binary.into();
    commands(&app, options.minutes);
    app.runtime.block_on(async {
        let store = ModelStore::new(
            ProjectDirs::from_path("papercup".into()).unwrap().cache_dir().join("models"),
        );
        let whisper = Arc::new(Whisper::load(&store, Default::default()).await.unwrap());
        let voice = Arc::new(Voices::load(&store, Default::default()).await.unwrap());
        let state = Store::open(app.sandbox.home().join("state")).await.unwrap();
        let board = Switchboard::new(Registry::new([ECHO]).unwrap(), state, Default::default());
        names(&board, &whisper, &*voice).await;
        Figures::print_header("Calls at once, on `echo`, from files");
        for count in [1, 2, 4] {
            calls(&app, &board, count, whisper.clone(), voice.clone()).await;
        }
    });
}

fn commands(app: &App, minutes: u64) {
    let save = |name: &str, samples| {
        let audio = Audio { samples, rate: SampleRate::SPEECH };
        file::write_wav(app.sandbox.project().join(name), &audio).unwrap();
    };
    save("short.wav", voices::YOUNG_MAN.samples());
    save("long.wav", voices::monologue(Duration::from_secs(60 * minutes)));
    let page = "The tests have passed, so the branch is ready for you to review. ".repeat(40);
    Figures::print_header("From start to exit");
    for (name, args, runs) in [
        ("transcribe, 3 s", &["transcribe", "short.wav"][..], 5),
        (&format!("transcribe, {minutes} min"), &["transcribe", "long.wav"], 1),
        ("say, 5 words", &["say", "The build has just passed.", "--output", "out.wav"], 5),
        ("say, 520 words", &["say", &page, "--output", "out.wav"], 1),
    ] {
        let time = |_| {
            let started = Instant::now();
            app.run(args).ok();
            started.elapsed()
        };
        (0..runs).map(time).collect::<Figures>().print(name);
    }
}

async fn names(board: &Switchboard, whisper: &Whisper, voice: &dyn Synthesizer) {
    let repository = Path::new(env!("CARGO_MANIFEST_DIR")).join("../..");
    let project = SessionSettings { directories: vec![repository], ..Default::default() };
    let (started, mut guided) = (Instant::now(), Hints::default());
    guided.names = board.project_names(&project).await.into();
    println!("\n{} names gathered in {} ms", guided.names.len(), started.elapsed().as_millis());
    for (label, hints) in [("without", &Hints::default()), ("with", &guided)] {
        let (mut right, mut others) = (0, 0);
        for (name, request) in REQUESTS {
            let heard = whisper.transcribe_with(voice.synthesize(request).await.unwrap(), hints);
            right += usize::from(heard.await.unwrap().text.contains(name));
        }
        for voice in voices::ALL {
            let audio = Audio { samples: voice.samples(), rate: SampleRate::SPEECH };
            let heard = whisper.transcribe_with(audio, hints).await.unwrap();
            others += usize::from(voices::words(&heard.text).contains(voice.says));
        }
        let (names, all) = (REQUESTS.len(), voices::ALL.len());
        println!(
            "{label} them: {right} of {names} names spelt right, {others} of {all} other recordings heard"
        );
    }
}

/// Each caller speaks about a quarter of the time, and none in step with another.
async fn calls(
    app: &App,
    board: &Switchboard,
    count: usize,
    whisper: Arc<Whisper>,
    voice: Arc<Voices>,
) {
    let (events, mut received) = mpsc::channel(100_000);
    let mut running = JoinSet::new();
    for caller in 0..count {
        let mut samples = vec![0.0; caller * 40_000];
        for voice in voices::ALL.iter().cycle().skip(2 * caller).take(4) {
            samples.extend(voice.samples());
            samples.extend(Audio::silence(Duration::from_secs(10), SampleRate::SPEECH).samples);
        }
        let input = app.sandbox.project().join(format!("{caller}.wav"));
        file::write_wav(&input, &Audio { samples, rate: SampleRate::SPEECH }).unwrap();
        let choices = SessionSettings {
            backend: Some(ECHO.id.into()),
            mode: Some(Mode::Voice),
            ..Default::default()
        };
        let call =
            Call::new(board.pickup(None, choices).await.unwrap().0, whisper.clone(), voice.clone());
        let line = file::line(input, None, Call::CAPTURE_RATE).await.unwrap();
        running.spawn(call.run(line, events.clone(), std::future::pending()));
    }
    drop(events);
    let mut gaps = Figures::default();
    while let Some(event) = received.recv().await {
        if let CallEvent::Latency(gap) = event {
            gaps.add(gap);
        }
    }
    running.join_all().await.into_iter().for_each(Result::unwrap);
    let peak = usage::status(std::process::id(), "VmHWM") / 1024;
    gaps.print(&format!("{count}: reply (peak memory {peak} MB)"));
}
