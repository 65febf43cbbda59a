# The real openspec, and each client's own command for applying a change.
# shellcheck shell=bash source=tests/real/lib.sh disable=SC2016
. "$HERE/lib.sh"
new_repository project
openspec init --tools claude,codex,gemini,opencode .
commit_all

# propose ID OPERATION
propose() {
	local dir=openspec/changes/$1
	mkdir -p "$dir/specs/$1"
	printf '## Why\nPeople who work at night have asked for this, and more than once.\n\n## What Changes\n- %s\n' "$1" > "$dir/proposal.md"
	printf -- '- [ ] 1.1 Build it\n- [ ] 1.2 Test it\n' > "$dir/tasks.md"
	printf '## %s Requirements\n### Requirement: Theme\nIt SHALL have a theme.\n\n#### Scenario: Night\n- **WHEN** dark\n- **THEN** dim\n' \
		"$2" > "$dir/specs/$1/spec.md"
}
tick='touch $GIT_AGENT_ID.txt; sed -i s/.\\ .\\ 1/[x]\\ 1/ openspec/changes/$GIT_AGENT_ID/tasks.md'

for client in claude codex gemini opencode; do
	propose "by-$client" ADDED
	model '[{"sh": "'"$tick"'"}, {"text": "Applied."}]'
	git agent run "by-$client" --agent "$client" || { git agent logs "by-$client"; false; }
	[ "$(field "by-$client" tasks)" = "{'done': 2, 'total': 2}" ]
	# These words are in OpenSpec's command, and not in git-agent's prompt.
	grep -q 'openspec instructions apply' ~/requests
	grep -q 'Nobody is watching' ~/requests
done

git agent archive by-claude by-codex
[ -z "$(git status --short ':!*by-gemini*' ':!*by-opencode*')" ]
ls openspec/specs/by-claude/spec.md openspec/changes/archive/*-by-codex/tasks.md
[ ! -e openspec/changes/by-claude ]
[ "$(git log -1 --format=%s) $(field by-codex state)" = 'archive: by-codex archived' ]

git agent merge by-gemini
git agent archive by-gemini
ls openspec/specs/by-gemini/spec.md

git init -q --bare ~/remote
git remote add origin ~/remote
git agent push by-opencode --archive --with-base
[ "$(git -C ~/remote log -1 --format=%s agent/by-opencode)" = 'archive: by-opencode' ]

# A change to a spec that doesn't exist can't be archived, and then nothing of it lands.
shell_agent 'touch half.txt'
propose broken MODIFIED
exits 1 git agent run broken
git agent approve broken
before=$(git rev-parse HEAD)
exits 128 git agent archive broken
exits 1 git agent archive broken --allow-incomplete
[ "$(git rev-parse HEAD)" = "$before" ]
[ ! -e half.txt ]
[ -f openspec/changes/broken/proposal.md ]

# Of two changes to one requirement, the second is archived only after it has been rewritten.
shell_agent 'touch $GIT_AGENT_ID.txt; sed -i "s/\[ \]/[x]/" openspec/changes/$GIT_AGENT_ID/tasks.md'
for change in dim bright; do
	propose $change MODIFIED
	mv "openspec/changes/$change/specs/"{$change,by-claude}
	sed -i "s/a theme/a $change theme/" "openspec/changes/$change/specs/by-claude/spec.md"
	git agent run $change
done
git agent archive dim
exits 1 git agent archive bright
grep -q 'a dim theme' openspec/specs/by-claude/spec.md
shell_agent "echo \"\$prompt\" | grep -q 'archiving would erase' || exit 0
sed -i 's/a bright/a dim or bright/' openspec/changes/bright/specs/by-claude/spec.md"
git agent run bright
git agent archive bright
grep -q 'a dim or bright theme' openspec/specs/by-claude/spec.md

git agent init --slash-commands
model '[{"text": "Done."}]'
claude -p '/ithy-opsx:dispatch some-change' < /dev/null
grep -q 'git agent run --detach some-change' ~/requests

# A package of a monorepo, with a schema that names its own task list, which git ignores or not.
for package in tracked ignored; do
	mkdir "$package"
	cd "$package"
	openspec init --tools none .
	openspec schema fork spec-driven ours
	sed -i 's/tasks\.md/todo.md/' openspec/schemas/ours/schema.yaml
	echo 'schema: ours' > openspec/config.yaml
	[ $package = tracked ] || echo openspec/ > .gitignore
	git add .
	git commit -qm "Add $package"
	propose "in-$package" ADDED
	mv "openspec/changes/in-$package/"{tasks,todo}.md
	shell_agent "cd $package; touch work; sed -i 's/- . /- [x/' openspec/changes/in-$package/todo.md"
	git agent run "in-$package"
	[ "$(field "in-$package" tasks)" = "{'done': 2, 'total': 2}" ]
	git agent archive "in-$package"
	grep -F '[x]' openspec/changes/archive/*-"in-$package/todo.md"
	ls "openspec/specs/in-$package/spec.md"
	cd ..
done
[ -z "$(git ls-files ignored/openspec)" ]
[ -n "$(git ls-files tracked/openspec/specs/in-tracked)" ]
