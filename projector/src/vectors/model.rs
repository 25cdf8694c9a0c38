//! all-MiniLM-L6-v2, in this process.

use std::sync::Arc;

use anyhow::{Context, Result, anyhow, ensure};
use backstory_schemas::hash;
use rten::{ModelOptions, RunOptions, ThreadPool};
use rten_tensor::NdTensor;
use rten_tensor::prelude::*;
use tokenizers::pipeline::Override;
use tokenizers::{EncodeOptions, Tokenizer};
use wide::{i8x16, i16x16, i32x8};

use super::hub::ModelFiles;

pub const DIMENSIONS: usize = 384;
/// The model was trained on 256 tokens, two of which mark the start and the end.
const MAX_TOKENS: usize = 254;

/// A unit vector, as int8 with one scale.
#[derive(Clone)]
pub struct Vector {
    pub(super) scale: f32,
    pub(super) values: [i8; DIMENSIONS],
}

impl Vector {
    pub(super) fn quantize(exact: &[f32; DIMENSIONS]) -> Self {
        let largest = exact.iter().fold(f32::MIN_POSITIVE, |largest, value| largest.max(value.abs()));
        let values = exact.map(|value| (value / largest * 127.0).round() as i8);
        let length = values.iter().map(|&value| f32::from(value).powi(2)).sum::<f32>().sqrt();
        Self { scale: 1.0 / length.max(1.0), values }
    }

    pub fn cosine(&self, other: &Self) -> f32 {
        let widen = |values: &[i8; 16]| i16x16::from(i8x16::from_array(*values));
        let pairs = self.values.as_chunks().0.iter().zip(other.values.as_chunks().0);
        let dot = pairs.fold(i32x8::splat(0), |sums, (a, b)| sums + widen(a).dot(widen(b))).reduce_add();
        dot as f32 * self.scale * other.scale
    }
}

/// The threads that run the model. They have the priority of the thread that makes this.
#[derive(Clone)]
pub struct Threads(Arc<ThreadPool>);

impl Threads {
    pub fn new(count: usize) -> Self {
        Self(ThreadPool::with_num_threads(count).into())
    }
}

pub struct Model {
    /// A hash of the weights. Vectors of two models must never be compared.
    pub id: u64,
    network: rten::Model,
    tokenizer: Tokenizer,
}

impl Model {
    pub fn load(files: &ModelFiles) -> Result<Self> {
        let unusable = |path: &std::path::Path| format!("{} is not usable: delete or replace it", path.display());
        let weights = std::fs::read(&files.weights).with_context(|| unusable(&files.weights))?;
        let id = hash([&weights]);
        let network = ModelOptions::with_all_ops()
            .prepack_weights(true)
            .load(weights)
            .with_context(|| unusable(&files.weights))?;
        let tokenizer = tokenizers::from_file(&files.tokenizer)
            .map_err(|error| anyhow!(error))
            .with_context(|| unusable(&files.tokenizer))?;
        Ok(Self { id, network, tokenizer })
    }

    /// Text longer than the model's limit is embedded in equal pieces, and their tokens are averaged together.
    pub fn embed(&self, text: &str, threads: &Threads) -> Result<Vector> {
        let mut options = EncodeOptions::default();
        (options.padding, options.truncation) = (Override::Off, Override::Off);
        let encodings = self.tokenizer.encode(text, &options).wait().map_err(|error| anyhow!(error))?;
        let ids = encodings.first().map(|encoding| encoding.ids()).unwrap_or_default();
        let [start, tokens @ .., end] = ids else { return Err(anyhow!("the tokenizer gave no tokens")) };
        let mut sum = [0.0; DIMENSIONS];
        for piece in tokens.chunks(tokens.len().div_ceil(tokens.len().div_ceil(MAX_TOKENS).max(1)).max(1)) {
            let ids: Vec<i32> = [start].into_iter().chain(piece).chain([end]).map(|&id| id as i32).collect();
            let shape = [1, ids.len()];
            let inputs = [
                ("input_ids", NdTensor::from_data(shape, ids)),
                ("attention_mask", NdTensor::full(shape, 1)),
                ("token_type_ids", NdTensor::zeros(shape)),
            ];
            let inputs =
                inputs.into_iter().filter_map(|(name, tensor)| Some((self.network.find_node(name)?, tensor.into())));
            let options = RunOptions::default().with_thread_pool(Some(threads.0.clone()));
            let [states] = self.network.run_n(inputs.collect(), [self.network.output_ids()[0]], Some(options))?;
            let states: NdTensor<f32, 3> = states.try_into()?;
            ensure!(
                states.size(2) == DIMENSIONS,
                "the model's vectors have {} dimensions, not {DIMENSIONS}",
                states.size(2)
            );
            for token in states.into_data().chunks(DIMENSIONS) {
                sum.iter_mut().zip(token).for_each(|(sum, value)| *sum += value);
            }
        }
        Ok(Vector::quantize(&sum))
    }
}
