//! What is kept ready for a project in use. Each part is made when a hook first needs it, and from then on is brought
//! up to date as the projections change, so that later hooks never wait.

use std::sync::Arc;

use anyhow::Result;
use backstory_projector::sessions::Project;
use parking_lot::{Mutex, RwLock};

use super::lore::Lore;
use super::past::Past;
use crate::Memory;
use crate::tools::suggest::Toolbox;

/// A value that readers take as it is, while one writer makes the next.
#[derive(Default)]
struct Slot<T> {
    value: RwLock<Option<Arc<T>>>,
    making: Mutex<()>,
}

impl<T: Default> Slot<T> {
    /// `next` makes the value that follows its argument, or none if that is still right.
    fn get(&self, next: impl FnOnce(&T) -> Result<Option<T>>) -> Result<Arc<T>> {
        if let Some(value) = self.value.read().clone() {
            return Ok(value);
        }
        let _making = self.making.lock();
        let made_meanwhile = self.value.read().clone();
        let value =
            made_meanwhile.map_or_else(|| next(&T::default()).map(|made| made.unwrap_or_default().into()), Ok)?;
        Ok(self.value.write().insert(value).clone())
    }

    fn refresh(&self, next: impl FnOnce(&T) -> Result<Option<T>>) -> Result<()> {
        let _making = self.making.lock();
        let current = self.value.read().clone();
        if let Some(value) = current.map(|current| next(&current)).transpose()?.flatten() {
            *self.value.write() = Some(value.into());
        }
        Ok(())
    }
}

#[derive(Default)]
pub struct Ready {
    lore: Slot<Lore>,
    past: Slot<Past>,
    toolbox: Slot<Toolbox>,
}

fn next_lore(memory: &Memory, project: &Project, lore: &Lore) -> Result<Option<Lore>> {
    let statements = memory.projections.learnings.statements();
    let revisions = (statements.revision, backstory_schemas::hash(&project.trees));
    Ok((revisions != lore.revisions).then(|| {
        let mut lore = Lore::new(memory.learnings_of(&statements, project));
        lore.revisions = revisions;
        lore
    }))
}

impl Ready {
    pub fn lore(&self, memory: &Memory, project: &Project) -> Arc<Lore> {
        self.lore.get(|lore| next_lore(memory, project, lore)).unwrap_or_default()
    }

    pub fn past(&self, memory: &Memory, project: &Project) -> Result<Arc<Past>> {
        self.past.get(|past| past.refreshed(memory, project))
    }

    pub fn toolbox(&self, memory: &Memory, project: &Project) -> Result<Arc<Toolbox>> {
        self.toolbox.get(|toolbox| toolbox.refreshed(memory, project).map(Some))
    }

    pub fn release(&self) {
        *self.past.value.write() = None;
    }
}

impl Memory {
    pub(super) fn ready(&self, project: &Project) -> Arc<Ready> {
        self.recall.ready.lock().entry(project.root.clone()).or_default().clone()
    }

    /// Brings what is kept ready up to date with the projections.
    pub fn refresh(&self) -> Result<()> {
        let all: Vec<(String, Arc<Ready>)> =
            self.recall.ready.lock().iter().map(|(root, ready)| (root.clone(), ready.clone())).collect();
        for (root, ready) in all {
            let (project, _) = self.project_at(&root);
            ready.lore.refresh(|lore| next_lore(self, &project, lore))?;
            ready.past.refresh(|past| past.refreshed(self, &project))?;
            ready.toolbox.refresh(|toolbox| toolbox.refreshed(self, &project).map(Some))?;
        }
        Ok(())
    }

    /// Makes ready the projects that `earlier` keeps ready, so that no hook waits once this takes its place.
    pub fn warm_like(&self, earlier: &Self) -> Result<()> {
        let roots: Vec<String> = earlier.recall.ready.lock().keys().cloned().collect();
        for root in roots {
            let (project, _) = self.project_at(&root);
            let ready = self.ready(&project);
            ready.lore(self, &project);
            ready.past(self, &project)?;
            ready.toolbox(self, &project)?;
        }
        Ok(())
    }

    fn lores_in_use(&self) -> Vec<Arc<Lore>> {
        self.recall.ready.lock().values().filter_map(|ready| ready.lore.value.read().clone()).collect()
    }

    /// Whether some learning in use is matched by its meaning.
    pub fn needs_model(&self) -> bool {
        self.lores_in_use().iter().any(|lore| lore.by_meaning().next().is_some())
    }

    /// The texts of the learnings in use that are `wanted`. They need vectors before anything else does.
    pub fn texts_in_use(&self, wanted: impl Fn(&str) -> bool) -> Vec<String> {
        let lores = self.lores_in_use();
        lores
            .iter()
            .flat_map(|lore| lore.by_meaning())
            .map(|(_, text)| text)
            .filter(|text| wanted(text))
            .map(Into::into)
            .collect()
    }
}
