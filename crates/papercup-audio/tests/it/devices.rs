use std::{
    env,
    io::{BufRead, BufReader},
    process::{Command, Stdio},
    sync::{Mutex, PoisonError},
    thread::{self, sleep},
    time::Duration,
};

use papercup_audio::{
    AudioError, SampleRate,
    device::{self, EchoControl},
};
use papercup_testkit::room::{Room, Side, rms};

use crate::{
    ms,
    rig::{self, Aec, Call, decibels, enter, speech},
    tone,
};

const RATE: SampleRate = SampleRate::SPEECH;
const DEADLINE: Duration = Duration::from_secs(30);

fn this_test() -> [String; 3] {
    let name = thread::current().name().expect("a test thread").to_owned();
    [name, "--exact".into(), "--nocapture".into()]
}

/// Runs `test` in a process of its own, where it must also leave stderr empty.
fn isolated(test: impl FnOnce()) {
    // Rooms run in real time, so they take turns.
    static TURN: Mutex<()> = Mutex::new(());
    let _turn = TURN.lock().unwrap_or_else(PoisonError::into_inner);
    let Some(output) = rig::isolate(&this_test().each_ref().map(String::as_str)) else {
        return test();
    };
    assert!(output.stderr.is_empty(), "{}", String::from_utf8_lossy(&output.stderr));
    assert!(String::from_utf8_lossy(&output.stdout).contains("ok. 1 passed"));
}

fn cancellers(room: &Room) -> usize {
    room.pactl(&["list", "short", "modules"]).matches("module-echo-cancel").count()
}

fn settings(room: &Room) -> [String; 3] {
    [&["get-default-source"][..], &["get-default-sink"], &["get-source-volume", "mic"]]
        .map(|args| room.pactl(args))
}

/// How long the loudspeaker has sounded, once it is quiet.
fn sounded(room: &Room) -> Duration {
    room.await_time(room.now() + ms(300));
    assert!(room.await_quiet(Side::Loudspeaker, ms(300), DEADLINE));
    let sounds = room.sounds(Side::Loudspeaker, ms(0)..room.now());
    sounds.iter().map(|sound| sound.end - sound.start).sum()
}

/// The caller's level at the line's end, against the level spoken.
fn level_of_speech(room: &Room, call: &Call, length: Duration) -> f32 {
    let words = &speech("0880").samples[..RATE.samples_in(length)];
    call.take_heard();
    room.say(words);
    sleep(ms(500));
    decibels(&call.take_heard(), words)
}

fn sound_goes_both_ways(aec: Aec, expected: fn(&EchoControl) -> bool) {
    let room = enter(Room::start());
    let before = settings(&room);
    let call = Call::open(aec).expect("a line");
    assert!(expected(&call.echo), "{}", call.echo);
    assert_eq!(cancellers(&room), usize::from(aec == Aec::Server));

    let level = level_of_speech(&room, &call, ms(2000));
    assert!(level.abs() < 4.0, "alone: {level} dB");
    call.play(speech("0870"));
    room.await_sound(Side::Loudspeaker, ms(0), DEADLINE).expect("sound");
    sleep(ms(700));
    let level = level_of_speech(&room, &call, ms(300));
    assert!(level.abs() < 6.0, "over playback: {level} dB");

    assert_eq!(settings(&room), before);
    call.runtime.block_on(call.hangup.close()).expect("a clean close");
    assert!(call.runtime.block_on(call.listener).expect("no panic").is_none());
    assert_eq!((cancellers(&room), settings(&room)), (0, before));
}

#[test]
fn sound_goes_both_ways_through_the_servers_canceller() {
    isolated(|| sound_goes_both_ways(Aec::Server, |echo| *echo == EchoControl::SoundServer));
}

#[test]
fn sound_goes_both_ways_without_pactl() {
    isolated(|| sound_goes_both_ways(Aec::InProcess, |echo| echo.to_string().contains("pactl")));
}

#[test]
fn sound_goes_both_ways_on_a_headset() {
    isolated(|| sound_goes_both_ways(Aec::Headset, |echo| *echo == EchoControl::Headset));
}

#[test]
fn sound_goes_both_ways_through_cpal() {
    isolated(|| {
        let room = enter(Room::start());
        rig::hide_server_behind_alsa();
        let call = Call::open(Aec::Server).unwrap();
        assert!(call.echo.to_string().contains("no PulseAudio"), "{}", call.echo);
        let level = level_of_speech(&room, &call, ms(2000));
        assert!(level.abs() < 6.0, "{level} dB");
        call.play(tone(440.0, ms(1000), RATE));
        call.drain();
        assert!(sounded(&room) > ms(500));
        call.runtime.block_on(call.hangup.close()).unwrap();
    });
}

/// A busy machine makes the room's echo jump in time, and a canceller must then learn it anew.
/// So this plays on until a whole sentence is clean.
fn removes_echo(aec: Aec) {
    let room = enter(Room::with_echo());
    let call = Call::open(aec).expect("a line");
    let mut removed = Vec::new();
    while removed.last().is_none_or(|&decibels| decibels < 30.0) {
        assert!(removed.len() < 12, "dB removed: {removed:?}");
        let start = room.now();
        call.take_heard();
        call.play(speech("0930"));
        call.drain();
        sleep(ms(300));
        let (echo, heard) = (room.tape(Side::Microphone, start..room.now()), call.take_heard());
        assert!(rms(&echo) > 0.02 && heard.len() > echo.len() / 2);
        removed.push(decibels(&echo, &heard));
    }
    sleep(ms(500));
    let level = level_of_speech(&room, &call, ms(2000));
    assert!(level.abs() < 4.0, "the caller afterwards: {level} dB");
    drop(call);
    assert_eq!(cancellers(&room), 0);
}

#[test]
fn the_servers_canceller_removes_30_db_of_echo() {
    isolated(|| removes_echo(Aec::Server));
}

#[test]
fn the_built_in_canceller_removes_30_db_of_echo() {
    isolated(|| removes_echo(Aec::InProcess));
}

#[test]
fn clear_stops_the_sound_and_tells_how_much_there_was() {
    isolated(|| {
        let room = enter(Room::start());
        let call = Call::open(Aec::Server).unwrap();
        let start = call.playback.end();
        call.play(tone(440.0, ms(20_000), RATE));
        assert!(call.runtime.block_on(call.playback.reached(start + ms(1000))).unwrap());
        let cut = call.playback.clear();
        let sounded = sounded(&room);
        assert!(sounded.abs_diff(cut - start) < ms(150), "{sounded:?} and {cut:?}");
        assert_eq!(call.playback.played(), cut);
    });
}

#[test]
fn the_loudspeaker_alone_plays_to_the_end_and_needs_no_microphone() {
    isolated(|| {
        let room = enter(Room::start());
        room.pactl(&["set-default-source", "speaker.monitor"]);
        let refused = Call::open(Aec::Server).err().unwrap();
        assert!(matches!(refused, AudioError::NoDevice { device: "microphone", .. }));
        tokio::runtime::Runtime::new().unwrap().block_on(async {
            let (playback, hangup) = device::loudspeaker(None).await.unwrap();
            playback.enqueue(tone(440.0, ms(500), RATE)).await.unwrap();
            playback.drained().await.unwrap();
            hangup.close().await.unwrap();
        });
        assert!(sounded(&room) >= ms(490));
        assert_eq!(cancellers(&room), 0);
    });
}

#[test]
fn defaults_stay_on_a_server_that_switches_to_new_devices() {
    isolated(|| {
        let room = enter(Room::start());
        room.pactl(&["load-module", "module-switch-on-connect", "ignore_virtual=no"]);
        let before = settings(&room);
        let call = Call::open(Aec::Server).unwrap();
        assert_eq!((cancellers(&room), settings(&room)), (1, before.clone()));
        assert!(level_of_speech(&room, &call, ms(1000)).abs() < 4.0);
        drop(call.hangup);
        assert_eq!((cancellers(&room), settings(&room)), (0, before));
    });
}

#[test]
fn a_killed_calls_canceller_goes_at_the_next_start_and_a_running_ones_stays() {
    const VICTIM: &str = "PAPERCUP_VICTIM";
    isolated(|| {
        if env::var_os(VICTIM).is_some() {
            let _call = Call::open(Aec::Server).unwrap();
            std::io::Write::write_all(&mut std::io::stdout(), b"on the line\n").unwrap();
            return sleep(DEADLINE * 2);
        }
        let room = enter(Room::start());
        let mut victim = Command::new(env::current_exe().unwrap());
        let mut victim =
            victim.args(this_test()).env(VICTIM, "1").stdout(Stdio::piped()).spawn().unwrap();
        let mut lines = BufReader::new(victim.stdout.take().unwrap()).lines();
        assert!(lines.any(|line| line.unwrap().contains("on the line")));
        let running = Call::open(Aec::Server).unwrap();
        assert_eq!(cancellers(&room), 2);

        victim.kill().unwrap();
        victim.wait().unwrap();
        assert_eq!(cancellers(&room), 2);
        let _next = Call::open(Aec::Headset).unwrap();
        assert_eq!(cancellers(&room), 1);
        drop(running);
        assert_eq!(cancellers(&room), 0);
    });
}

/// Gives the reason.
fn assert_lost(call: Call) -> String {
    let error =
        call.runtime.block_on(async { tokio::time::timeout(DEADLINE, call.listener).await });
    let error = error.expect("in time").expect("no panic").expect("an error");
    assert!(error.is_fatal());
    let played = call.runtime.block_on(async {
        call.playback.enqueue(tone(440.0, DEADLINE, RATE)).await?;
        call.playback.drained().await
    });
    assert!(matches!(played, Err(AudioError::Lost(_))));
    let _ = call.runtime.block_on(call.hangup.close());
    error.to_string()
}

#[test]
fn a_vanishing_server_is_an_error() {
    isolated(|| {
        let mut room = enter(Room::start());
        let call = Call::open(Aec::Server).unwrap();
        room.kill_server();
        assert_lost(call);
    });
}

#[test]
fn a_loudspeaker_that_stops_is_an_error_and_leaves_no_canceller() {
    isolated(|| {
        let room = enter(Room::start());
        let call = Call::open(Aec::Server).unwrap();
        room.pactl(&["suspend-sink", "speaker", "1"]);
        room.pactl(&["suspend-sink", "caller", "1"]);
        assert_lost(call);
        assert_eq!(cancellers(&room), 0);
    });
}

#[test]
fn losing_the_last_microphone_is_an_error_even_after_a_suspension() {
    isolated(|| {
        let room = enter(Room::start());
        let call = Call::open(Aec::Headset).unwrap();
        let suspend = "kill -STOP $PPID; /bin/sleep 0.3; kill -CONT $PPID";
        assert!(Command::new("/bin/sh").args(["-c", suspend]).status().unwrap().success());
        assert!(level_of_speech(&room, &call, ms(1000)).abs() < 4.0);

        room.pactl(&["unload-module", "module-remap-source"]);
        assert!(assert_lost(call).contains("no microphone is left"));
    });
}

#[test]
fn no_sound_system_is_one_clear_error() {
    isolated(|| {
        let error = Call::open(Aec::Server).err().unwrap().to_string();
        assert!(error.starts_with("no usable microphone (it is not connected)"), "{error}");
    });
}
