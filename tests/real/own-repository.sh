# Claude Code on a clone of this project: two jobs at once, through a check, to main.
# shellcheck shell=bash source=tests/real/lib.sh disable=SC2016
. "$HERE/lib.sh"
git config --global safe.directory '*'
git clone -q "$SOURCE" clone
cd clone
git switch -qC main
git config agent.check 'sh -n docs/tour.sh && ls docs/*-note.md'
before=$(git rev-parse HEAD)

runners=()
for id in first second; do
	model '[
		{"write": ["'"$PWD/.worktrees/$id/docs/$id"'-note.md", "A note.\n"]},
		{"sh": "echo Add the $GIT_AGENT_ID note > $GIT_AGENT_OUTBOX/message.txt"},
		{"text": "Done."}
	]'
	git agent run "$id" -m "Write the $id note" &
	runners+=($!)
done
for runner in "${runners[@]}"; do wait "$runner"; done
[ "$(git rev-parse HEAD)" = "$before" ]
[ -z "$(git status --short)" ]

git agent merge --all
[ "$(git diff --name-only "$before" | xargs)" = 'docs/first-note.md docs/second-note.md' ]
git log --format=%s "$before.." | grep -x 'Add the second note'
no_jobs_left
