//! SIGKILL at random points. `PAPERCUP_KILLS` says how often, and `PAPERCUP_SEED` what is sent,
//! who is killed and when. The machine's timing is its own, so no two runs are quite alike.

mod audit;
mod calls;
mod office;

use std::{collections::BTreeMap, env, thread, time::Duration};

use fastrand::Rng;

use self::office::{Office, Speaker};

/// How often each thing happened.
#[derive(Default)]
struct Tally(BTreeMap<&'static str, usize>);

impl Tally {
    fn add(&mut self, what: &'static str, count: usize) {
        *self.0.entry(what).or_default() += count;
    }
}

/// Mostly short, since the steps that follow each other closely are where things get lost.
fn jitter(rng: &mut Rng) -> Duration {
    Duration::from_millis(400).mul_f64(rng.f64().powi(3))
}

#[test]
fn nothing_is_lost_run_twice_or_left_behind() {
    let number = |name, default| env::var(name).map_or(default, |text| text.parse().unwrap());
    let (rounds, seed) = (number("PAPERCUP_KILLS", 15), number("PAPERCUP_SEED", 1));
    println!("{rounds} rounds from the seed {seed}");
    let mut rng = Rng::with_seed(seed);
    // A round is mostly waiting, so several installations are tried side by side.
    let (calls, api) = (rounds / 10, rounds / 4 - rounds / 50);
    let offices = [(Speaker::Api, api); 3];
    let offices = offices.into_iter().chain([(Speaker::ClaudeCode, rounds - calls - 3 * api)]);
    let mut total = Tally::default();
    thread::scope(|scope| {
        let mut runs = Vec::new();
        for (speaker, rounds) in offices {
            let rng = rng.fork();
            runs.push(scope.spawn(move || Office::new(speaker, rng).campaign(rounds)));
        }
        runs.push(scope.spawn(|| calls::campaign(&mut rng, calls)));
        for run in runs {
            run.join().unwrap().0.into_iter().for_each(|(what, count)| total.add(what, count));
        }
    });
    total.0.iter().for_each(|(what, count)| println!("{count:5} {what}"));
}
