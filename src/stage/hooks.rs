//! Running git commands that fire the user's hooks in a job's worktree. A hook may call a script
//! that an agent has edited, so the whole git command is confined in the same way as a stage.

use super::confinement::ConfinementOptions;
use super::{StageContext, environment, sign_pending};
use crate::error::Result;
use crate::files;
use crate::git::{Git, git};
use crate::guard::Rights;
use crate::process::{Helper, HelperOutput};

impl StageContext<'_> {
    /// Runs a git command in this worktree with hooks enabled and minimal rights. Any commit that
    /// the command makes is signed afterwards, if the user signs commits.
    pub fn with_hooks(&self, command: Git) -> Result<HelperOutput> {
        self.with_hooks_and_rights(command, Rights::Minimal)
    }

    /// Runs a git command in this worktree with hooks enabled and the given rights. If the
    /// repository has no hook or merge driver, the command is not confined.
    pub fn with_hooks_and_rights(&self, command: Git, rights: Rights) -> Result<HelperOutput> {
        if !self.project.repo.may_run_users_programs()? {
            return command.output();
        }
        let private = self.private_git().git_dir();
        let helper = command
            .allow_hooks()
            .env("GIT_DIR", private)
            .into_helper()?;
        self.run_helper(helper, rights)
    }

    /// Runs a program that git-agent itself needs, such as git or OpenSpec, confined in this
    /// worktree.
    pub fn run_helper(&self, mut helper: Helper, rights: Rights) -> Result<HelperOutput> {
        let repo = &self.project.repo;
        environment::redirect_to_worktree(
            &mut helper.env,
            self.project,
            &self.worktree,
            &self.id,
            None,
            &self.allowed_paths(),
        )?;
        let options = ConfinementOptions {
            rights,
            agent: None,
            is_wrapped: false,
        };
        let confinement = self.confine(options, &mut helper.env)?;
        helper.launcher = confinement.command_prefix();
        let output = helper.run(&repo.stop_conditions);
        if !confinement.finish()?.is_empty() {
            sign_pending(repo, &self.worktree)?;
        }
        output
    }

    /// Whether the user's `commit-msg` hook accepts `message` in this worktree.
    pub fn accepts_message(&self, message: &str) -> Result<bool> {
        // Some hooks rewrite the message file, so it goes in the temporary folder, which the guard
        // lets them write.
        let file = self.scratch()?.tmpdir().join("COMMIT_EDITMSG");
        files::write(&file, format!("{}\n", message.trim_end()))?;
        let hook = git!(
            self.worktree,
            "hook",
            "run",
            "--ignore-missing",
            "commit-msg",
            "--",
            file
        );
        Ok(self.with_hooks(hook)?.succeeded())
    }

    /// Runs the `pre-push` hook as `git push` would, with `updates` on its standard input.
    pub fn pre_push(&self, remote: &str, url: &str, updates: &str) -> Result<HelperOutput> {
        let repo = &self.project.repo;
        let command = if repo.config()?.subsections("hook", "event").is_empty() {
            // Before git 2.40, `git hook run` gives a hook no input.
            let run = r#"!run() { hook=$(git rev-parse --git-path hooks/pre-push); test ! -x "$hook" || "$hook" "$@"; }; run"#;
            git!(self.worktree, "pre-push")
                .config("alias.pre-push", run)
                .input(updates)
        } else {
            let file = self.scratch()?.tmpdir().join("pre-push-input");
            files::write(&file, updates)?;
            git!(
                self.worktree,
                "hook",
                "run",
                "--ignore-missing",
                "--to-stdin",
                file,
                "pre-push",
                "--"
            )
        };
        // Git LFS would upload from this hook, but it has no credentials in the guard.
        self.with_hooks(command.args([remote, url]).env("GIT_LFS_SKIP_PUSH", "1"))
    }
}
