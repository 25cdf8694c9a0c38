//! An HNSW graph over the vectors, for searching across projects once an exact scan gets slow.
//!
//! Its points share the vectors instead of copying them. It is never written to disk: hnsw_rs can end the process
//! on a dump that was cut off, and the exact scan answers while the graph is built.

use std::sync::Arc;

use hnsw_rs::prelude::{Distance, Hnsw};

use super::model::Vector;

const NEIGHBOURS: usize = 24;
const LAYERS: usize = 16;
const EFFORT_TO_BUILD: usize = 100;
const EFFORT_TO_SEARCH: usize = 400;

struct Cosine;

impl Distance<Arc<Vector>> for Cosine {
    fn eval(&self, a: &[Arc<Vector>], b: &[Arc<Vector>]) -> f32 {
        // Rounding can take the cosine of equal vectors past 1, and hnsw_rs panics on a negative distance.
        (1.0 - a[0].cosine(&b[0])).max(0.0)
    }
}

pub struct Graph(Hnsw<'static, Arc<Vector>, Cosine>);

impl Graph {
    pub fn new(expected: usize) -> Self {
        // With `set_keeping_pruned`, full lists lose their long links, and one search in twenty ends in the wrong cluster.
        Self(Hnsw::new(NEIGHBOURS, expected, LAYERS, EFFORT_TO_BUILD, Cosine))
    }

    /// Points are numbered in the order of their insertion.
    pub fn insert(&self, vector: Arc<Vector>) {
        self.0.insert_slice((&[vector], self.size()));
    }

    pub fn size(&self) -> usize {
        self.0.get_nb_point()
    }

    pub fn nearest(&self, query: &Vector, count: usize) -> impl Iterator<Item = usize> {
        let found = self.0.search(&[Arc::new(query.clone())], count, EFFORT_TO_SEARCH.max(count));
        found.into_iter().map(|neighbour| neighbour.d_id)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_graph_finds_a_stored_vector_among_duplicates() {
        let mut random = fastrand::Rng::with_seed(3);
        let mut vectors: Vec<_> =
            (0..60).map(|_| Arc::new(Vector::quantize(&std::array::from_fn(|_| random.f32() - 0.5)))).collect();
        vectors.extend(vec![vectors[0].clone(); 5]);
        let graph = Graph::new(vectors.len());
        vectors.iter().for_each(|vector| graph.insert(vector.clone()));
        assert_eq!(graph.nearest(&vectors[17], 3).next(), Some(17));
        drop(graph);
        assert_eq!(Arc::strong_count(&vectors[17]), 1, "the graph must let go of the vectors");
    }
}
