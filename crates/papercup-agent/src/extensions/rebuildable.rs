//! Which of the files that git ignores can be made again by a tool.
//!
//! A name that a person might give a folder, such as `build`, `dist` or `target`, proves nothing.
//! Such a folder is kept, less the parts that are certainly a tool's.

use std::{fs::File, io::Read, path::Path};

/// Files and folders that only tools make.
const NAMES: &[&str] = &[
    ".DS_Store",
    ".angular",
    ".dart_tool",
    ".eslintcache",
    ".gradle",
    ".mypy_cache",
    ".next",
    ".nox",
    ".nuxt",
    ".parcel-cache",
    ".pytest_cache",
    ".ruff_cache",
    ".rustc_info.json",
    ".rustdoc_fingerprint.json",
    ".stack-work",
    ".svelte-kit",
    ".tox",
    ".turbo",
    ".venv",
    ".zig-cache",
    "CACHEDIR.TAG",
    "CMakeFiles",
    "__pycache__",
    "bower_components",
    "elm-stuff",
    "node_modules",
];

const EXTENSIONS: &[&str] = &["class", "egg-info", "o", "pyc", "tsbuildinfo"];

/// A folder with one of these in it is the output of a Cargo profile, a Python environment, or
/// what Composer has installed.
const MARKERS: &[&str] = &[".fingerprint/", "pyvenv.cfg", "composer/installed.json"];

/// A project's manifest, and the folders that its build tool makes beside it.
const OUTPUTS: &[(&str, &[&str])] = &[
    ("Cargo.toml", &["target/debug", "target/doc", "target/release"]),
    ("Gemfile", &["vendor/bundle"]),
    ("Package.swift", &[".build"]),
    ("Podfile", &["Pods"]),
    ("build.gradle", GRADLE),
    ("build.gradle.kts", GRADLE),
    ("go.mod", &["vendor"]),
    ("mix.exs", &["_build", "deps"]),
    ("pom.xml", &["target/classes", "target/maven-status", "target/test-classes"]),
];
const GRADLE: &[&str] =
    &["build/classes", "build/generated", "build/intermediates", "build/kotlin", "build/tmp"];

/// What a Python environment consists of. `python -m venv .` makes one among a person's own files.
const PYTHON_PARTS: &[&str] = &[
    ".gitignore",
    ".lock",
    "Include",
    "Lib",
    "Scripts",
    "bin",
    "etc",
    "include",
    "lib",
    "lib64",
    "man",
    "pyvenv.cfg",
    "share",
];

/// Kinds of file that no tool puts at the top of its folder, a `README.md` aside.
const DOCUMENTS: &[&str] = &["csv", "diff", "docx", "ipynb", "md", "patch", "pdf", "sql", "xlsx"];

/// How the Cache Directory Tagging Specification marks a cache.
const CACHE_SIGNATURE: &[u8; 43] = b"Signature: 8a477f597d28d172789f06886806bc55";

/// Whether a tool made `path`, of which git must hold nothing.
pub(super) fn is_rebuildable(path: &Path, is_folder: bool) -> bool {
    NAMES.iter().any(|name| path.ends_with(name))
        || has_extension(path, EXTENSIONS)
        || (is_folder && (is_marked(path) || is_build_output(path)))
}

/// Whether a file directly inside a rebuildable folder was put there by somebody else.
pub(super) fn is_document(file: &Path) -> bool {
    has_extension(file, DOCUMENTS) && !file.ends_with("README.md")
}

/// Whether `path` lies directly in a Python environment without being a part of it.
pub(super) fn is_beside_python_environment(path: &Path) -> bool {
    path.with_file_name("pyvenv.cfg").exists()
        && !PYTHON_PARTS.iter().chain(NAMES).any(|part| path.ends_with(part))
}

fn has_extension(path: &Path, extensions: &[&str]) -> bool {
    path.extension().is_some_and(|found| extensions.iter().any(|known| found == *known))
}

fn is_marked(folder: &Path) -> bool {
    // Cargo tags all of `target`, where people also put reports.
    MARKERS.iter().any(|marker| folder.join(marker).exists())
        || (!folder.ends_with("target") && is_cache(folder))
}

fn is_cache(folder: &Path) -> bool {
    let (tag, mut start) = (folder.join("CACHEDIR.TAG"), [0; CACHE_SIGNATURE.len()]);
    tag.is_file()
        && File::open(tag).and_then(|mut tag| tag.read_exact(&mut start)).is_ok()
        && start == *CACHE_SIGNATURE
}

fn is_build_output(folder: &Path) -> bool {
    OUTPUTS.iter().any(|(manifest, outputs)| {
        outputs.iter().filter(|output| folder.ends_with(output)).any(|output| {
            let project = folder.ancestors().nth(Path::new(output).components().count());
            project.is_some_and(|project| project.join(manifest).is_file())
        })
    })
}
