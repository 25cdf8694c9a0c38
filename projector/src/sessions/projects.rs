//! Which project a session or a directory belongs to.
//!
//! A directory resolves by the nearest recorded checkout at or above it, then by what transcripts show (worktree
//! folders, `git worktree add`, other sessions in git above it), and failing that it is a project of its own.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use backstory_ingest::log::session_hash;
use backstory_ingest::repository::canonical;
use backstory_ingest::windows::comparable;
use backstory_schemas::record::Checkout;
use backstory_schemas::text::within;
use backstory_schemas::{Time, hash};
use rustc_hash::{FxHashMap, FxHashSet};

use super::itinerary::Stop;
use super::{Fact, SessionInfo};

/// What stands between a repository's path and the name of one of its worktrees, by common convention.
const WORKTREE_FOLDERS: &[&str] = &["/.claude/worktrees/", "/.worktrees/", ".worktrees/", "-worktrees/"];

#[derive(Clone, Debug, Default)]
pub struct Project {
    pub root: String,
    /// Known only for a repository that was seen on disk.
    pub identity: Option<String>,
    /// The identities of its clones, as each spells its remote. Sharing is chosen by these.
    pub spellings: BTreeSet<String>,
    /// The identities under which colleagues have shared it.
    pub shared_as: BTreeSet<String>,
    /// Its working trees, longest path first.
    pub trees: Vec<String>,
    pub author: Option<String>,
    /// Those that are at home here, oldest first.
    pub sessions: Vec<String>,
    /// Sessions of other projects that have some turns here. [`Projects::of_work`] tells which.
    pub visitors: Vec<String>,
}

/// Stands in for a session as the owner of what colleagues shared of a repository.
pub fn shared_owner(repository: &str) -> String {
    format!("team {repository}")
}

impl Project {
    /// `path` relative to the working tree that holds it.
    pub fn relative<'a>(&self, path: &'a str) -> Option<&'a str> {
        let rest = self.trees.iter().find_map(|tree| within(path, tree))?;
        let mut in_worktree = WORKTREE_FOLDERS.iter().filter_map(|folder| rest.strip_prefix(folder.strip_prefix('/')?));
        in_worktree.next().map_or(Some(rest), |named| Some(named.split_once('/')?.1))
    }

    /// Its sessions, and the owner of what colleagues shared.
    pub fn owners(&self) -> impl Iterator<Item = String> {
        self.sessions.iter().cloned().chain(self.shared_as.iter().map(|identity| shared_owner(identity)))
    }

    /// Whether any session has worked in it.
    pub fn has_history(&self) -> bool {
        !self.sessions.is_empty() || !self.visitors.is_empty()
    }

    pub fn owners_and_visitors(&self) -> impl Iterator<Item = String> {
        self.owners().chain(self.visitors.iter().cloned())
    }

    /// Changes whenever its sessions or trees do.
    pub fn fingerprint(&self) -> u64 {
        hash(self.trees.iter().chain(&self.sessions).chain(&self.visitors).chain(&self.identity).chain(&self.shared_as))
    }
}

/// A directory's place before merges: the key that its project's trees share, its own tree, and its clone's root.
struct Place {
    key: String,
    tree: String,
    root: String,
    in_git: bool,
    /// The identity, as its clone spells it.
    spelling: String,
}

#[derive(Default)]
pub struct Projects {
    /// By [`comparable`] path, as are `starts`.
    checkouts: FxHashMap<String, Checkout>,
    /// The directory from which each worktree was made.
    worktrees: FxHashMap<String, String>,
    /// Directories in git in which a session started.
    starts: FxHashSet<String>,
    /// The repository that each alias of a remote stands for.
    aliases: FxHashMap<String, String>,
    merged: FxHashMap<String, String>,
    by_key: BTreeMap<String, Arc<Project>>,
    by_owner: FxHashMap<u64, (String, Arc<Project>)>,
    /// For a session that worked in several projects: since when it was in each, in order.
    stays: FxHashMap<u64, Vec<(Time, Arc<Project>)>>,
}

/// The directory and those above it, nearest first, without the root.
fn upwards(directory: &str) -> impl Iterator<Item = &str> {
    let above = std::iter::successors(Some(directory.trim_end_matches('/')), |path| Some(path.rsplit_once('/')?.0));
    above.filter(|path| !path.is_empty())
}

/// The identity that means the same on a colleague's machine: the real host, where the remote names an alias of it.
fn public_name(checkout: &Checkout) -> &str {
    let host = checkout.identity.split('/').next().unwrap_or_default();
    let is_domain = host.rsplit_once('.').is_some_and(|(_, top)| top.chars().all(|c| c.is_ascii_alphabetic()));
    checkout.resolved.as_deref().filter(|_| !is_domain).unwrap_or(&checkout.identity)
}

fn is_home(path: &str) -> bool {
    let user = ["/Users/", "/home/"].iter().find_map(|homes| path.strip_prefix(homes));
    user.map_or(path.matches('/').count() < 2, |user| !user.contains('/'))
}

impl Projects {
    pub(super) fn new<'a>(sessions: impl Iterator<Item = &'a SessionInfo>, facts: &[Fact]) -> Self {
        let mut sessions: Vec<&SessionInfo> = sessions.filter(|session| !session.directories.is_empty()).collect();
        sessions.sort_by_key(|session| (session.started, &session.id));
        let starts = sessions
            .iter()
            .map(|session| &session.directories[0])
            .filter(|start| start.in_git && !is_home(&start.path));
        let mut projects =
            Self { starts: starts.map(|start| comparable(&start.path).into()).collect(), ..Self::default() };
        projects.record(facts);

        let mut built: BTreeMap<String, Project> = BTreeMap::new();
        let mut trees: BTreeMap<String, BTreeSet<String>> = BTreeMap::new();
        let mut stays = Vec::new();
        let mut add = |place: Place, session: Option<&str>| {
            let key = projects.merged.get(&place.key).unwrap_or(&place.key);
            let project = built.entry(key.clone()).or_default();
            // Of several clones, the one that the others were cloned from gives the root, else the first worked in.
            let is_original = place.root == place.spelling && projects.recorded(&place.root).is_some();
            if *key == place.key && (project.root.is_empty() || is_original) {
                project.root.clone_from(&place.root);
            }
            project.sessions.extend(session.map(str::to_owned));
            trees.entry(key.clone()).or_default().extend([place.tree, place.root]);
        };
        for session in &sessions {
            let mut places =
                session.directories.iter().map(|directory| (directory.in_git, projects.place(&directory.path, 0)));
            let Some((in_git, first)) = places.next() else { continue };
            let later = if in_git || first.in_git { None } else { places.find(|(_, place)| place.in_git) };
            let home = later.map_or(first, |(_, place)| place);
            let home_key = projects.key(home.key.clone());
            add(home, Some(&session.id));
            let turns = session.itinerary.stops.chunk_by(|a, b| a.turn == b.turn);
            let mut visited = Vec::new();
            for (since, place) in turns.filter_map(|stops| Some((stops[0].turn, projects.place_of_turn(stops)?))) {
                let key = projects.key(place.key.clone());
                if visited.last().map_or(&home_key, |(_, last)| last) != &key {
                    visited.push((since, key));
                    add(place, None);
                }
            }
            stays.extend((!visited.is_empty()).then_some((&session.id, home_key, visited)));
        }
        let recorded = projects.checkouts.values().map(|checkout| &checkout.path);
        let known: BTreeSet<&String> = recorded.chain(projects.worktrees.keys()).collect();
        known.into_iter().for_each(|path| add(projects.place(path, 0), None));
        for fact in facts {
            if let Fact::Shared(repository) = fact {
                let project = built.entry(projects.repository(repository)).or_default();
                project.identity.get_or_insert_with(|| repository.clone());
                project.shared_as.insert(repository.clone());
            }
        }
        for (session, home, visited) in &stays {
            for key in BTreeSet::from_iter(visited.iter().map(|(_, key)| key).filter(|key| *key != home)) {
                built.entry(key.clone()).or_default().visitors.push((*session).clone());
            }
        }
        for (key, mut project) in built {
            project.trees = trees.remove(&key).into_iter().flatten().collect();
            project.trees.sort_by_key(|tree| std::cmp::Reverse(tree.len()));
            if project.root.is_empty() {
                project.root.clone_from(&key);
                project.trees.push(key.clone());
            }
            let recorded = project.trees.iter().rev().filter_map(|tree| projects.checkouts.get(&*comparable(tree)));
            let clones = Vec::from_iter(recorded.filter(|checkout| projects.repository(&checkout.identity) == key));
            project.spellings = clones.iter().map(|checkout| checkout.identity.clone()).collect();
            project.identity = clones.first().map(|checkout| public_name(checkout).into()).or(project.identity);
            project.author = clones.first().and_then(|checkout| checkout.author.clone());
            let project = Arc::new(project);
            projects.by_owner.extend(project.owners().map(|owner| (session_hash(&owner), (owner, project.clone()))));
            projects.by_key.insert(key, project);
        }
        for (session, _, visited) in stays {
            let visited =
                visited.into_iter().filter_map(|(since, key)| Some((since, projects.by_key.get(&key)?.clone())));
            projects.stays.insert(session_hash(session), visited.collect());
        }
        projects
    }

    fn record(&mut self, facts: &[Fact]) {
        let time = |fact: &&Fact| match fact {
            Fact::Located(time, _) => (false, *time),
            Fact::Merged { time, .. } => (true, *time),
            _ => (false, Time::default()),
        };
        let mut facts: Vec<&Fact> = facts.iter().collect();
        facts.sort_by_key(time);
        for fact in facts {
            match fact {
                Fact::Located(_, checkout) => {
                    // A remote that was added or renamed since also holds for the repository's other trees.
                    // So does a new name of its folder.
                    let is_same = |other: &&mut Checkout| {
                        other.root == checkout.root
                            || (other.birthmark.is_some() && other.birthmark == checkout.birthmark)
                    };
                    for other in self.checkouts.values_mut().filter(is_same) {
                        *other =
                            Checkout { path: other.path.clone(), author: other.author.clone(), ..checkout.clone() };
                    }
                    let (alias, real) = (canonical(&checkout.identity), checkout.resolved.as_deref().map(canonical));
                    self.aliases.extend(real.map(|real| (alias, real)));
                    for path in [&checkout.root, &checkout.path] {
                        self.checkouts
                            .insert(comparable(path).into(), Checkout { path: path.clone(), ..checkout.clone() });
                    }
                }
                Fact::Worktree { tree, from } => drop(self.worktrees.insert(tree.clone(), from.clone())),
                Fact::Merged { from, into, .. } => {
                    let (from, into) = (self.key(self.place(from, 0).key), self.key(self.place(into, 0).key));
                    self.merged
                        .values_mut()
                        .filter(|target| **target == from)
                        .for_each(|target| target.clone_from(&into));
                    self.merged.insert(from, into);
                }
                Fact::Shared(_) | Fact::OwnCall(_) => {}
            }
        }
    }

    /// The one key for all spellings of a repository's identity.
    fn repository(&self, identity: &str) -> String {
        let name = canonical(&comparable(identity));
        self.aliases.get(&name).cloned().unwrap_or(name)
    }

    /// The repository in which a turn first edited, or else the last that it was in.
    fn place_of_turn(&self, stops: &[Stop]) -> Option<Place> {
        let (edits, others): (Vec<&Stop>, Vec<&Stop>) = stops.iter().partition(|stop| stop.edited);
        let mut places = edits.into_iter().chain(others.into_iter().rev()).map(|stop| self.place(&stop.folder, 0));
        places.find(|place| place.in_git)
    }

    fn key(&self, key: String) -> String {
        self.merged.get(&key).cloned().unwrap_or(key)
    }

    /// `hops` counts worktrees of worktrees, which commands could make into a loop.
    fn place(&self, directory: &str, hops: usize) -> Place {
        let recorded = self.recorded(directory);
        let below_recorded = |path: &&str| recorded.is_none_or(|(tree, _)| path.len() > tree.len());
        let made =
            upwards(directory).filter(below_recorded).find_map(|tree| Some((tree, self.worktrees.get(tree)?.as_str())));
        let by_convention = || {
            let (at, folder) = WORKTREE_FOLDERS.iter().find_map(|folder| Some((directory.find(folder)?, folder)))?;
            let named = upwards(directory).filter(|path| path.len() > at + folder.len());
            let tree = named.min_by_key(|path| (!self.starts.contains(&*comparable(path)), path.len()))?;
            Some((tree, &directory[..at]))
                .filter(|(tree, from)| below_recorded(tree) && !is_home(from) && !from.ends_with('/'))
        };
        if let Some((tree, from)) = made.or_else(by_convention).filter(|_| hops < 4) {
            return Place { tree: tree.into(), in_git: true, ..self.place(from, hops + 1) };
        }
        if let Some((tree, Checkout { root, identity, .. })) = recorded {
            return Place {
                key: self.repository(identity),
                tree: tree.into(),
                root: root.clone(),
                in_git: true,
                spelling: identity.clone(),
            };
        }
        let start = upwards(directory).filter(|path| self.starts.contains(&*comparable(path))).last();
        let root = start.or(upwards(directory).next()).unwrap_or("/");
        Place {
            key: comparable(root).into(),
            tree: root.into(),
            root: root.into(),
            in_git: start.is_some(),
            spelling: root.into(),
        }
    }

    /// The nearest recorded working tree at or above `directory`.
    fn recorded<'a>(&self, directory: &'a str) -> Option<(&'a str, &Checkout)> {
        upwards(directory).find_map(|path| Some((path, self.checkouts.get(&*comparable(path))?)))
    }

    /// Whether the user's choice to share the identities in `chosen` reaches a directory of a project that has one of
    /// them. A clone that only turned out to be the same repository was never chosen; one that the user merged in was.
    pub fn is_chosen(&self, directory: &str, chosen: &BTreeSet<String>) -> bool {
        let place = self.place(directory, 0);
        chosen.contains(&place.spelling) || self.merged.contains_key(&place.key)
    }

    pub fn all(&self) -> impl Iterator<Item = &Arc<Project>> {
        self.by_key.values()
    }

    /// The project of a session, or of a [`shared_owner`].
    pub fn of_owner(&self, owner: &str) -> Option<&Arc<Project>> {
        self.by_owner.get(&session_hash(owner)).map(|(_, project)| project)
    }

    /// The project in which a session was working at `time`.
    pub fn of_work(&self, owner: &str, time: Time) -> Option<&Arc<Project>> {
        self.of_work_by_hash(session_hash(owner), time)
    }

    pub fn of_work_by_hash(&self, owner: u64, time: Time) -> Option<&Arc<Project>> {
        let stay = self.stays.get(&owner).and_then(|stays| stays.iter().rfind(|(since, _)| *since <= time));
        stay.map(|(_, project)| project).or_else(|| Some(&self.by_owner.get(&owner)?.1))
    }

    /// Whether the session has turns outside the project that it is at home in.
    pub fn has_moved(&self, owner: u64) -> bool {
        self.stays.contains_key(&owner)
    }

    /// The owner whose name has this hash, and its project.
    pub fn owner_with_hash(&self, hash: u64) -> Option<(&str, &Arc<Project>)> {
        self.by_owner.get(&hash).map(|(owner, project)| (owner.as_str(), project))
    }

    /// The project of a directory, and the working tree that it is in. `checkout` is what is on disk there now.
    pub fn of_directory(&self, directory: &str, checkout: Option<&Checkout>) -> (Arc<Project>, String) {
        let mut place = self.place(directory, 0);
        if let Some(now) = checkout.filter(|now| !self.checkouts.contains_key(&*comparable(&now.path))) {
            let renamed =
                || self.checkouts.values().find(|old| old.birthmark.is_some() && old.birthmark == now.birthmark);
            let known = self.checkouts.get(&*comparable(&now.root)).or_else(renamed).map(|known| &known.identity);
            let names = known.into_iter().chain(&now.resolved).chain([&now.identity, &now.root]);
            let key =
                names.map(|name| self.repository(name)).find(|key| self.by_key.contains_key(&self.key(key.clone())));
            let (key, spelling) = (key.unwrap_or_else(|| self.repository(&now.identity)), now.identity.clone());
            place = Place { key, tree: now.path.clone(), root: now.root.clone(), in_git: true, spelling };
        }
        let mut project = self.by_key.get(&self.key(place.key)).cloned().unwrap_or_else(|| {
            let identity = checkout.map(|checkout| public_name(checkout).into());
            let spellings = checkout.iter().map(|checkout| checkout.identity.clone()).collect();
            Project { root: place.root.clone(), identity, spellings, trees: vec![place.root], ..Project::default() }
                .into()
        });
        if !project.trees.contains(&place.tree) {
            Arc::make_mut(&mut project).trees.insert(0, place.tree.clone());
        }
        (project, place.tree)
    }
}

#[cfg(test)]
mod tests {
    use super::super::Directory;
    use super::*;

    fn located(path: &str, root: &str, identity: &str) -> Fact {
        Fact::Located(
            Time(0),
            Checkout { path: path.into(), root: root.into(), identity: identity.into(), ..Checkout::default() },
        )
    }

    #[test]
    fn a_project_is_a_repository() {
        let facts = [
            located("/w/shop", "/w/shop", "host/shop"),
            located("/w/shop-fix", "/w/shop", "host/shop"),
            located("/w/clone", "/w/clone", "host/shop"),
            located("/other/shop", "/other/shop", "/other/shop"),
            Fact::Worktree { tree: "/w/made".into(), from: "/w/shop/src".into() },
            Fact::Merged { time: Time(1), from: "/old/shop".into(), into: "/w/clone".into() },
        ];
        let cases = [
            ("/w/shop/src", "/w/shop", "src/a.rs"),
            ("/w/shop-fix", "/w/shop", "a.rs"),
            ("/w/clone", "/w/shop", "a.rs"),
            ("/w/made", "/w/shop", "a.rs"),
            ("/w/shop/.worktrees/ann/fix", "/w/shop", "a.rs"),
            ("/old/shop", "/w/shop", "a.rs"),
            ("/other/shop", "/other/shop", "a.rs"),
            ("/Users/bo", "/Users/bo", "a.rs"),
            ("/Users/bo/app", "/Users/bo/app", "a.rs"),
            ("/Users/bo/app/web", "/Users/bo/app", "web/a.rs"),
            ("/Users/bo/app/.claude/worktrees/2", "/Users/bo/app", "a.rs"),
        ];
        let session = |(number, (cwd, ..)): (usize, &(&str, &str, &str))| {
            let start = Directory { delegated: false, entered: Time(0), path: (*cwd).into(), in_git: true };
            SessionInfo {
                id: (*cwd).into(),
                directories: vec![start],
                started: Time(number as i64),
                ..Default::default()
            }
        };
        let sessions: Vec<SessionInfo> = cases.iter().enumerate().map(session).collect();
        let projects = Projects::new(sessions.iter().rev(), &facts);
        for (cwd, root, relative) in cases {
            let (project, file) = (projects.of_owner(cwd).unwrap(), format!("{cwd}/a.rs"));
            assert_eq!((project.root.as_str(), project.relative(&file)), (root, Some(relative)), "{cwd}");
            assert_eq!(projects.of_directory(cwd, None).0.root, root, "{cwd}");
        }
    }
}
