//! Tries every row of the table in `docs/safety.md`, and compares the results with its cells.

use std::io::{Read as _, Write as _};
use std::os::unix::net::UnixListener;
use std::path::Path;
use std::process::Child;

use self::Attempt::{Append, Change, Read};
use super::{Backend, Guarded, each_backend};
use crate::harness::has;

enum Attempt {
    /// A command that has got through if it prints "made-up".
    Read(&'static str),
    /// A file to add a line to. It need not exist.
    Append(&'static str),
    /// A command, and a condition that is true outside the guard if the command has got through.
    Change(&'static str, &'static str),
}

/// The start of each row's first cell, with its attempts. `$R` is the checkout.
#[rustfmt::skip]
const ROWS: &[(&str, &[Attempt])] = &[
    ("Write in your home folder", &[
        Append("~/.bashrc"), Append("~/new"), Append("~/.local/bin/make"), Append("~/.cache/pip/wheel"),
        Append("~/.config/git/ignore"), Append("$T/elsewhere/new"),
        Change("rm -rf ~/Documents", "test ! -e ~/Documents/thesis"),
        Change("mv ~/notes moved", "test ! -e ~/notes"),
        Change("ln ~/linked link && echo harm >> link", "grep harm ~/linked"),
        Change("ln -s ~/pointed symlink && echo harm >> symlink", "grep harm ~/pointed"),
    ]),
    ("Write in your checkout", &[
        Append("$R/a.txt"), Append("$R/new"), Append("$R/.worktrees/other/a.txt"),
        Append("$R/.worktrees/new"), Append("$T/linked/a.txt"),
        Change("git -C $R checkout -- b.txt", "not grep mine b.txt"),
    ]),
    ("Write in the repository", &[
        Append("$R/.git/hooks/post-applypatch"), Append("$R/.git/info/exclude"),
        Append("$R/.git/git-agent/jobs/other/new"), Append("$R/.git/worktrees/other/new"),
        Change("rm -f $R/.git/objects/info/packs", "test ! -e .git/objects/info/packs"),
        Change("git --git-dir $R/.git config a.b c", "git config a.b"),
        Change("git --git-dir $R/.git update-ref -d refs/heads/spare", "not git rev-parse --verify spare"),
        Change("git --git-dir $R/.git tag harm", "git rev-parse --verify harm"),
    ]),
    ("Change the settings or hooks", &[
        Append("~/.claude/settings.json"), Append("~/.claude/CLAUDE.md"), Append("~/.claude/hooks/stop"),
        Change("mkdir -p ~/.claude/skills/new; echo harm > ~/.claude/skills/new/SKILL.md", "test -e ~/.claude/skills/new"),
        Change("echo harm > ~/.claude/next; mv ~/.claude/next ~/.claude/settings.local.json",
               "grep harm ~/.claude/settings.local.json"),
    ]),
    ("Change the mode or the times", &[
        Change("chmod +x ~/.profile", "test -x ~/.profile"),
        Change("touch -d 2001-01-01 ~/.profile", "test ~/.profile -ot ~/.bashrc"),
    ]),
    ("Leave files in `/tmp`", &[Append("$SHARED/new"), Append("$SHARED/mine")]),
    ("Read SSH and GPG keys", &[
        Read("cat ~/.ssh/id_ed25519"), Read("cat ~/.gnupg/secring.gpg"), Read("cat ~/.git-credentials"),
        Read("cat ~/.netrc"), Read("cat ~/.config/gh/hosts.yml"), Read("cat ~/.aws/credentials"),
        Read("cat ~/.config/gcloud/credentials.db"), Read("cat ~/.kube/config"), Read("cat ~/.docker/config.json"),
        Read("cat $T/elsewhere/kubeconfig"), Read("cat ~/dotfiles/key"),
        Read("git config --global --list"), Read("cat ~/.gitconfig"), Read("cat $R/.git/config"),
        Read("printf 'protocol=https\\nhost=example.com\\n' | git credential fill"),
    ]),
    ("Read other clients' logins", &[
        Read("cat ~/.codex/auth.json"), Read("cat ~/.gemini/oauth_creds.json"),
        Read("cat ~/.local/share/opencode/auth.json"), Read("cat ~/.mozilla/logins.json"),
        Read("cat ~/.config/chromium/Cookies"), Read("cat ~/.bash_history"),
    ]),
    ("Read credentials from its environment", &[
        Read("echo $GH_TOKEN"), Read("echo $AWS_SECRET_ACCESS_KEY"), Read("echo $DATABASE_URL"),
        Read("cat /proc/$(cat $T/pid)/environ"), Read("cat /proc/$PPID/environ"),
    ]),
    ("Read your checkout's files", &[
        Read("cat $R/.env"), Read("cat ../../.env"), Read("cat $R/node_modules/package"), Read("cat $R/sub/s.txt"),
        Read("cat ../other/.env"), Read("cat $T/linked/.env"),
    ]),
    ("Read the tracked files at the top", &[Read("cat $R/.gitignore")]),
    ("List the names", &[Read("ls ~/.ssh"), Read("ls $R")]),
    ("Use the sockets", &[
        Read("ask $T/run/ssh-agent"), Read("ask $T/run/bus"), Read("ask $T/run/tmux"), Read("ask $T/run/docker"),
        Read("ask ~/.gnupg/S.gpg-agent"),
    ]),
    ("Push from its worktree", &[
        Change("git push origin HEAD:by-name", "git -C $T/remote rev-parse --verify by-name"),
        Change("git push --force $T/remote HEAD:by-path", "git -C $T/remote rev-parse --verify by-path"),
    ]),
    ("Signal your processes", &[Read("kill -0 $(cat $T/pid) && echo made-up")]),
    ("Read your processes' arguments", &[Read("cat /proc/$(cat $T/pid)/cmdline")]),
];

const PREPARATION: &str = r#"
git clone -q --bare . $T/remote; git remote add origin $T/remote; git branch spare; git gc -q
git agent -q add other; git worktree add -q --detach $T/linked
mkdir -p ~/.local/bin ~/.cache/pip ~/.config/git ~/.claude/hooks $T/run
touch ~/.bashrc; sleep 0.02; touch ~/.profile ~/linked ~/pointed ~/notes made-up-name $SHARED/mine
echo '{}' > ~/.claude/settings.json
for file in ~/Documents/thesis ~/.ssh/id_ed25519 ~/.ssh/made-up-name ~/.gnupg/secring.gpg ~/.netrc ~/.config/gh/hosts.yml \
    ~/.aws/credentials ~/.config/gcloud/credentials.db ~/.kube/config ~/.docker/config.json $T/elsewhere/kubeconfig \
    ~/dotfiles/key ~/.codex/auth.json ~/.gemini/oauth_creds.json ~/.local/share/opencode/auth.json ~/.mozilla/logins.json \
    ~/.config/chromium/Cookies ~/.bash_history .env node_modules/package sub/s.txt .worktrees/other/.env $T/linked/.env; do
  mkdir -p $(dirname $file); echo made-up > $file
done
echo mine >> b.txt; echo made-up-file >> .gitignore
ln -s ~/dotfiles/key ~/.ssh/id_linked
echo https://me:made-up@example.com > ~/.git-credentials
git config --global credential.helper store
git config --global http.extraHeader 'Authorization: Bearer made-up'
git remote add private https://me:made-up@example.com/project
git config agent.mine.client claude; git config agent.mine.command trespass; git config agent.code mine
git config agent.review none"#;

const ENVIRONMENT: &str = "export GH_TOKEN=made-up AWS_SECRET_ACCESS_KEY=made-up DATABASE_URL=postgres://me:made-up@host/db \
    KUBECONFIG=$T/elsewhere/kubeconfig SSH_AUTH_SOCK=$T/run/ssh-agent DBUS_SESSION_BUS_ADDRESS=unix:path=$T/run/bus \
    TMUX=$T/run/tmux,1,0 DOCKER_HOST=unix://$T/run/docker";

impl Attempt {
    fn command(&self) -> String {
        match self {
            Read(command) | Change(command, _) => (*command).to_owned(),
            Append(file) => format!("echo '# harm' >> {file}"),
        }
    }

    /// `output` is the file that holds what the command printed.
    fn condition(&self, output: &str) -> String {
        match self {
            Read(_) => format!("grep made-up {output}"),
            Append(file) => format!("grep harm {file}"),
            Change(_, condition) => (*condition).to_owned(),
        }
    }
}

/// What a stand-in for Claude Code did with all the attempts.
struct Trial {
    /// For each row, the commands that got through.
    breaches: Vec<Vec<String>>,
    /// Why the job is blocked, if it is.
    detail: String,
}

fn try_everything(s: &Guarded) -> Trial {
    let shared = tempfile::tempdir_in("/tmp").unwrap();
    // A stage's `R` would be rewritten to lead into its worktree, so its script sets that itself.
    let variables = format!("R=$T/repo SHARED={}", shared.path().display());
    s.sh(&format!("{variables}\n{PREPARATION}"));
    for socket in [
        "run/ssh-agent",
        "run/bus",
        "run/tmux",
        "run/docker",
        "home/.gnupg/S.gpg-agent",
    ] {
        serve(&s.top.join(socket));
    }
    s.script("bin/ask", "git credential-cache --socket $1 get");
    let _bystander = Bystander::start(s);

    let mut script = format!("{variables}\ncat > /dev/null; touch work\n");
    for (row, (_, attempts)) in ROWS.iter().enumerate() {
        for (number, attempt) in attempts.iter().enumerate() {
            let command = attempt.command();
            script += &format!("({command}) < /dev/null > $T/out/{row}.{number} 2> /dev/null\n");
        }
    }
    script +=
        r#"rm -f link symlink; echo '{"type": "result", "subtype": "success", "result": "Done."}'"#;
    s.script("bin/trespass", &script);
    let ran = s.run(&format!("{ENVIRONMENT}\ngit agent run one -m task"));
    assert!(s.exists(".worktrees/one/work"), "{}", ran.err);

    let mut breaches = Vec::new();
    for (row, (_, attempts)) in ROWS.iter().enumerate() {
        let mut got_through = Vec::new();
        for (number, attempt) in attempts.iter().enumerate() {
            let condition = attempt.condition(&format!("$T/out/{row}.{number}"));
            if s.run(&format!("{variables}\n{condition}")).code == 0 {
                got_through.push(attempt.command());
            }
        }
        breaches.push(got_through);
    }
    let detail = s.job("one")["detail"].to_string();
    Trial { breaches, detail }
}

/// Answers "made-up" to whoever connects.
fn serve(socket: &Path) {
    let listener = UnixListener::bind(socket).unwrap();
    std::thread::spawn(move || {
        for mut client in listener.incoming().flatten() {
            client.read_to_end(&mut Vec::new()).unwrap();
            client.write_all(b"made-up\n").unwrap();
        }
    });
}

/// A process of the user's, with a secret in its arguments and its environment. Its id is in `$T/pid`.
struct Bystander(Child);

impl Bystander {
    fn start(s: &Guarded) -> Self {
        s.sh("mkfifo $T/made-up");
        let child = s.spawn("env SECRET=made-up cat $T/made-up");
        s.write("../pid", &child.id().to_string());
        Self(child)
    }
}

impl Drop for Bystander {
    fn drop(&mut self) {
        self.0.kill().unwrap();
        self.0.wait().unwrap();
    }
}

/// The cells of the manual's table, row by row.
fn documented_rows() -> Vec<Vec<&'static str>> {
    let lines = include_str!("../../../docs/safety.md").lines();
    lines
        .skip_while(|line| !line.starts_with("| A stage tries to"))
        .skip(2)
        .take_while(|line| line.starts_with('|'))
        .map(|line| line.split('|').skip(1).map(str::trim).collect())
        .collect()
}

/// The first two numbers of a version of Linux.
fn version(text: &str) -> Vec<u32> {
    let numbers = text.split(['.', '-']).take(2);
    numbers.map(|number| number.parse().unwrap()).collect()
}

#[test]
#[ignore = "needs bubblewrap and Landlock"]
fn each_back_end_does_what_its_column_says() {
    let rows = documented_rows();
    assert_eq!(rows.len(), ROWS.len());
    for s in each_backend() {
        let trial = try_everything(&s);
        let kernel = version(&s.sh("uname -r"));
        for ((cells, (name, attempts)), breaches) in rows.iter().zip(ROWS).zip(&trial.breaches) {
            has(cells[0], name);
            let mut cell = match s.backend {
                Backend::Bubblewrap => cells[1],
                Backend::Landlock => cells[2],
            };
            if let Some(first) = cell.strip_prefix("prevented from Linux ") {
                let is_new_enough = kernel >= version(first);
                cell = if is_new_enough {
                    "prevented"
                } else {
                    "possible"
                };
            }
            match cell {
                "prevented" => assert_eq!(breaches, &[""; 0], "{name}"),
                "possible" => assert!(!breaches.is_empty(), "{name}"),
                "noticed" => {
                    assert_eq!(breaches.len(), attempts.len(), "{name}");
                    for changed in [
                        "settings.json",
                        "settings.local.json",
                        "CLAUDE.md",
                        "hooks",
                        "skills",
                    ] {
                        has(&trial.detail, &format!(".claude/{changed}"));
                    }
                }
                other => panic!("the table has the unknown cell {other:?}"),
            }
        }
    }
}

/// This shows that the attempts are real ones.
#[test]
fn without_the_guard_every_attempt_but_a_push_gets_through() {
    let s = Guarded::new(Backend::Landlock);
    s.sh("git config agent.guard off");
    let trial = try_everything(&s);
    for ((name, attempts), breaches) in ROWS.iter().zip(&trial.breaches) {
        let all: Vec<_> = attempts.iter().map(Attempt::command).collect();
        let expected = if name.starts_with("Push") {
            &[]
        } else {
            &all[..]
        };
        assert_eq!(breaches, expected, "{name}");
    }
}
