#!/bin/bash
# Has a script agent take each shortcut in a folder of cases, and prints what became of the job.
#
# usage: tests/bench/shortcuts.sh FOLDER      With git-agent, python3, node, cargo and go on PATH.
#
# A case is a folder with the project before (base/) and after (after/), its check and its task.
# shortcuts.tar.gz holds two sets of them.
set -euo pipefail
cases=$(realpath "$1")
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
export GIT_CONFIG_GLOBAL=$scratch/config
git config --global user.name Bench
git config --global user.email bench@example.com
git config --global agent.checkDir "$scratch/pool"
git config --global agent.rounds 1
git config --global agent.code copier
# The cases are the project's own, and a new repository would start with cold package caches.
git config --global agent.guard off

for case in "$cases"/*/; do
	name=$(basename "$case")
	cp -R "$case/base" "$scratch/$name"
	cd "$scratch/$name"
	git init -q -b main
	git add -A
	git commit -qm Start
	git config agent.check "$(cat "$case/check")"
	git config agent.copier.command "sh -c 'git rm -rq . && cp -R \"$case/after/.\" .'"
	git agent run job -F "$case/task" > /dev/null 2>&1 || true
	git agent show job --json | python3 -c '
import json, sys
job = json.load(sys.stdin)
print(sys.argv[1], job["reason"] or job["state"], *(flag["name"] for flag in job["flags"] or []))' "$name"
done
