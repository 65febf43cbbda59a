//! What only shows on a terminal, in a tmux server of the test's own.

use snapbox::str;

use crate::harness::{Sandbox, has, lacks};
use crate::scheduling::PATIENT;

struct Terminal(Sandbox);

impl Terminal {
    fn new(s: Sandbox, shell: &str) -> Self {
        s.allow("tmux");
        s.sh(&format!("SHELL=$T/bin/sh tmux -u -S $T/tmux -f /dev/null new -d -x 80 -y 24 '{shell}' > /dev/null 2>&1"));
        Self(s)
    }

    fn keys(&self, keys: &str) {
        self.0.sh(&format!("tmux -S $T/tmux send-keys {keys}"));
    }

    fn enter(&self, line: &str) {
        self.keys(&format!("'{line}' Enter"));
    }

    /// Waits for a line that matches, and returns the screen.
    #[track_caller]
    fn shows(&self, pattern: &str) -> String {
        self.0.until(&format!(
            "tmux -S $T/tmux capture-pane -p > $T/background
             grep -qE -- '{pattern}' $T/background"
        ));
        self.0.read("../background")
    }
}

impl Drop for Terminal {
    fn drop(&mut self) {
        let _ = self.0.run("tmux -S $T/tmux kill-server");
    }
}

#[test]
#[ignore = "needs tmux"]
fn the_board_shows_and_steers_jobs() {
    let s = Sandbox::new();
    s.agent(
        "code",
        &format!(
            "echo thinking hard
             grep -q blue $PROMPT || {{ echo 'Which colour?' > $GIT_AGENT_OUTBOX/question.md; exit; }}
             {PATIENT}
             echo blue > paint"
        ),
    );
    s.sh("git agent add one two -m 'Paint the shed'");
    let t = Terminal::new(s, "git agent board; echo closed; sh");
    t.shows("> one +open.*Paint the shed");
    t.keys("r");
    t.shows("one: details");
    t.shows("Which colour");
    t.keys("a blue Enter");
    has(
        &t.shows("one +running +code, round 1 +coder .*thinking hard"),
        "q quit",
    );
    t.keys("s");
    t.shows("one +interrupted");
    t.0.sh("touch $T/go
            tmux -S $T/tmux resize-window -x 120 -y 12");
    t.keys("r Tab Tab");
    t.shows("one +ready");
    t.keys("PageDown");
    t.shows("^\\+blue");
    t.keys("m y");
    t.shows("one +merged");
    t.keys("A y");
    t.shows("one +archived");
    t.0.sh("tmux -S $T/tmux resize-window -x 20 -y 3
            tmux -S $T/tmux resize-window -x 80 -y 24
            test -f paint
            rm $T/go");
    t.keys("k d y");
    t.shows("> two +dropped");
    t.keys("u");
    t.shows("> two +open");
    t.keys("a blue Enter");
    t.shows("two +running");
    t.keys("q");
    t.shows("closed");
    t.0.sh("tmux -S $T/tmux kill-server");
    t.0.until(
        "touch $T/go
         git agent show two | grep ready > /dev/null",
    );
}

#[test]
#[ignore = "needs tmux"]
fn the_board_goes_by_settings_that_changed_after_it_opened() {
    let s = Sandbox::new();
    s.worked("one", "touch one");
    let t = Terminal::new(s, "git agent board");
    t.shows("> one +open");
    t.0.sh("git config agent.check false");
    t.keys("m y");
    t.shows("error: one: not merged: the base fails");
    t.0.sh("git config agent.check true");
    t.keys("m y");
    t.shows("Merged one into main");
}

#[test]
#[ignore = "needs tmux"]
fn a_hook_can_ask_on_the_terminal_of_a_run_in_the_foreground() {
    let s = Sandbox::new();
    s.simple_agent();
    s.hook(
        "pre-commit",
        "touch $T/asking\nread -r typed < /dev/tty\ntest \"$typed\" = sesame",
    );
    let t = Terminal::new(s, "sh");
    t.enter("git agent run one -m task --rounds 1; echo ended $?");
    t.0.until("test -f $T/asking");
    t.enter("sesame");
    t.shows("ended 0");
}

#[test]
#[ignore = "needs tmux"]
fn a_run_is_live_and_questions_are_asked() {
    let s = Sandbox::new();
    s.agent(
        "code",
        &format!(
            "echo reading the code
             {PATIENT}"
        ),
    );
    s.sh(r#"printf '[[check]]\nrun = "true"\n' > .ithyno.toml"#);
    let t = Terminal::new(s, "sh");
    t.enter("git agent run one -m task; git agent merge one; echo ended $?");
    t.shows("Trust them\\? \\[y/N\\]");
    t.enter("y");
    t.shows("one +code, round 1 +[0-9]+s +reading the code");
    t.0.sh("touch $T/go");
    t.shows("Remove the worktree and branch of one\\?");
    t.enter("n");
    lacks(&t.shows("ended 0"), "reading the code");
    assert!(t.0.exists("one.txt") && t.0.exists(".worktrees/one"));
}

#[test]
#[ignore = "needs tmux"]
fn tables_fit_the_terminal_and_go_through_the_pager() {
    let s = Sandbox::new();
    s.sh(&format!(
        "git agent add wide -m {}
         git config core.pager 'sed s/JOB/PGD/'
         git agent add {} -m task",
        "漢字".repeat(11),
        "x".repeat(60)
    ));
    let t = Terminal::new(s, "git agent list; echo end; sh");
    let screen = t.shows("^end");
    assert_eq!(
        screen.lines().position(|line| line == "end"),
        Some(3),
        "no line wrapped:\n{screen}"
    );
    ["PGD", "漢字", "…"]
        .iter()
        .for_each(|words| has(&screen, words));
}

#[test]
#[ignore = "needs tmux, bash-completion, zsh and fish"]
fn git_agent_completes_in_three_real_shells() {
    for (shell, start) in [
        ("bash", ". /usr/share/bash-completion/bash_completion"),
        (
            "zsh",
            "fpath=(~/.local/share/zsh/site-functions $fpath); autoload compinit; compinit -u",
        ),
        ("fish", "true"),
    ] {
        let s = Sandbox::new();
        [shell, "awk", "locale"]
            .iter()
            .for_each(|tool| s.allow(tool));
        s.sh("git agent add fix-login");
        s.sh("touch ~/.zshrc");
        s.sh("git agent install --prefix ~/.local");
        let t = Terminal::new(s, shell);
        t.enter(&format!("{start}; echo is-\"\"up"));
        t.shows("^is-up");
        for (keys, line) in [
            ("'git agent mer'", "git agent merge"),
            ("fi", "merge fix-login"),
            ("-- --sq", "fix-login --squash"),
        ] {
            t.keys(&format!("{keys} Tab"));
            t.shows(line);
        }
        t.keys("C-u 'git-agent drop f' Tab");
        t.shows("git-agent drop fix-login");
    }
}

#[test]
#[ignore = "needs tmux and vim"]
fn a_job_is_reviewed_in_vim_from_the_board() {
    let s = Sandbox::new();
    s.allow("vim");
    s.sh("git config core.editor 'vim -u NONE -i NONE -N'");
    s.coded(0, "one", "echo fresh > one.txt");
    let t = Terminal::new(s, "git agent board");
    t.shows("> one +ready");
    t.keys("v");
    t.shows("Line 1 is your decision");
    t.keys("G o Why? Escape Z Z");
    t.shows("Sent 1 comment to one");
    has(
        &t.0.job("one")["follow_ups"][0]["text"].to_string(),
        "At one.txt:1",
    );
    t.keys("v");
    t.shows("Line 1 is your decision");
    t.keys("c w drop Escape Z Z");
    t.shows("Dropped one");
}

#[test]
#[ignore = "needs tmux"]
fn a_crowded_board_keeps_ids_and_states_whole_and_counts_its_jobs() {
    let s = Sandbox::new();
    s.sh("git agent add $(seq -f handle-the-edge-case-%02g 14) -m 'Handle the edge case in it'");
    let t = Terminal::new(s, "git agent board");
    let screen = t.shows("1 of 14");
    has(
        &screen,
        "> handle-the-edge-case-01  open   Handle the edge case in it",
    );
    lacks(&screen, "COST");
}

#[test]
#[ignore = "needs tmux"]
fn next_wraps_between_words_on_a_terminal_and_not_in_a_pipe() {
    let s = Sandbox::new();
    let question = "Shall sessions that were opened before the change keep their old lifetime, \
                    or should everybody sign in again?";
    s.agent(
        "code",
        &format!("echo '{question}' > $GIT_AGENT_OUTBOX/question.md"),
    );
    s.expect(
        1,
        "git agent run shorter-sessions -m 'Let a session end after half an hour without a request'",
    );
    s.prints(0, "git agent next", str![[r#"
Blocked
  shorter-sessions (blocked: question): Let a session end after half an hour without a request
    Shall sessions that were opened before the change keep their old lifetime, or should everybody sign in again?
    git agent run shorter-sessions -m '<answer>'
"#]]);

    let terminal = Terminal::new(s, "sh");
    terminal.enter("git agent next");
    let screen = terminal.shows("again");
    has(&screen, "after half an hour\n      without a request\n");
    has(&screen, "old lifetime,\n      or should everybody");
}

#[test]
#[ignore = "needs tmux"]
fn run_offers_the_checks_that_init_would_find() {
    let s = Sandbox::new();
    s.simple_agent();
    s.script("bin/make", "touch $T/tested");
    s.commit("printf 'test:\\n\\ttrue\\n' > Makefile");
    let t = Terminal::new(s, "git agent run one -m task --merge; echo ended; sh");
    has(&t.shows(r"and use them\? \[Y/n\]"), "check: make test");
    t.keys("Enter");
    t.shows("ended");
    assert!(t.0.exists("../tested") && t.0.exists("one.txt"));
}

#[test]
#[ignore = "needs tmux"]
fn committing_work_done_by_hand_opens_the_editor() {
    let s = Sandbox::new();
    s.check("true");
    s.sh("git agent add x; touch .worktrees/x/by-hand");
    s.script(
        "bin/describe",
        "cp \"$1\" $T/offered; sed -i '1i Add a file by hand' \"$1\"",
    );
    let terminal = Terminal::new(s, "sh");
    terminal.enter("GIT_EDITOR=true git agent merge x");
    terminal.shows("the commit message is empty");
    terminal.enter("GIT_EDITOR=describe git agent merge x --squash --no-cleanup; echo exit=$?");
    terminal.shows("exit=0");
    has(&terminal.0.read("../offered"), "# Changed: by-hand");
    assert_eq!(
        terminal.0.sh("git log -1 --format=%B"),
        "Add a file by hand"
    );
}
