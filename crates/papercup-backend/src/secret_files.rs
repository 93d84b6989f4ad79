//! Which files hold secrets by convention.

use std::{
    collections::HashSet,
    ffi::OsString,
    fs::File,
    io::Read,
    path::{Path, PathBuf},
};

/// How much of a file's start [`holds_secrets`] looks at.
const HEAD_BYTES: usize = 64 << 10;

/// As the last word of a name, or the last before its extension, these mark a file that has
/// placeholders for values.
const TEMPLATE_WORDS: &[&str] =
    &["defaults", "dist", "example", "sample", "schema", "template", "tmpl", "tpl"];
/// A copy such as `id_rsa.bak` is judged by the name before these.
const COPY_SUFFIXES: &[&str] = &["~", ".backup", ".bak", ".copy", ".old", ".orig", ".save", ".swp"];

const NAMES: &[&str] = &[
    ".boto",
    ".dev.vars",
    ".dockercfg",
    ".env",
    ".envrc",
    ".flaskenv",
    ".git-credentials",
    ".htpasswd",
    ".my.cnf",
    ".mylogin.cnf",
    ".netrc",
    ".npmrc",
    ".pg_service.conf",
    ".pgpass",
    ".pypirc",
    ".renviron",
    ".s3cfg",
    ".secret",
    ".secrets",
    ".sentryclirc",
    ".terraformrc",
    ".vault-pass",
    ".vault-token",
    ".vault_pass",
    ".yarnrc.yml",
    "_netrc",
    "application_default_credentials.json",
    "auth.json",
    "credentials",
    "key.properties",
    "keystore",
    "keystore.properties",
    "kubeconfig",
    "local.settings.json",
    "rclone.conf",
    "token.json",
    "wp-config.php",
];
const PREFIXES: &[&str] =
    &[".dev.vars.", ".env-", ".env.", ".env_", ".envrc.", ".secrets.", ".vault_pass"];
const SUFFIXES: &[&str] = &[".tfstate", ".tfvars", ".tfvars.json"];
const EXTENSIONS: &[&str] = &[
    "bks",
    "env",
    "jceks",
    "jks",
    "kdbx",
    "keystore",
    "keytab",
    "kubeconfig",
    "ovpn",
    "p12",
    "p8",
    "pfx",
    "pkcs12",
    "ppk",
    "publishsettings",
    "secret",
    "secrets",
    "tfplan",
];
/// These are used for public keys and certificates too.
const KEY_EXTENSIONS: &[&str] = &["key", "pem"];
const SSH_KEYS: &[&str] = &["id_dsa", "id_ecdsa", "id_ed25519", "id_rsa"];

/// `secrets.yml` holds secrets, and `secrets.rs` handles them.
const DATA_EXTENSIONS: &[&str] = &[
    "cfg",
    "conf",
    "csv",
    "ini",
    "json",
    "properties",
    "tfrc",
    "toml",
    "txt",
    "xml",
    "yaml",
    "yml",
];
const DATA_WORDS: &[&str] =
    &["accesskeys", "adminsdk", "credentials", "creds", "passwords", "secret", "secrets"];
/// As in `docker.env.local`.
const STAGES: &[&str] =
    &["dev", "development", "local", "prod", "production", "stage", "staging", "test"];

/// Files whose names say nothing without their folder's.
const IN_FOLDER: &[(&str, &str)] = &[
    (".azure", "accesstokens.json"),
    (".azure", "msal_token_cache.json"),
    (".docker", "config.json"),
    (".kube", "config"),
    (".m2", "settings.xml"),
    ("gh", "hosts.yml"),
];
/// Folders in which each data file is one secret, and the usual files that are not.
const SECRET_FOLDERS: &[&str] = &[".secrets", ".ssh", "secrets"];
const NO_SECRETS: &[&str] = &[
    ".gitignore",
    ".gitkeep",
    "authorized_keys",
    "build",
    "cmakelists.txt",
    "config",
    "dockerfile",
    "known_hosts",
    "license",
    "makefile",
    "package.json",
    "readme",
    "readme.txt",
    "tsconfig.json",
];

/// These have a folder for each language, with files such as `auth.json` and `passwords.json`.
const TRANSLATION_FOLDERS: &[&str] = &["i18n", "l10n", "locale", "locales", "translations"];
/// The usual names of a link to the settings that are in use.
const DOTENV_LINKS: &[&str] = &[".env", ".env.local"];

/// Whether the file at `path`, which begins with `head`, holds secrets by convention: `.env`,
/// private keys, `.npmrc`, `secrets.yml` and the like, in any letter case. Their `.example` forms,
/// public keys and source code do not.
pub fn holds_secrets(path: &Path, head: &[u8]) -> bool {
    let name = lowercase_name(path);
    let folder = path.parent().map(lowercase_name).unwrap_or_default();
    let name = name.to_string_lossy();
    let name = COPY_SUFFIXES.iter().fold(&*name, |name, end| name.trim_end_matches(end));
    let (stem, extension) = match name.rsplit_once('.') {
        Some((stem, extension)) if !stem.is_empty() => (stem, extension),
        _ => (name, ""),
    };
    let head = &head[..head.len().min(HEAD_BYTES)];
    if is_template(name) {
        return false;
    }
    if is_private_key(extension, head) {
        return true;
    }
    if is_template(stem) || extension == "pub" || extension == "md" || name.ends_with(".d.ts") {
        return false;
    }
    if is_source_data(path, &folder.to_string_lossy(), extension, head) {
        return false;
    }
    if KEY_EXTENSIONS.contains(&extension) {
        return !is_public_key(stem, head);
    }
    is_secret_name(name, stem, extension)
        || is_secret_in(&folder.to_string_lossy(), name, extension)
}

/// Where `path` leads, if that is a file which [holds secrets](holds_secrets) under its own name
/// or that of the link to it, or is one of the [`DotenvTargets`]. This blocks.
pub fn secret_file(path: &Path) -> Option<PathBuf> {
    // Some agents drop a slash after a file's name, which the system would refuse.
    let path = path.components().as_path();
    let real = path.canonicalize().ok().filter(|real| real.is_file())?;
    let mut head = Vec::new();
    // A file that cannot be read is judged by its name.
    File::open(&real).and_then(|file| file.take(HEAD_BYTES as u64).read_to_end(&mut head)).ok();
    let is_secret = holds_secrets(path, &head) || holds_secrets(&real, &head);
    (is_secret || DotenvTargets::default().contains(&real)).then_some(real)
}

/// The files that a `.env` link leads to, which hold secrets whatever their own names. It looks in
/// each folder only once, so use a new one for each search.
#[derive(Debug, Default)]
pub struct DotenvTargets {
    folders: HashSet<PathBuf>,
    targets: HashSet<PathBuf>,
}

impl DotenvTargets {
    /// Whether such a link in a folder above the canonical path `file` leads to it. A template such
    /// as `.env.example` does not count. This blocks.
    pub fn contains(&mut self, file: &Path) -> bool {
        for folder in file.ancestors().skip(1) {
            if !self.folders.insert(folder.into()) {
                break;
            }
            let links = DOTENV_LINKS.iter().map(|name| folder.join(name));
            let links = links.filter(|link| link.is_symlink());
            self.targets.extend(links.filter_map(|link| link.canonicalize().ok()));
        }
        self.targets.contains(file) && !is_template(&lowercase_name(file).to_string_lossy())
    }
}

fn lowercase_name(path: &Path) -> OsString {
    path.file_name().unwrap_or_default().to_ascii_lowercase()
}

/// Translations, workflows, screen layouts and Helm templates are named after what they deal with.
fn is_source_data(path: &Path, folder: &str, extension: &str, head: &[u8]) -> bool {
    let outer = path.ancestors().nth(2).map(lowercase_name).unwrap_or_default();
    let is_language = || words(folder).next().is_some_and(|code| code.len() == 2);
    match (&*outer.to_string_lossy(), folder, extension) {
        (".github", "workflows", "yaml" | "yml") | ("res", "layout", "xml") => true,
        (outer, _, "json" | "yaml" | "yml") if TRANSLATION_FOLDERS.contains(&outer) => {
            is_language()
        }
        (_, "templates", "yaml" | "yml") => String::from_utf8_lossy(head).contains("{{"),
        _ => false,
    }
}

fn is_template(name: &str) -> bool {
    words(name).next_back().is_some_and(|word| TEMPLATE_WORDS.contains(&word))
}

fn is_secret_name(name: &str, stem: &str, extension: &str) -> bool {
    let is_data = DATA_EXTENSIONS.contains(&extension);
    NAMES.contains(&name)
        || EXTENSIONS.contains(&extension)
        || PREFIXES.iter().any(|prefix| name.starts_with(prefix))
        || SUFFIXES.iter().any(|suffix| name.ends_with(suffix))
        || name.contains(".tfstate.")
        || (extension.is_empty() && SSH_KEYS.iter().any(|key| name.starts_with(key)))
        || ((stem == "env" || stem.ends_with(".env")) && STAGES.contains(&extension))
        || (stem.ends_with(".env") && is_data)
        || (is_data && words(stem).any(|word| DATA_WORDS.contains(&word)))
        || (extension == "json" && stem.replace(['-', '_'], "").contains("serviceaccount"))
}

fn is_secret_in(folder: &str, name: &str, extension: &str) -> bool {
    let is_data = extension.is_empty() || ["json", "txt", "yaml", "yml"].contains(&extension);
    IN_FOLDER.contains(&(folder, name))
        || (SECRET_FOLDERS.contains(&folder) && is_data && !NO_SECRETS.contains(&name))
}

/// Keys are often named after what they open, so their content decides. Source code that only
/// mentions the markers does not begin with them.
fn is_private_key(extension: &str, head: &[u8]) -> bool {
    let start = head.trim_ascii_start();
    let has = |marker: &str| String::from_utf8_lossy(head).contains(marker);
    if start.starts_with(b"-----BEGIN ") || KEY_EXTENSIONS.contains(&extension) {
        return has("PRIVATE KEY");
    }
    // Google's service account keys say what they are in their first field.
    let first_fields = String::from_utf8_lossy(&start[..start.len().min(64)]);
    start.starts_with(b"PuTTY-User-Key-File")
        || (extension == "json"
            && first_fields.contains("\"service_account\"")
            && has("PRIVATE KEY"))
}

fn is_public_key(stem: &str, head: &[u8]) -> bool {
    let head = String::from_utf8_lossy(head);
    words(stem).any(|word| ["pub", "pubkey", "public", "publickey"].contains(&word))
        || head.contains("BEGIN CERTIFICATE")
        || head.contains("PUBLIC KEY")
}

fn words(name: &str) -> impl DoubleEndedIterator<Item = &str> {
    name.split(['.', '-', '_', ' '])
}
