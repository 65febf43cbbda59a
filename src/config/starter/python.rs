//! Finds the packages that a Python project's tests and linters need. A project may list them in
//! extras, dependency groups or requirements files.

use super::ci::CiCommands;
use super::command::SimpleCommand;
use super::packages::Package;
use super::settings::StarterSettings;
use super::tasks::strings;
use crate::config::folder::ProjectFolder;
use crate::error::Result;
use crate::{files, text};

/// The usual names of the list for tests. The first match is used.
const TEST_LIST_NAMES: [&str; 5] = ["test", "tests", "testing", "dev", "development"];

/// An optional list of dependencies.
struct DependencyList {
    source: Source,
    /// What the list is for, such as `dev` for `requirements-dev.txt`.
    name: String,
    requirements: Vec<String>,
}

#[derive(PartialEq)]
enum Source {
    Group,
    Extra,
    /// A requirements file, with its path.
    File(String),
}

impl DependencyList {
    fn all(folder: &ProjectFolder) -> Result<Vec<Self>> {
        let project = folder.toml("pyproject.toml")?;
        let mut lists = Vec::new();
        for (name, list) in project["dependency-groups"]
            .as_object()
            .into_iter()
            .flatten()
        {
            lists.push(Self::of_table(Source::Group, name, list));
        }
        let extras = &project["project"]["optional-dependencies"];
        for (name, list) in extras.as_object().into_iter().flatten() {
            lists.push(Self::of_table(Source::Extra, name, list));
        }
        for subfolder in ["", "requirements/"] {
            let path = folder.0.join(subfolder);
            let children = if path.is_dir() {
                files::children(&path)?
            } else {
                Vec::new()
            };
            for name in children.iter().map(|path| files::name(path)) {
                let file = format!("{subfolder}{name}");
                if file.contains("requirements")
                    && let Some(name) = name.strip_suffix(".txt")
                {
                    let name = name.replace("requirements", "");
                    lists.push(Self {
                        name: name.trim_matches(['-', '_']).to_owned(),
                        requirements: folder.read(&file)?.lines().map(String::from).collect(),
                        source: Source::File(file),
                    });
                }
            }
        }
        Ok(lists)
    }

    fn of_table(source: Source, name: &str, list: &serde_json::Value) -> Self {
        Self {
            source,
            name: name.to_owned(),
            requirements: strings(list).map(String::from).collect(),
        }
    }

    fn has(&self, package: &str) -> bool {
        let is_in_name = |c: char| c.is_ascii_alphanumeric() || "-_".contains(c);
        let mut requirements = self.requirements.iter();
        requirements.any(|line| line.split(|c| !is_in_name(c)).next() == Some(package))
    }
}

/// Returns the list for tests of each source, the extras that CI installs, without which tests tend
/// to be skipped, and a list for each tool that those don't have.
fn lists_to_install<'a>(
    lists: &'a [DependencyList],
    tools: &[&str],
    ci: &CiCommands,
) -> Vec<&'a DependencyList> {
    let mut chosen = Vec::new();
    let is_file = |list: &DependencyList| matches!(list.source, Source::File(_));
    for wants_file in [false, true] {
        let named = |name| {
            let mut lists = lists.iter();
            lists.find(|list| list.name == name && is_file(list) == wants_file)
        };
        chosen.extend(TEST_LIST_NAMES.into_iter().find_map(named));
    }
    // `requirements.txt` has no name, and is always installed.
    chosen.extend(lists.iter().find(|list| list.name.is_empty()));
    for list in lists {
        let is_chosen = chosen.iter().any(|other| std::ptr::eq(*other, list));
        if list.source == Source::Extra
            && !list.name.starts_with("doc")
            && !is_chosen
            && ci.installs_extra(&list.name)
        {
            chosen.push(list);
        }
    }
    for tool in tools.iter().chain(&["pytest"]) {
        if !chosen.iter().any(|list| list.has(tool)) {
            chosen.extend(lists.iter().find(|list| list.has(tool)));
        }
    }
    chosen
}

/// Returns whether the project lists `package` among its optional dependencies.
pub(super) fn provides(folder: &ProjectFolder, package: &str) -> Result<bool> {
    let project = folder.toml("pyproject.toml")?;
    let poetry = &project["tool"]["poetry"];
    let groups = poetry["group"].as_object().into_iter().flatten();
    let mut tables = groups
        .map(|(_, group)| &group["dependencies"])
        .chain([&poetry["dev-dependencies"]]);
    let lists = DependencyList::all(folder)?;
    Ok(tables.any(|table| table.get(package).is_some())
        || lists.iter().any(|list| list.has(package)))
}

/// Adds the `pip install` commands that install the dependencies into a new `.venv`.
pub(super) fn complete_pip(package: &Package, starter: &mut StarterSettings) -> Result<()> {
    let folder = &package.folder;
    let project = folder.toml("pyproject.toml")?;
    let is_installable = folder.has("setup.py")?
        || project.get("project").is_some() && project.get("build-system").is_some();
    let mut wanted = Vec::new();
    let mut extras = Vec::new();
    let lists = DependencyList::all(folder)?;
    for list in lists_to_install(&lists, &starter.tools, &CiCommands::of(package)?) {
        match &list.source {
            Source::Extra if is_installable => extras.push(list.name.as_str()),
            Source::Extra => wanted.extend(
                list.requirements
                    .iter()
                    .map(|line| text::shell_quoted(line)),
            ),
            Source::File(file) => wanted.push(format!("-r {}", text::shell_quoted(file))),
            Source::Group => wanted.push(format!("--group {}", text::shell_quoted(&list.name))),
        }
    }
    if !is_installable {
        wanted.extend(strings(&project["project"]["dependencies"]).map(text::shell_quoted));
    } else if extras.is_empty() {
        wanted.insert(0, "-e .".to_owned());
    } else {
        wanted.insert(
            0,
            format!(
                "-e {}",
                text::shell_quoted(&format!(".[{}]", extras.join(",")))
            ),
        );
    }
    if starter.has_check_ending(&package.path, "pytest") {
        wanted.push("pytest".to_owned());
    }
    if wanted.iter().any(|words| words.starts_with("--group")) {
        starter
            .setup
            .push(".venv/bin/pip install 'pip>=25.1'".to_owned());
    }
    if !wanted.is_empty() {
        starter
            .setup
            .push(format!(".venv/bin/pip install {}", wanted.join(" ")));
    }
    Ok(())
}

/// Adds options to `uv sync` for what its defaults would leave out.
pub(super) fn complete_uv(package: &Package, starter: &mut StarterSettings) -> Result<()> {
    let mut options = Vec::new();
    if !package.members.is_empty() {
        options.push(" --all-packages".to_owned());
    }
    // A project whose CI installs every extra has tests that import them.
    let ci = CiCommands::of(package)?;
    let is_full_sync = |line: &&SimpleCommand| line.program() == "sync" && line.has("--all-extras");
    let all_extras = ci.lines().find(is_full_sync);
    if let Some(SimpleCommand(words)) = all_extras {
        options.push(" --all-extras".to_owned());
        let exceptions = words.windows(2).filter(|pair| pair[0] == "--no-extra");
        options
            .extend(exceptions.map(|pair| format!(" --no-extra {}", text::shell_quoted(&pair[1]))));
    }
    for package in [package].into_iter().chain(&package.members) {
        let lists = DependencyList::all(&package.folder)?;
        for list in lists_to_install(&lists, &starter.tools, &ci) {
            let name = text::shell_quoted(&list.name);
            let option = match list.source {
                Source::Group if name != "dev" => format!(" --group {name}"),
                Source::Extra if all_extras.is_none() => format!(" --extra {name}"),
                _ => continue,
            };
            if !options.contains(&option) {
                options.push(option);
            }
        }
    }
    starter.setup[0] += &options.concat();
    Ok(())
}
