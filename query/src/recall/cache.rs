//! What is kept in memory for a project in use. Each part is made when a hook first needs it, and from then on is
//! brought up to date as the projections change, so that later hooks never wait.

use std::sync::Arc;

use anyhow::Result;
use backstory_projector::sessions::Project;
use parking_lot::{Mutex, RwLock};

use super::learning_index::LearningIndex;
use super::task_index::TaskIndex;
use crate::Memory;
use crate::tools::suggest::Toolbox;
use crate::traps::TrapHistory;

/// Makes the value that follows its first argument, or none if that is still right.
type Refresh<T> = fn(&T, &Memory, &Project) -> Result<Option<T>>;

/// A value that readers take as it is, while one writer makes the next.
pub struct Slot<T> {
    value: RwLock<Option<Arc<T>>>,
    making: Mutex<()>,
    next: Refresh<T>,
}

impl<T: Default> Slot<T> {
    fn new(next: Refresh<T>) -> Self {
        Self { value: RwLock::default(), making: Mutex::default(), next }
    }

    pub fn get(&self, memory: &Memory, project: &Project) -> Result<Arc<T>> {
        if let Some(value) = self.loaded() {
            return Ok(value);
        }
        let _making = self.making.lock();
        let value = match self.loaded() {
            Some(made_meanwhile) => made_meanwhile,
            None => (self.next)(&T::default(), memory, project)?.unwrap_or_default().into(),
        };
        Ok(self.value.write().insert(value).clone())
    }

    fn loaded(&self) -> Option<Arc<T>> {
        self.value.read().clone()
    }

    fn refresh(&self, memory: &Memory, project: &Project) -> Result<()> {
        let _making = self.making.lock();
        if let Some(value) = self.loaded().map(|current| (self.next)(&current, memory, project)).transpose()?.flatten()
        {
            *self.value.write() = Some(value.into());
        }
        Ok(())
    }
}

pub struct ProjectCache {
    pub learnings: Slot<LearningIndex>,
    pub tasks: Slot<TaskIndex>,
    pub traps: Slot<TrapHistory>,
    pub toolbox: Slot<Toolbox>,
}

impl Default for ProjectCache {
    fn default() -> Self {
        Self {
            learnings: Slot::new(refreshed_learnings),
            tasks: Slot::new(TaskIndex::refreshed),
            traps: Slot::new(TrapHistory::refreshed),
            toolbox: Slot::new(|toolbox, memory, project| toolbox.refreshed(memory, project).map(Some)),
        }
    }
}

fn refreshed_learnings(index: &LearningIndex, memory: &Memory, project: &Project) -> Result<Option<LearningIndex>> {
    let statements = memory.projections.learnings.statements();
    let revisions = (statements.revision, backstory_schemas::hash(&project.trees));
    Ok((revisions != index.revisions).then(|| {
        let mut index = LearningIndex::new(memory.learnings_of(&statements, project));
        index.revisions = revisions;
        index
    }))
}

impl ProjectCache {
    /// Lets go of the largest part.
    pub fn release(&self) {
        *self.tasks.value.write() = None;
    }
}

impl Memory {
    pub(crate) fn cache_of(&self, project: &Project) -> Arc<ProjectCache> {
        self.recall.caches.lock().entry(project.root.clone()).or_default().clone()
    }

    /// Brings what is kept in memory up to date with the projections.
    pub fn refresh(&self) -> Result<()> {
        let caches = self.recall.caches.lock().clone();
        for (root, cache) in caches {
            let (project, _) = self.project_at(&root);
            cache.learnings.refresh(self, &project)?;
            cache.tasks.refresh(self, &project)?;
            cache.traps.refresh(self, &project)?;
            cache.toolbox.refresh(self, &project)?;
        }
        Ok(())
    }

    /// Loads the projects that `earlier` has loaded, so that no hook waits once this takes its place.
    pub fn warm_like(&self, earlier: &Self) -> Result<()> {
        let roots: Vec<String> = earlier.recall.caches.lock().keys().cloned().collect();
        for root in roots {
            let (project, _) = self.project_at(&root);
            let cache = self.cache_of(&project);
            cache.learnings.get(self, &project)?;
            cache.tasks.get(self, &project)?;
            cache.traps.get(self, &project)?;
            cache.toolbox.get(self, &project)?;
        }
        Ok(())
    }

    fn learnings_in_use(&self) -> Vec<Arc<LearningIndex>> {
        self.recall.caches.lock().values().filter_map(|cache| cache.learnings.loaded()).collect()
    }

    /// Whether some learning in use is matched by its meaning.
    pub fn needs_model(&self) -> bool {
        self.learnings_in_use().iter().any(|index| index.by_meaning().next().is_some())
    }

    /// The texts of the learnings in use that are `wanted`. They need vectors before anything else does.
    pub fn texts_in_use(&self, wanted: impl Fn(&str) -> bool) -> Vec<String> {
        let indexes = self.learnings_in_use();
        let texts = indexes.iter().flat_map(|index| index.by_meaning()).map(|(_, text)| text);
        texts.filter(|text| wanted(text)).map(Into::into).collect()
    }

    /// How many proposals wait for the user in a project.
    pub fn waiting_count(&self, project: &Project) -> usize {
        self.cache_of(project).learnings.get(self, project).map_or(0, |index| index.waiting)
    }
}
