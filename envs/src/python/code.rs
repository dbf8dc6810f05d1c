//! The Python files that an environment is made of. Finding them runs none of them.

use std::collections::BTreeSet;
use std::io::Read;
use std::path::{Path, PathBuf};

const MAX_BYTES: u64 = 16 << 20;

/// The texts of the user's own modules behind `env.python`, which is `name`, or behind its `pickle`. Code that is
/// installed is not among them.
#[doc(hidden)]
pub fn python_sources(name: &str, folder: &Path, pickle: Option<&str>) -> Vec<String> {
    let Some(pickle) = pickle else {
        return name.split_once(':').map_or(vec![], |(module, _)| sources(folder, module.trim()));
    };
    let saved: serde_json::Value = serde_json::from_str(pickle).unwrap_or_default();
    let modules = saved["modules"].as_object().into_iter().flatten();
    modules
        .flat_map(|(module, folder)| sources(folder.as_str().unwrap_or_default().as_ref(), module))
        .collect()
}

/// The texts of `module` and of what it imports, as far as they are in `folder`. A package counts whole.
fn sources(folder: &Path, module: &str) -> Vec<String> {
    let mut pending = vec![module.to_owned()];
    let mut seen = BTreeSet::new();
    let mut texts = Vec::new();
    while let Some(module) = pending.pop() {
        let top = module.split('.').next().unwrap_or_default();
        let is_name = !top.is_empty() && top.chars().all(|letter| letter.is_alphanumeric() || letter == '_');
        if !is_name || !seen.insert(top.to_owned()) {
            continue;
        }
        for path in python_files(&folder.join(top)).into_iter().chain([folder.join(format!("{top}.py"))]) {
            let mut bytes = Vec::new();
            if !path.is_file()
                || std::fs::File::open(path)
                    .and_then(|file| file.take(MAX_BYTES).read_to_end(&mut bytes))
                    .is_err()
            {
                continue;
            }
            let text = String::from_utf8_lossy(&bytes).into_owned();
            pending.extend(text.lines().flat_map(imports).map(String::from));
            texts.push(text);
        }
    }
    texts
}

/// The modules that a line of Python imports.
fn imports(line: &str) -> Vec<&str> {
    let list = match line.trim_start().split_once(' ') {
        Some(("import", list)) => list,
        Some(("from", rest)) => rest.split(',').next().unwrap_or_default(),
        _ => "",
    };
    list.split(',').filter_map(|part| part.split_whitespace().next()).collect()
}

/// The `.py` files under `folder`, in order. Links to folders are not followed.
fn python_files(folder: &Path) -> BTreeSet<PathBuf> {
    let entries = folder.read_dir().into_iter().flatten().flatten();
    let found = entries.flat_map(|entry| match entry.path() {
        path if entry.file_type().is_ok_and(|kind| kind.is_dir()) => python_files(&path),
        path => {
            path.extension().is_some_and(|extension| extension == "py").then_some(path).into_iter().collect()
        }
    });
    found.collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_environment_is_its_module_and_what_that_imports_from_beside_it() {
        let folder = tempfile::TempDir::new().unwrap();
        std::fs::create_dir_all(folder.path().join("parts/legs")).unwrap();
        let own = [
            ("robot.py", "import numpy as np, rewards\ndef f():\n    from parts.legs import knee, plot"),
            ("rewards.py", "import robot"),
            ("parts/legs/knee.py", "from . import hip"),
        ];
        for (name, text) in own.into_iter().chain([("plot.py", "import robot, sys"), ("parts/notes.txt", "")])
        {
            std::fs::write(folder.path().join(name), text).unwrap();
        }
        let found = sources(folder.path(), "robot");
        assert_eq!(BTreeSet::from_iter(found), own.map(|(_, text)| text.to_owned()).into());
        assert!(sources(folder.path(), "gymnasium.envs").is_empty());
    }
}
