//! The paths of an agent that runs on Windows, whose transcripts are read from WSL.

use std::borrow::Cow;

/// `path` as WSL names it: `C:\Code` is `/mnt/c/Code`, and `\\wsl$\Ubuntu\home` is `/home`. Other paths stay as they are.
pub fn as_in_wsl(path: &str) -> Cow<'_, str> {
    let bare = path.strip_prefix(r"\\?\").unwrap_or(path);
    let share = bare.strip_prefix(r"UNC\").or(bare.strip_prefix(r"\\")).and_then(|share| share.split_once('\\'));
    let (start, rest) = match (bare.as_bytes(), share) {
        ([drive, b':', b'\\' | b'/', ..], _) if drive.is_ascii_alphabetic() => {
            (format!("/mnt/{}", drive.to_ascii_lowercase() as char), &bare[3..])
        }
        (_, Some(("wsl$" | "wsl.localhost", rest))) => {
            (String::new(), rest.split_once('\\').map_or("", |(_, path)| path))
        }
        _ => return path.into(),
    };
    format!("{start}/{}", rest.replace('\\', "/").trim_end_matches('/')).into()
}

/// `path` in the form in which to compare it: Windows' drives ignore letter case.
pub fn comparable(path: &str) -> Cow<'_, str> {
    let is_on_drive = path.strip_prefix("/mnt/").is_some_and(|rest| rest.find('/') == Some(1));
    if is_on_drive { path.to_lowercase().into() } else { path.into() }
}

#[cfg(test)]
mod tests {
    use crate::sources::absolute;

    #[test]
    fn windows_paths_are_wsls() {
        for (cwd, path, expected) in [
            (r"C:\Code\Shop", r"c:\Code\Shop\web\a.rs", "/mnt/c/Code/Shop/web/a.rs"),
            (r"\\?\D:\Shop\", r"..\Bank\a.rs", "/mnt/d/Bank/a.rs"),
            ("/mnt/c/Shop", r"web\a.rs", "/mnt/c/Shop/web/a.rs"),
            (r"\\wsl.localhost\Ubuntu\home\bo", "a.rs", "/home/bo/a.rs"),
            ("/home/bo", r"odd\name", r"/home/bo/odd\name"),
        ] {
            assert_eq!(absolute(cwd, path), expected);
        }
    }
}
