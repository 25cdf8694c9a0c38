//! Why a report is empty, where the cause is its scope and not what was asked.

use backstory_schemas::search::Show;
use backstory_schemas::task::TaskFilter;

use super::Context;

/// The message for a session that is not stored.
pub fn session(context: &Context, id: Option<&str>) -> Option<String> {
    let id = id?;
    context.client.call(Show { id: id.into(), ..Show::default() }).ok()?.is_none().then(|| {
        format!("No session has the id {id:?}. `backstory sessions` lists them; six characters of one are enough.")
    })
}

/// The message for a project without history.
pub fn project(context: &Context, project: Option<&str>) -> Option<String> {
    let latest = TaskFilter { project: Some(project?.into()), limit: Some(1), ..TaskFilter::default() };
    context.client.call(latest).ok()?.is_empty().then(|| {
        "This project has no recorded sessions. `backstory projects` lists those that have; \
         if it was moved, run `backstory projects merge OLD .` in it."
            .into()
    })
}
