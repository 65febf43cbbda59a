//! Where the user's credentials are: in files, behind sockets and in environment variables.

use std::path::{Path, PathBuf};

use crate::agents::Cloud;
use crate::git::{self, GitConfig};
use crate::process::Env;
use crate::{files, text};

/// Files and folders that hold credentials, relative to the home folder. The settings of package
/// registries are not listed, since installs need them.
#[rustfmt::skip]
const FILES: &[&str] = &[
    // Keys and password stores
    ".ssh", ".gnupg", ".password-store", ".config/sops", ".config/age", ".config/op", ".op",
    ".config/1Password", ".config/Bitwarden", ".config/Bitwarden CLI", ".local/share/keyrings",
    ".local/share/kwalletd", ".vault-token", ".pki",
    // Git and forges
    ".git-credentials", ".config/git/credentials", ".git-credential-cache", ".cache/git/credential",
    ".gcm", ".netrc", ".config/gh", ".config/hub", ".config/glab-cli", ".config/tea",
    ".config/github-copilot",
    // Clouds other than those in `CLOUDS`, clusters, containers and databases
    ".oci", ".s3cfg", ".boto", ".config/doctl", ".config/hcloud", ".config/rclone", ".fly/config.yml",
    ".config/netlify", ".config/.wrangler", ".local/share/com.vercel.cli", ".config/stripe",
    ".terraform.d/credentials.tfrc.json", ".terraformrc", ".pulumi/credentials.json", ".databrickscfg",
    ".cache/huggingface/token", ".cache/huggingface/stored_tokens", ".kube", ".config/helm",
    ".docker/config.json", ".config/containers/auth.json", ".pgpass", ".my.cnf", ".mylogin.cnf",
    // Registries, where only publishing needs these
    ".pypirc", ".gem/credentials", ".local/share/gem/credentials",
    // Agent clients that are not built in
    ".cursor/mcp.json", ".config/cursor", ".aider.conf.yml",
    // Browsers and mail
    ".mozilla", ".config/mozilla", ".thunderbird", ".config/google-chrome", ".config/chromium",
    ".config/BraveSoftware", ".config/microsoft-edge", ".config/vivaldi", ".config/opera", ".var/app",
    "snap/firefox", "snap/chromium", "Library/Cookies", "Library/Safari",
    "Library/Application Support/Google/Chrome", "Library/Application Support/Firefox",
    // Shell and REPL histories
    ".bash_history", ".zsh_history", ".zhistory", ".histfile", ".history", ".sh_history",
    ".bash_sessions", ".zsh_sessions", ".local/share/fish/fish_history", ".local/share/atuin",
    ".python_history", ".node_repl_history", ".psql_history", ".mysql_history", ".sqlite_history",
];

/// The variables that relocate one of the files in `FILES`.
const FILE_VARIABLES: &[&str] = &[
    "GH_CONFIG_DIR",
    "GLAB_CONFIG_DIR",
    "GNUPGHOME",
    "HISTFILE",
    "KUBECONFIG",
    "NETRC",
    "PASSWORD_STORE_DIR",
    "PGPASSFILE",
    "REGISTRY_AUTH_FILE",
    "SOPS_AGE_KEY_FILE",
];

/// The variables that give access to a program which acts for the user, such as ssh-agent or tmux.
const SOCKET_VARIABLES: &[&str] = &[
    "DBUS_SESSION_BUS_ADDRESS",
    "DISPLAY",
    "GIT_ASKPASS",
    "GPG_AGENT_INFO",
    "NVIM",
    "SSH_AGENT_PID",
    "SSH_ASKPASS",
    "SSH_AUTH_SOCK",
    "STY",
    "SUDO_ASKPASS",
    "TMUX",
    "VSCODE_GIT_IPC_HANDLE",
    "VSCODE_IPC_HOOK_CLI",
    "WAYLAND_DISPLAY",
];

/// A variable holds a credential if a word of its name ends with one of these.
#[rustfmt::skip]
const SECRET_ENDINGS: &[&str] = &[
    "APIKEY", "CREDENTIAL", "CREDENTIALS", "PASSPHRASE", "PASSWD", "PASSWORD", "SECRET", "SECRETS", "TOKEN",
];

/// A variable holds a credential if a word of its name, other than the first, is one of these.
#[rustfmt::skip]
const SECRET_WORDS: &[&str] = &[
    "AUTH", "COOKIE", "CREDS", "DSN", "JWT", "KEY", "KEYS", "PASS", "PAT", "PWD", "WEBHOOK",
];

/// A variable holds a credential if its value starts with one of these well-known key prefixes.
#[rustfmt::skip]
const SECRET_VALUE_PREFIXES: &[&str] = &[
    "-----BEGIN ", "AGE-SECRET-KEY-", "AKIA", "ghp_", "gho_", "ghs_", "ghu_", "github_pat_", "glpat-",
    "sk-", "sk_live_", "sk_test_", "xoxb-", "xoxp-",
];

/// Words that mark a variable as the address of a package registry or proxy. Such a variable is
/// kept even if its URL has a password. Without it, an install would fetch a public package that
/// has a private package's name.
const REGISTRY_WORDS: &[&str] = &["GOPROXY", "INDEX", "PROXY", "REGISTRY"];

/// Name prefixes of the variables that hold model providers' keys. Agents keep these variables.
#[rustfmt::skip]
const MODEL_PROVIDERS: &[&str] = &[
    "AI_GATEWAY_", "ANTHROPIC_", "AWS_BEARER_TOKEN_BEDROCK", "AZURE_API_", "AZURE_OPENAI_", "CEREBRAS_",
    "CLAUDE_", "CODEX_", "COHERE_", "CURSOR_API_", "DASHSCOPE_", "DEEPINFRA_", "DEEPSEEK_", "FIREWORKS_",
    "GEMINI_", "GOOGLE_API_KEY", "GOOGLE_GENERATIVE_AI_", "GROQ_", "KIMI_", "LITELLM_", "LLM_",
    "MINIMAX_", "MISTRAL_", "MOONSHOT_", "OLLAMA_", "OPENAI_", "OPENCODE_", "OPENROUTER_",
    "PERPLEXITY_", "TOGETHER_", "XAI_", "ZAI_", "ZHIPU_",
];

/// Where a cloud's own tools keep its login.
struct CloudLogin {
    cloud: Cloud,
    folder: &'static str,
    file_variables: &'static [&'static str],
    variable_prefix: &'static str,
}

const CLOUDS: [CloudLogin; 3] = [
    CloudLogin {
        cloud: Cloud::Aws,
        folder: ".aws",
        file_variables: &[
            "AWS_CONFIG_FILE",
            "AWS_SHARED_CREDENTIALS_FILE",
            "AWS_WEB_IDENTITY_TOKEN_FILE",
        ],
        variable_prefix: "AWS_",
    },
    CloudLogin {
        cloud: Cloud::Google,
        folder: ".config/gcloud",
        file_variables: &["CLOUDSDK_CONFIG", "GOOGLE_APPLICATION_CREDENTIALS"],
        variable_prefix: "GOOGLE_",
    },
    CloudLogin {
        cloud: Cloud::Azure,
        folder: ".azure",
        file_variables: &["AZURE_CONFIG_DIR"],
        variable_prefix: "AZURE_",
    },
];

/// Returns the files and folders that hold credentials, except for the logins of `kept_clouds`.
pub fn files(env: &Env, config: &GitConfig, kept_clouds: &[Cloud]) -> Vec<PathBuf> {
    let mut in_home = FILES.to_vec();
    let mut variables = FILE_VARIABLES.to_vec();
    for login in CLOUDS
        .iter()
        .filter(|login| !kept_clouds.contains(&login.cloud))
    {
        in_home.push(login.folder);
        variables.extend(login.file_variables);
    }
    let mut paths = Vec::new();
    for name in in_home {
        paths.extend([files::home().join(name), files::in_home(name)]);
    }
    for value in variables.iter().filter_map(|name| env.get(name)) {
        paths.extend(std::env::split_paths(value));
    }
    paths.extend(
        env.get("DOCKER_CONFIG")
            .map(|folder| Path::new(folder).join("config.json")),
    );
    paths.extend(runtime_dir(env).map(|folder| folder.join("containers/auth.json")));
    paths.extend(named_in_git_config(config));
    paths.extend(publishing_logins(env));
    // A dotfile manager may keep SSH keys elsewhere and symlink them, so the targets count too.
    let keys = files::children(&files::home().join(".ssh")).unwrap_or_default();
    paths.extend(keys.into_iter().filter(|key| key.is_symlink()));

    // Devices are left out, since `HISTFILE=/dev/null` is common. So are the home folder and its
    // ancestors, since a wrongly set variable must not hide everything.
    paths.retain(|path| {
        path.is_absolute()
            && path
                .canonicalize()
                .is_ok_and(|real| !real.starts_with("/dev") && !files::home().starts_with(real))
    });
    paths.dedup();
    paths
}

/// Returns the files of `npm login` and `cargo login`, if they are only for the public registries.
/// A file with anything else stays readable, since installs may need it.
fn publishing_logins(env: &Env) -> Vec<PathBuf> {
    let cargo = env
        .get("CARGO_HOME")
        .map_or(files::in_home(".cargo"), PathBuf::from);
    let cargo_lines = ["[registry]", "token"].as_slice();
    let logins = [
        (
            files::in_home(".npmrc"),
            ["//registry.npmjs.org/"].as_slice(),
        ),
        (cargo.join("credentials.toml"), cargo_lines),
        (cargo.join("credentials"), cargo_lines),
    ];
    let mut paths = Vec::new();
    for (file, starts) in logins {
        let content = std::fs::read_to_string(&file).unwrap_or_default();
        let is_login = |line: &str| {
            line.trim().is_empty() || starts.iter().any(|start| line.starts_with(start))
        };
        if !content.is_empty() && content.lines().all(is_login) {
            paths.push(file);
        }
    }
    paths
}

fn named_in_git_config(config: &GitConfig) -> Vec<PathBuf> {
    let mut paths = Vec::new();
    for entry in config.iter() {
        let key = entry.key.as_str();
        if entry.contains_credential() {
            paths.extend(entry.file.clone());
        }
        if ["user.signingkey", "http.cookiefile", "http.sslkey"].contains(&key) {
            paths.push(files::expand_home(&entry.value));
        }
        if key == "core.sshcommand" || (key.starts_with("credential.") && key.ends_with(".helper"))
        {
            let words = shlex::split(&entry.value.replace("--file=", "--file "));
            for [option, file] in words.unwrap_or_default().array_windows() {
                if option == "--file" || option == "-i" {
                    paths.push(files::expand_home(file));
                }
            }
        }
    }
    paths
}

fn runtime_dir(env: &Env) -> Option<PathBuf> {
    let usual = PathBuf::from(format!("/run/user/{}", rustix::process::getuid().as_raw()));
    let folder = env.get("XDG_RUNTIME_DIR").map_or(usual, PathBuf::from);
    Some(folder).filter(|folder| folder.is_dir())
}

/// Returns the sockets of ssh-agent, gpg-agent, the desktop, systemd and terminal multiplexers.
pub fn session_sockets(env: &Env) -> Vec<PathBuf> {
    let mut paths = Vec::from(
        [
            "/run/dbus",
            "/run/screen",
            "/run/systemd/private",
            "/tmp/.X11-unix",
        ]
        .map(PathBuf::from),
    );
    let tmux_dir = Path::new(env.get("TMUX_TMPDIR").unwrap_or("/tmp".as_ref()));
    paths.push(tmux_dir.join(format!("tmux-{}", rustix::process::getuid().as_raw())));
    paths.extend(
        SOCKET_VARIABLES
            .iter()
            .filter_map(|name| socket_in(env, name)),
    );

    // The runtime folder mostly holds session sockets, but some version managers put programs there
    // too. Entries that contain a folder on `PATH` are left out.
    let programs: Vec<_> = std::env::split_paths(env.get("PATH").unwrap_or_default()).collect();
    if let Some(folder) = runtime_dir(env) {
        for entry in files::children(&folder).unwrap_or_default() {
            let is_needed = programs.iter().any(|program| program.starts_with(&entry));
            if !is_needed && !entry.is_symlink() && !files::home().starts_with(&entry) {
                paths.push(entry);
            }
        }
    }
    paths
}

/// Returns the sockets of Docker and other container engines. A process that can connect to one can
/// write anywhere on the machine.
pub fn container_sockets(env: &Env) -> Vec<PathBuf> {
    let mut paths = Vec::from(
        [
            "/var/run/docker.sock",
            "/run/podman/podman.sock",
            "/run/containerd",
        ]
        .map(PathBuf::from),
    );
    for name in [".docker/run", ".docker/desktop", ".colima", ".orbstack/run"] {
        paths.push(files::home().join(name));
    }
    if let Some(folder) = runtime_dir(env) {
        paths.extend([folder.join("docker.sock"), folder.join("podman")]);
    }
    paths.extend(
        ["DOCKER_HOST", "CONTAINER_HOST"]
            .iter()
            .filter_map(|name| socket_in(env, name)),
    );
    paths
}

/// Returns the existing socket that the variable `name` refers to. The value may look like
/// `/tmp/agent.1`, `unix:path=/run/bus,guid=1` or `unix:///run/docker.sock`.
pub fn socket_in(env: &Env, name: &str) -> Option<PathBuf> {
    use std::os::unix::fs::FileTypeExt;

    let value = env.get(name)?.to_str()?;
    let from_path = &value[value.find('/')?..];
    let path = Path::new(from_path.split([',', ':']).next()?)
        .canonicalize()
        .ok()?;
    path.metadata()
        .ok()?
        .file_type()
        .is_socket()
        .then_some(path)
}

/// Returns the names of the variables that hold a credential, or give access to a program that
/// holds one.
pub fn variables(env: &Env) -> Vec<String> {
    let mut names = Vec::new();
    for (name, value) in env.entries() {
        let (name, value) = (name.to_string_lossy(), value.to_string_lossy());
        // Git refuses to start if a `GIT_CONFIG_KEY_<n>` or `GIT_CONFIG_VALUE_<n>` is missing, so
        // those are blanked by `blank_in_git_variables` rather than removed.
        let is_git_config = name.starts_with("GIT_CONFIG_") && name != "GIT_CONFIG_PARAMETERS";
        if !is_git_config && holds_credential(&name, &value) {
            names.push(name.into_owned());
        }
    }
    names
}

fn holds_credential(name: &str, value: &str) -> bool {
    if name == "GIT_CONFIG_PARAMETERS" {
        return value
            .split('\'')
            .any(|part| git::is_secret_key(part) || has_url_credentials(part));
    }
    let upper = name.to_ascii_uppercase();
    let words: Vec<_> = upper.split(['_', '-', '.', ':']).collect();
    let has_word = |list: &[&str]| words.iter().any(|word| list.contains(word));
    let has_secret_name = words[1..].iter().any(|word| SECRET_WORDS.contains(word))
        || words
            .iter()
            .any(|word| SECRET_ENDINGS.iter().any(|ending| word.ends_with(ending)));
    SOCKET_VARIABLES.contains(&name)
        || (has_secret_name && !has_word(&["PUBLIC", "PUBLISHABLE"]))
        || SECRET_VALUE_PREFIXES
            .iter()
            .any(|start| value.starts_with(start))
        || (has_url_credentials(value) && !has_word(REGISTRY_WORDS))
}

fn has_url_credentials(value: &str) -> bool {
    text::without_url_credentials(value) != value
}

/// Replaces each git setting in `GIT_CONFIG_KEY_<n>` and `GIT_CONFIG_VALUE_<n>` that holds a
/// credential with a harmless placeholder.
pub fn blank_in_git_variables(env: &mut Env) {
    for number in 0.. {
        let names = [
            format!("GIT_CONFIG_KEY_{number}"),
            format!("GIT_CONFIG_VALUE_{number}"),
        ];
        let [Some(key), Some(value)] = names.each_ref().map(|name| env.get(name)) else {
            return;
        };
        let (key, value) = (key.to_string_lossy(), value.to_string_lossy());
        if git::is_secret_key(&key) || has_url_credentials(&key) || has_url_credentials(&value) {
            env.set(&names[0], "withheld.setting");
            env.set(&names[1], "");
        }
    }
}

/// Whether a git credential helper reads its login from a file that the guard hides. Such a helper
/// works only if the user has made that file readable, so it need not be turned off.
pub fn is_helper_with_hidden_login(helper: &str) -> bool {
    helper.split(' ').next() == Some("store") || helper.ends_with(" auth git-credential")
}

/// Whether an agent needs this variable to reach its model.
pub fn is_model_provider_variable(name: &str, clouds: &[Cloud]) -> bool {
    let mut logins = CLOUDS.iter().filter(|login| clouds.contains(&login.cloud));
    MODEL_PROVIDERS.iter().any(|start| name.starts_with(start))
        || logins.any(|login| name.starts_with(login.variable_prefix))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn credentials_are_told_by_name_or_by_value() {
        for (name, value) in [
            ("GH_TOKEN", "x"),
            ("PGPASSWORD", "x"),
            ("MYSQL_PWD", "x"),
            ("AWS_ACCESS_KEY_ID", "x"),
            ("npm_config_//host/:_authToken", "x"),
            ("DATABASE_URL", "postgres://me:secret@host/db"),
            ("DEPLOY", "ghp_0123456789"),
            (
                "GIT_CONFIG_PARAMETERS",
                "'http.extraHeader'='Authorization: x'",
            ),
        ] {
            assert!(holds_credential(name, value), "{name}");
        }
        for (name, value) in [
            ("PWD", "/work"),
            ("GIT_AUTHOR_NAME", "Me"),
            ("TOKENIZERS_PARALLELISM", "false"),
            ("MAX_THINKING_TOKENS", "9"),
            ("NEXT_PUBLIC_MAP_KEY", "x"),
            ("DATABASE_URL", "postgres://me@host/db"),
            ("HTTPS_PROXY", "http://me:secret@proxy"),
            ("PIP_INDEX_URL", "https://me:secret@host/simple"),
            ("GIT_CONFIG_PARAMETERS", "'agent.rounds'='1'"),
        ] {
            assert!(!holds_credential(name, value), "{name}");
        }
    }
}
