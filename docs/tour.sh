#!/bin/sh
# Builds git-agent and shows its main job in a scratch repository, which is removed afterwards.
#
# usage: sh docs/tour.sh [claude | codex | gemini | opencode]
# Set GIT_AGENT_BIN to the folder of a git-agent that is already built, to skip the build.
set -eu
docs=$(cd "$(dirname "$0")" && pwd)
if [ -z "${GIT_AGENT_BIN-}" ] && [ -x "$docs/../bin/git-agent" ]; then
	GIT_AGENT_BIN=$docs/../bin
elif [ -z "${GIT_AGENT_BIN-}" ]; then
	cargo build --locked --manifest-path "$docs/../Cargo.toml"
	GIT_AGENT_BIN=${CARGO_TARGET_DIR:-$docs/../target}/debug
fi
PATH=$(cd "$GIT_AGENT_BIN" && pwd):$PATH
export GIT_PAGER=cat

# Prints a command as one would type it, then runs it.
show() {
	printf '\n$ %s\n' "$1"
	eval "$1"
}

scratch=$(mktemp -d)
# A background sweep may still be at work in there.
trap 'cd /; rm -rf "$scratch" 2> /dev/null || { sleep 2; rm -rf "$scratch"; }' EXIT
cd "$scratch"
git init -q -b main
git config user.name Tour
git config user.email tour@example.com
git config commit.gpgSign false
cat > .ithyno.toml <<'TOML'
[[check]]
name = "scripts run"
run = 'for script in *.sh; do sh "$script" || exit 1; done'
TOML
echo 'echo start' > start.sh
git add -A
git commit -qm Start

if [ $# = 0 ]; then
	echo "The agent in this tour is a small script, not a model. For a real one: sh docs/tour.sh claude"
	git config agent.tour.command "sh '$docs/tour-agent.sh'"
	git config agent.review none
fi
git config agent.code "${1:-tour}"

show "git agent trust"
show "git agent plan greet -m 'Write hello.sh and bye.sh, shell scripts that print their names, in a job each'"
show "git agent show greet"
show "git agent approve greet"
show "git agent run --all"
show "git agent next"
show "git agent merge --all --cleanup"
show "git agent run spare -m 'Write spare.sh, a shell script that prints spare' --attempts 2"
show "git agent diff spare"
show "git agent drop spare"
show "git agent list --all"
show "git log --oneline --graph"
