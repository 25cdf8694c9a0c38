use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use tempfile::TempDir;

use crate::map::cache::Cache;
use crate::map::{LiveMap, Maps};

struct Fixture {
    home: TempDir,
    root: PathBuf,
}

impl Fixture {
    fn new(files: &[(&str, &str)]) -> Self {
        let home = TempDir::new().unwrap();
        let fixture = Self { root: home.path().canonicalize().unwrap().join("shop"), home };
        files.iter().for_each(|(path, source)| fixture.write(path, source));
        fixture
    }

    fn write(&self, path: &str, source: &str) {
        let path = self.root.join(path);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, source).unwrap();
    }

    fn maps(&self) -> Maps<()> {
        Maps::new(self.home.path().join("state"), Some(self.home.path().into()), Arc::new(super::mask))
    }

    fn saved(&self, name: &str) -> PathBuf {
        Cache::new(&self.home.path().join("state"), &self.root).folder.join(name)
    }

    /// How many files a new start parses.
    fn parsed_at_start(&self) -> usize {
        self.maps().open(&self.root, true).unwrap().current().unwrap().1.parsed
    }
}

#[track_caller]
fn eventually<T: PartialEq<U> + std::fmt::Debug, U: std::fmt::Debug>(actual: impl Fn() -> T, expected: U) {
    for _ in 0..3000 {
        if actual() == expected {
            return;
        }
        std::thread::sleep(Duration::from_millis(10));
    }
    assert_eq!(actual(), expected);
}

/// `path:function` for every function.
fn contents(map: &LiveMap<()>) -> String {
    let (snapshot, _) = map.current().unwrap();
    let functions = snapshot.files.iter().flat_map(|file| file.functions.iter().map(move |function| (file, function)));
    functions.map(|(file, function)| format!("{}:{}", file.path, function.name)).collect::<Vec<_>>().join(" ")
}

#[test]
fn the_map_follows_edits_moves_and_ignore_files() {
    let def = |name: &str| format!("def {name}(): pass\n");
    let tree = Fixture::new(&[("a.py", &def("a")), ("out/x.py", &def("x")), (".gitignore", "out\n")]);
    tree.write("node_modules/n.py", &def("n"));
    std::os::unix::fs::symlink("out/x.py", tree.root.join("link.py")).unwrap();
    let maps = tree.maps();
    let map = maps.open(&tree.root, true).unwrap();
    assert_eq!(contents(&map), "a.py:a");

    tree.write("a.py", &def("edited"));
    tree.write("new/deep/b.py", &def("b"));
    eventually(|| contents(&map), "a.py:edited new/deep/b.py:b");

    fs::rename(tree.root.join("new"), tree.root.join("moved")).unwrap();
    tree.write("new/deep/c.py", &def("c"));
    eventually(|| contents(&map), "a.py:edited moved/deep/b.py:b new/deep/c.py:c");

    tree.write("moved/deep/b.py", &def("b2"));
    tree.write("new/deep/c.py", &def("c2"));
    fs::remove_file(tree.root.join("a.py")).unwrap();
    eventually(|| contents(&map), "moved/deep/b.py:b2 new/deep/c.py:c2");

    tree.write(".gitignore", "moved\nnew\n");
    eventually(|| contents(&map), "out/x.py:x");

    fs::remove_dir_all(&tree.root).unwrap();
    eventually(|| contents(&map), "");
    tree.write("back.py", &def("back"));
    eventually(|| contents(&map), "back.py:back");
}

#[test]
fn a_restart_parses_only_what_changed_and_survives_damage() {
    let tree = Fixture::new(&[("a.py", "'''Uses hunter2.'''\nclass A: pass"), ("b.py", "import a"), ("go.mod", "")]);
    let (file, backup) = (tree.saved("awareness.scm"), tree.saved("awareness.scm.bak"));
    assert_eq!(tree.parsed_at_start(), 3);
    eventually(|| file.exists(), true);
    let first = fs::read_to_string(&file).unwrap();
    assert!(first.contains(r#":purpose "Uses [secret].""#), "{first}");
    let mode = |path: &Path| path.metadata().unwrap().permissions().mode() & 0o777;
    assert_eq!((mode(&file), mode(file.parent().unwrap())), (0o600, 0o700));
    assert_eq!(tree.parsed_at_start(), 0);

    tree.write("b.py", "import changed");
    assert_eq!(tree.parsed_at_start(), 1);
    eventually(|| fs::read_to_string(&file).unwrap().contains("changed"), true);
    assert_eq!(fs::read_to_string(&backup).unwrap(), first);

    fs::write(&file, &first[..first.len() / 2]).unwrap();
    assert_eq!(tree.parsed_at_start(), 1);
}

#[test]
fn an_idle_map_is_let_go() {
    let tree = Fixture::new(&[("a.py", "")]);
    let mut maps = tree.maps();
    maps.idle = Duration::from_millis(20);
    let map = Arc::downgrade(&maps.open(&tree.root, true).unwrap());
    eventually(|| (maps.live(), map.strong_count()), (0, 0));
}

#[test]
fn the_home_folder_and_those_above_it_are_refused() {
    let tree = Fixture::new(&[]);
    for root in tree.home.path().ancestors() {
        let error = tree.maps().open(root, true).err().unwrap().to_string();
        assert!(error.contains("is not a project"), "{error}");
    }
}

#[test]
fn a_file_past_the_size_limit_costs_only_its_own_entry() {
    let tree = Fixture::new(&[("big.py", &"def big(): pass\n".repeat(70_000)), ("small.py", "def small(): pass")]);
    let maps = tree.maps();
    let map = maps.open(&tree.root, true).unwrap();
    assert_eq!(contents(&map), "small.py:small");
    assert_eq!(map.at_hand().0.files[0].problem, "larger than 1 MB");
}
