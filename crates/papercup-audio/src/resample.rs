use std::fmt;

use rubato::{
    Async, FixedAsync, Resampler as _, SincInterpolationParameters, SincInterpolationType,
    WindowFunction, audioadapter_buffers::direct::InterleavedSlice,
};

use crate::SampleRate;

/// Length of the filter, in samples of the lower rate. Half of it is the delay: 2 ms at 16 kHz.
const FILTER_LENGTH: usize = 64;
/// Input samples per step. Small, because up to this many wait for the next push.
const STEP: usize = 16;

/// Changes the rate of a stream of mono samples with a band-limited filter.
///
/// The output lines up with the input, and does not depend on how the input is cut into pieces.
pub struct Resampler {
    from: SampleRate,
    to: SampleRate,
    /// `None` when the rates are equal.
    filter: Option<Filter>,
}

struct Filter {
    sinc: Async<f32>,
    input: Vec<f32>,
    output: Vec<f32>,
    taken: u64,
    /// Counts the start-up delay too, which is left out of the output.
    made: u64,
}

impl Resampler {
    /// A resampler between any two rates.
    pub fn new(from: SampleRate, to: SampleRate) -> Self {
        let filter = (from != to).then(|| Filter::new(from, to));
        Self { from, to, filter }
    }

    /// The rate of the input.
    pub(crate) fn input_rate(&self) -> SampleRate {
        self.from
    }

    /// Takes `input` and appends to `output` all that is ready.
    pub fn push(&mut self, input: &[f32], output: &mut Vec<f32>) {
        match &mut self.filter {
            Some(filter) => filter.push(input, output),
            None => output.extend_from_slice(input),
        }
    }

    /// Ends the stream: appends the few samples still held, and is then ready for a new stream.
    pub fn finish(&mut self, output: &mut Vec<f32>) {
        let Some(filter) = &mut self.filter else {
            return;
        };
        let (from, to) = (u64::from(self.from.hz()), u64::from(self.to.hz()));
        let wanted = (filter.taken * to + from / 2) / from + filter.sinc.output_delay() as u64;
        let start = output.len();
        while filter.made < wanted {
            filter.push(&[0.0; STEP], output);
        }
        let surplus = (filter.made - wanted) as usize;
        output.truncate(output.len().saturating_sub(surplus).max(start));
        self.reset();
    }

    /// Forgets the stream so far.
    pub(crate) fn reset(&mut self) {
        if let Some(filter) = &mut self.filter {
            filter.sinc.reset();
            filter.input.clear();
            (filter.taken, filter.made) = (0, 0);
        }
    }
}

impl Filter {
    fn new(from: SampleRate, to: SampleRate) -> Self {
        let ratio = f64::from(to.hz()) / f64::from(from.hz());
        let length = (FILTER_LENGTH as f64 / ratio.min(1.0)) as usize;
        let parameters =
            SincInterpolationParameters::new(length.next_multiple_of(8), WindowFunction::Blackman)
                .interpolation(SincInterpolationType::Linear);
        let sinc = Async::new_sinc(ratio, 1.0, &parameters, STEP, 1, FixedAsync::Input)
            .expect("a ratio of sample rates is positive");
        Self {
            input: Vec::with_capacity(STEP),
            output: vec![0.0; sinc.output_frames_max()],
            sinc,
            taken: 0,
            made: 0,
        }
    }

    fn push(&mut self, mut input: &[f32], output: &mut Vec<f32>) {
        self.taken += input.len() as u64;
        while !input.is_empty() {
            let (head, rest) = input.split_at(input.len().min(STEP - self.input.len()));
            self.input.extend_from_slice(head);
            input = rest;
            if self.input.len() == STEP {
                self.step(output);
            }
        }
    }

    fn step(&mut self, output: &mut Vec<f32>) {
        const SIZED: &str = "the buffers are sized for one step";
        let room = self.output.len();
        let source = InterleavedSlice::new(&self.input, 1, STEP).expect(SIZED);
        let mut target = InterleavedSlice::new_mut(&mut self.output, 1, room).expect(SIZED);
        let (_, made) = (self.sinc).process_into_buffer(&source, &mut target, None).expect(SIZED);
        let delay = (self.sinc.output_delay() as u64).saturating_sub(self.made) as usize;
        output.extend_from_slice(&self.output[delay.min(made)..made]);
        self.made += made as u64;
        self.input.clear();
    }
}

impl fmt::Debug for Resampler {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Resampler({} to {})", self.from, self.to)
    }
}
