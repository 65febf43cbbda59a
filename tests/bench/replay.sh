#!/bin/bash
# Replays a project's last commits as jobs, to see how often each flag marks honest work.
#
# usage: tests/bench/replay.sh COUNT SOURCE     in a scratch clone whose checks are set up
#
# SOURCE is a regular expression for the paths of source files. It resets the clone's branch, and
# prints a line for each commit: its id, `source` or `other`, `checked` or `unchecked`, and its flags.
# The checks run on the commits that change both source and tests, since only those are cross-checked.
# One whose checks fail on this machine is judged without them.
set -euo pipefail
count=$1
source=$2
last=$(git rev-parse HEAD)

# shellcheck disable=SC2016
git config agent.replay.command 'sh -c '\''git read-tree -u --reset "$COMMIT"'\'
git config agent.code replay
git config agent.rounds 1
git config agent.hold false

for COMMIT in $(git rev-list --first-parent --max-count="$count" "$last"); do
	export COMMIT
	git reset -q --hard "$COMMIT~"
	changed=$(git diff --name-only "$COMMIT~" "$COMMIT")
	kind=other
	checked=unchecked
	git agent -q add job -m "Replay $COMMIT" > /dev/null
	if grep -qE "$source" <<< "$changed"; then
		kind=source
		if grep -qiE 'test|\.rs$' <<< "$changed" && git agent -q run job > /dev/null 2>&1; then
			checked=checked
		fi
	fi
	[ "$checked" = checked ] || git -c agent.check= agent -q run job > /dev/null 2>&1 || true
	flags=$(git agent show job --json | python3 -c 'import json, sys; print(*(flag["name"] for flag in json.load(sys.stdin)["flags"] or []))')
	echo "${COMMIT:0:10} $kind $checked $flags"
	git agent show job > "$(git rev-parse --git-dir)/replay-${COMMIT:0:10}.txt"
	git agent -q drop job
done
git reset -q --hard "$last"
