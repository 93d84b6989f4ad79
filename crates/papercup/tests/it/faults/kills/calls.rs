//! Killing a call on real devices, which has a module in the sound server.

use std::thread::sleep;

use fastrand::Rng;
use nix::sys::signal::Signal;

use super::{Tally, jitter};
use crate::{app::App, extensions::wait_until, realtime::Line};

pub(super) fn campaign(rng: &mut Rng, rounds: u64) -> Tally {
    let Line { room, app, server: _server } = &Line::new(App::with_api());
    let talk = || app.spawn(&["talk", "--engine", "realtime", "--session", "work"]);
    let modules = || room.pactl(&["list", "short", "modules"]).matches("echo-cancel").count();
    let mut tally = Tally::default();
    for _ in 0..rounds {
        let mut killed = talk();
        if rng.u8(..4) > 0 {
            wait_until("the canceller is loaded", || modules() == 1);
        }
        sleep(jitter(rng));
        killed.stop(Signal::SIGKILL);
        wait_until("its pactl has ended", || app.sandbox.processes().is_empty());
        tally.add("kills of a call", 1);
        tally.add("audio modules that the next call removed", modules());

        let mut next = talk();
        next.expect("listening");
        assert_eq!(modules(), 1);
        assert!(next.stop(Signal::SIGINT).success());
        assert_eq!(modules(), 0);
    }
    tally
}
