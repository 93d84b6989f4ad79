//! Attention, over keys and values that outlast one pass.

use rayon::prelude::*;
use rten_simd::SimdOp;
use rten_tensor::NdTensorView;
use rten_tensor::prelude::*;
use rten_vecmath::Softmax;

use super::dense::{multiply, strided};
use super::math::{ATTENTION_SCALE, HEAD};

/// Keys and values in numbered slots, stored head by head so that attention reads them in order.
#[derive(Clone)]
pub(super) struct Memory(Vec<Head>);

#[derive(Clone, Default)]
struct Head {
    keys: Vec<[f32; HEAD]>,
    values: Vec<[f32; HEAD]>,
}

/// Which slots a query attends to.
#[derive(Clone, Copy)]
pub(super) enum View<'a> {
    /// The first, as many as this has terms to add to their scores.
    Biased(&'a [f32]),
    /// Its own and those before it, where the first query's own is this one.
    Causal(usize),
}

impl Memory {
    pub(super) fn new(width: usize) -> Self {
        Self(vec![Head::default(); width / HEAD])
    }

    /// Fills `slots`, which ascend, from rows that each end in a key and a value.
    pub(super) fn write(&mut self, slots: &[usize], rows: &[f32]) {
        let (count, row_len) = (self.0.len(), rows.len() / slots.len());
        let len = slots[slots.len() - 1] + 1;
        self.0.par_iter_mut().enumerate().for_each(|(index, head)| {
            for half in [&mut head.keys, &mut head.values] {
                // Doubling, as a vector would by itself, wastes tens of megabytes.
                half.reserve_exact(len.next_multiple_of(32).saturating_sub(half.len()));
                half.resize(len.max(half.len()), [0.0; HEAD]);
            }
            for (&slot, row) in slots.iter().zip(rows.chunks(row_len)) {
                let parts = row[row_len - 2 * count * HEAD..].as_chunks::<HEAD>().0;
                (head.keys[slot], head.values[slot]) = (parts[index], parts[count + index]);
            }
        });
    }

    /// A row for each of `rows`, which are `row_len` long and begin with a query.
    pub(super) fn attend(&self, rows: &[f32], row_len: usize, view: View<'_>) -> Vec<f32> {
        let count = rows.len() / row_len;
        let heads = self.0.par_iter().enumerate().map(|(index, head)| {
            head.attend(strided(&rows[index * HEAD..], [count, HEAD], row_len), view)
        });
        let heads: Vec<Vec<f32>> = heads.collect();
        let mut attended = Vec::with_capacity(count * self.0.len() * HEAD);
        for row in 0..count {
            for head in &heads {
                attended.extend(&head[row * HEAD..][..HEAD]);
            }
        }
        attended
    }
}

impl Head {
    fn attend(&self, queries: NdTensorView<'_, f32, 2>, view: View<'_>) -> Vec<f32> {
        let count = queries.size(0);
        let (len, bias) = match view {
            View::Biased(bias) => (bias.len(), Some(bias)),
            View::Causal(first) => (first + count, None),
        };
        let [keys, values] =
            [&self.keys, &self.values].map(|half| strided(half.as_flattened(), [len, HEAD], HEAD));
        let mut scores = multiply(queries, keys.transposed(), ATTENTION_SCALE, bias);
        for (index, row) in scores.chunks_mut(len).enumerate() {
            let visible = if let View::Causal(first) = view { first + index + 1 } else { len };
            Softmax::new_mut(&mut row[..visible]).dispatch();
            row[visible..].fill(0.0);
        }
        multiply(strided(&scores, [count, len], len), values, 1.0, None)
    }
}
