# A project whose real commitlint takes only Conventional Commits, merges included.
# shellcheck shell=bash source=tests/real/lib.sh disable=SC2016
. "$HERE/lib.sh"
new_repository project
mkdir -p openspec/changes/spec openspec/specs
printf '## Why\nBecause.\n' > openspec/changes/spec/proposal.md
echo '- [x] Do it' > openspec/changes/spec/tasks.md
commit_all
start=$(git rev-parse HEAD)
printf '{"extends": ["%s"], "defaultIgnores": false}' \
	"$TOOLS/commitlint/node_modules/@commitlint/config-conventional/lib/index.js" > ~/commitlint.json
lint="$TOOLS/commitlint/node_modules/.bin/commitlint --cwd $TOOLS/commitlint --config $HOME/commitlint.json"
printf '#!/bin/sh\n%s < "$1"\n' "$lint" > .git/hooks/commit-msg
chmod +x .git/hooks/commit-msg
exits 1 git commit --allow-empty -m 'Free text'
git commit --allow-empty -m 'chore: a message that passes'

shell_agent 'touch $GIT_AGENT_ID'
git agent run one spec -m 'Add the file that the task is about, which takes more words than a subject has any room for at all'
git agent merge one --squash
git agent run spec
git agent archive spec
git agent revert one
[ -e spec ]
[ ! -e one ]
for commit in $(git rev-list "$start.."); do
	git log -1 --format=%B "$commit" | $lint
done
