//! The package caches that stages use. The user's own caches hold code that runs outside the guard,
//! so stages can't write those. Each repository has one folder of caches for all of its stages.

use std::collections::BTreeSet;
use std::ffi::OsString;
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};
use std::sync::Mutex;

use walkdir::WalkDir;

use crate::error::{AtPath, Result, refuse};
use crate::files::{self, Copier};
use crate::git::Repo;
use crate::process::{Env, lock};
use crate::text::{self, KIB};

/// Each environment variable that relocates a cache, with that cache's folder among the stages'
/// caches.
const VARIABLES: &[(&str, &str)] = &[
    ("XDG_CACHE_HOME", "xdg"),
    ("BUN_INSTALL_CACHE_DIR", "bun"),
    ("BUNDLE_USER_CACHE", "bundler"),
    ("CARGO_HOME", "cargo"),
    ("CCACHE_DIR", "xdg/ccache"),
    ("COMPOSER_CACHE_DIR", "xdg/composer"),
    ("COREPACK_HOME", "xdg/node/corepack"),
    ("DENO_DIR", "xdg/deno"),
    ("DOTNET_CLI_HOME", "dotnet"),
    ("GOCACHE", "xdg/go-build"),
    ("GOMODCACHE", "go/pkg/mod"),
    ("GOPATH", "go"),
    ("GRADLE_USER_HOME", "gradle"),
    ("MAVEN_USER_HOME", "maven/.m2"),
    ("npm_config_cache", "npm"),
    ("NUGET_HTTP_CACHE_PATH", "nuget/http"),
    ("NUGET_PACKAGES", "nuget/packages"),
    ("PIP_CACHE_DIR", "xdg/pip"),
    // pnpm installs there the version of itself that a project's `packageManager` names.
    ("PNPM_HOME", "pnpm-home"),
    ("POETRY_CACHE_DIR", "xdg/pypoetry"),
    ("PRE_COMMIT_HOME", "xdg/pre-commit"),
    ("PUPPETEER_CACHE_DIR", "xdg/puppeteer"),
    ("SCCACHE_DIR", "xdg/sccache"),
    ("UV_CACHE_DIR", "xdg/uv"),
    ("UV_PYTHON_INSTALL_DIR", "uv-python"),
    ("YARN_GLOBAL_FOLDER", "yarn"),
];

/// A tool's folder of the user's, paired with the folder that replaces it for stages.
struct CacheMapping {
    /// The user's folder, relative to the home folder.
    user_folder: &'static str,
    /// The variable that overrides the location of the user's folder.
    variable: Option<&'static str>,
    /// The stages' folder, relative to the repository's folder of caches.
    stage_folder: &'static str,
    sharing: Sharing,
}

/// Which contents of the user's folder are made available in the stages' folder.
enum Sharing {
    /// The named settings files are symlinks to the user's. Anything that a stage has put in their
    /// place is removed.
    Settings(&'static [&'static str]),
    /// Each entry is a large download, such as a browser, and is symlinked.
    Downloads,
    /// If the project has the named manifest file, the user's packages in the listed subfolders are
    /// copied or symlinked. This lets stages find private, offline and locally installed packages.
    Packages(&'static str, &'static [&'static str]),
}

#[rustfmt::skip]
const CACHE_MAPPINGS: &[CacheMapping] = &[
    CacheMapping { user_folder: ".cargo", variable: Some("CARGO_HOME"), stage_folder: "cargo",
        sharing: Sharing::Settings(&["config", "config.toml", "credentials", "credentials.toml", "bin"]) },
    CacheMapping { user_folder: ".cargo", variable: Some("CARGO_HOME"), stage_folder: "cargo",
        sharing: Sharing::Packages("Cargo.toml", &["registry/index", "registry/cache", "git/db"]) },
    CacheMapping { user_folder: ".m2", variable: None, stage_folder: "maven/.m2",
        sharing: Sharing::Settings(&["settings.xml", "settings-security.xml", "toolchains.xml"]) },
    CacheMapping { user_folder: ".m2", variable: None, stage_folder: "maven/.m2",
        sharing: Sharing::Packages("pom.xml", &["repository"]) },
    CacheMapping { user_folder: ".gradle", variable: Some("GRADLE_USER_HOME"), stage_folder: "gradle",
        sharing: Sharing::Settings(&["gradle.properties", "init.gradle", "init.gradle.kts", "init.d"]) },
    CacheMapping { user_folder: "go/pkg/mod", variable: Some("GOMODCACHE"), stage_folder: "go/pkg/mod",
        sharing: Sharing::Packages("go.mod", &["cache/download"]) },
    CacheMapping { user_folder: ".local/share/uv/python", variable: Some("UV_PYTHON_INSTALL_DIR"), stage_folder: "uv-python",
        sharing: Sharing::Downloads },
    CacheMapping { user_folder: ".cache/ms-playwright", variable: None, stage_folder: "xdg/ms-playwright",
        sharing: Sharing::Downloads },
    CacheMapping { user_folder: ".cache/Cypress", variable: None, stage_folder: "xdg/Cypress",
        sharing: Sharing::Downloads },
    CacheMapping { user_folder: ".cache/huggingface/hub", variable: None, stage_folder: "xdg/huggingface/hub",
        sharing: Sharing::Downloads },
];

/// The user's own caches, relative to the home folder.
#[rustfmt::skip]
const USERS_CACHES: [&str; 13] = [
    ".bun", ".cache", ".cargo", ".gem", ".gradle", ".ivy2", ".local/share/pnpm", ".m2", ".npm", ".nuget",
    ".yarn", "Library/Caches", "go",
];

/// The largest file that is copied into the stages' cache. Outside an index, a larger file is an
/// archive that no tool rewrites, so it is symlinked.
const COPY_LIMIT: u64 = 64 * KIB as u64;

/// Returns git-agent's cache folder, which all repositories share.
pub fn cache_home() -> PathBuf {
    files::in_home(".cache/git-agent")
}

/// Returns the folder of package caches for the stages of `repo`.
pub fn folder(repo: &Repo) -> PathBuf {
    let hash = text::digest(files::path_bytes(repo.common()));
    cache_home().join("packages").join(&hash[..16])
}

/// Returns the path of the symlink, beside a folder of caches, that points to the repository that
/// owns the caches.
fn owner_link(caches: &Path) -> PathBuf {
    caches.with_extension("repository")
}

/// Deletes the caches of repositories that have been deleted or moved.
pub fn delete_orphaned_caches() -> Result<()> {
    for caches in files::children(&cache_home().join("packages"))? {
        let link = owner_link(&caches);
        if caches != link && link.is_symlink() && !link.exists() {
            files::remove(&caches)?;
            files::remove(&link)?;
        }
    }
    Ok(())
}

/// Returns the user's own cache folders, which package managers write when the guard is off.
pub fn user_cache_folders(env: &Env) -> Vec<PathBuf> {
    let moved = VARIABLES.iter().filter_map(|(name, _)| env.get(name));
    let mut folders: Vec<_> = USERS_CACHES.map(|name| files::home().join(name)).into();
    folders.extend(moved.map(PathBuf::from));
    folders.retain(|folder| folder.is_absolute() && folder.is_dir());
    folders
}

/// Prepares the caches for a stage in the worktree at `root`, and sets the variables that point the
/// stage's tools at them.
pub fn prepare(repo: &Repo, root: &Path, env: &mut Env) -> Result<()> {
    let caches = &folder(repo);
    if let Err(error) = std::fs::create_dir_all(caches) {
        refuse!(
            "cannot make '{}' for the stages' package caches: {error}", caches.display();
            "set XDG_CACHE_HOME to a folder that you can write"
        );
    }
    set_link(&owner_link(caches), Some(repo.common()))?;
    for counterpart in CACHE_MAPPINGS {
        counterpart.share(caches, root, env)?;
    }
    // npm reads its variables in upper or lower case, so the upper-case one must not remain.
    env.remove("NPM_CONFIG_CACHE");
    for (name, folder) in VARIABLES {
        env.set(name, caches.join(folder));
    }
    // Maven has no variable for its cache, and an option for the cache would override the user's
    // settings. So Maven is given a different home folder.
    let mut options = OsString::from(env.get("MAVEN_OPTS").unwrap_or_default());
    options.push(" -Duser.home=");
    options.push(caches.join("maven"));
    env.set("MAVEN_OPTS", options);

    // With hard links, an edit of an installed file would reach the cache and other worktrees.
    env.set("UV_LINK_MODE", "copy");
    // npm warns about these variables, so they are set only in pnpm projects.
    if root.join("pnpm-lock.yaml").exists() || root.join("pnpm-workspace.yaml").exists() {
        for prefix in ["npm_config", "pnpm_config"] {
            env.set(format!("{prefix}_store_dir"), caches.join("pnpm"));
            env.set(format!("{prefix}_package_import_method"), "clone-or-copy");
        }
    }
    Ok(())
}

impl CacheMapping {
    fn share(&self, caches: &Path, root: &Path, env: &Env) -> Result<()> {
        let moved = self.variable.and_then(|name| env.get(name));
        let users = moved.map_or(files::in_home(self.user_folder), PathBuf::from);
        let ours = caches.join(self.stage_folder);
        if users == ours {
            return Ok(());
        }
        match self.sharing {
            Sharing::Settings(names) => {
                for name in names {
                    // Cargo also finds its config by searching parent folders, and would then apply
                    // the file twice.
                    let is_found_anyway = name.starts_with("config")
                        && root
                            .ancestors()
                            .any(|folder| folder.join(".cargo") == users);
                    let source =
                        Some(users.join(name)).filter(|file| file.exists() && !is_found_anyway);
                    set_link(&ours.join(name), source.as_deref())?;
                }
            }
            Sharing::Downloads => {
                for download in files::children(&users).unwrap_or_default() {
                    let link = ours.join(files::name(&download));
                    if !files::name(&download).starts_with('.') && !link.exists() {
                        set_link(&link, Some(&download))?;
                    }
                }
            }
            Sharing::Packages(manifest, subfolders) if root.join(manifest).exists() => {
                for subfolder in subfolders {
                    seed(&users.join(subfolder), &ours.join(subfolder))?;
                }
            }
            Sharing::Packages(..) => {}
        }
        Ok(())
    }
}

/// Makes `link` a symlink to `source`, or removes it if `source` is `None`. Other stages may be
/// doing the same concurrently.
fn set_link(link: &Path, source: Option<&Path>) -> Result<()> {
    if link.read_link().ok().as_deref() != source || source.is_none() {
        files::remove(link)?;
    }
    let Some(source) = source else { return Ok(()) };
    files::make_parent(link)?;
    match symlink(source, link) {
        Err(error) if error.kind() == std::io::ErrorKind::AlreadyExists => Ok(()),
        other => other.at(link),
    }
}

/// Copies or symlinks into `ours` the files of `users` that it lacks. This is done at most once per
/// folder in each git-agent process.
fn seed(users: &Path, ours: &Path) -> Result<()> {
    static SEEDED: Mutex<BTreeSet<PathBuf>> = Mutex::new(BTreeSet::new());
    let mut seeded = lock(&SEEDED);
    if !seeded.insert(ours.to_owned()) {
        return Ok(());
    }
    // Unreadable files are skipped. The package manager downloads them like any other package.
    for entry in WalkDir::new(users).into_iter().flatten() {
        let target = ours.join(entry.path().strip_prefix(users)?);
        if !entry.file_type().is_file() || target.exists() {
            continue;
        }
        let is_rewritten = target.components().any(|part| part.as_os_str() == "index");
        if entry.metadata()?.len() > COPY_LIMIT && !is_rewritten {
            set_link(&target, Some(entry.path()))?;
        } else {
            let _ = Copier::new().tree(entry.path(), &target);
        }
    }
    Ok(())
}
