# The released binary in $OLD leaves jobs in every state. The one in $NEW opens, runs, restores and
# lands them.
# shellcheck shell=bash disable=SC2016
set -euxo pipefail
system=$PATH
PATH=$OLD:$system

eventually() {
	local _
	for _ in $(seq 300); do
		eval "$1" && return
		sleep 0.1
	done
	return 1
}

# is ID STATE
is() {
	git agent show "$1" | grep -E "^State: +$2"
}

# Every field that the released version has, for every job.
facts() {
	local id
	for id in "$@"; do
		git agent show "$id" --json
	done
}

# The JSON of the second file has all that the first has.
keeps_all_of() {
	python3 - "$1" "$2" << 'END'
import json, sys

def read(path):
    return [json.loads(text + "}") for text in open(path).read().split("\n}")[:-1]]

def compare(old, new, where):
    if isinstance(old, dict):
        for key, value in old.items():
            compare(value, new[key], f"{where}.{key}")
    elif isinstance(old, list):
        for one, other in zip(old, new, strict=True):
            compare(one, other, where)
    else:
        assert new == old, (where, old, new)

for old, new in zip(read(sys.argv[1]), read(sys.argv[2]), strict=True):
    compare(old, new, old["id"])
END
}

git config --global user.name Tester
git config --global user.email tester@example.com
git config --global init.defaultBranch main
git config --global agent.guard auto
git init -q --bare ~/remote
git init -q ~/repo
cd ~/repo

cat > ~/agent << 'END'
#!/bin/sh
cat > ~/"prompt.$GIT_AGENT_ID"
if [ "$GIT_AGENT_STAGE" = review ]; then
	[ -e ~/go ] || [ "$GIT_AGENT_ID" != in-review ] || { touch meddled ~/reviewing; sleep 600; }
	echo '{"verdict": "pass", "summary": "Fine"}' > "$GIT_AGENT_OUTBOX/verdict.json"
	exit
fi
echo "$GIT_AGENT_ID" >> "$GIT_AGENT_ID.txt"
echo "Note of $GIT_AGENT_ID" > "$GIT_AGENT_OUTBOX/handoff.md"
rm -f bad
[ ! -e ~/go ] || exit 0
case $GIT_AGENT_ID in
asking) echo 'Which colour?' > "$GIT_AGENT_OUTBOX/question.md" ;;
failing) touch bad ;;
crashing) exit 3 ;;
in-code) touch ~/coding; sleep 600 ;;
esac
END
chmod +x ~/agent
cat > .ithyno.toml << END
setup = ["touch ~/set-up"]
teardown = ["true"]
guard = "off"

[[check]]
run = "test ! -e bad"

[roles]
code = "script"
review = "script"

[agents.script]
command = ["$HOME/agent"]
args = ["café \"quoted\""]
END
echo '*.db' > .gitignore
git add -A
git commit -qm first
git remote add origin ~/remote
git push -q origin main
git agent trust
git agent memory add tests -m 'The tests need redis'
git agent memory add flaky --finding -m 'Login is flaky'

git agent run merged archived kept dropped ready pushed in-merge -m 'A task'
git agent push pushed
git agent merge merged
git agent archive archived
git agent merge kept --no-cleanup --squash
echo precious > .worktrees/dropped/local.db
echo loose > .worktrees/dropped/loose
git agent drop dropped
git agent add open -m 'A task'
git agent run dependant --after ready -m 'A task'
git agent run asking failing crashing -m 'A task' || true
git-agent run in-code in-review -m 'A task' &
eventually '[ -e ~/coding ] && [ -e ~/reviewing ]'
kill -KILL $!
eventually 'git agent list | grep -c interrupted | grep -x 2'

jobs=(merged archived kept dropped ready pushed open dependant asking failing crashing in-code in-review)
facts "${jobs[@]}" > ~/before

# The last thing that the old binary does is to die between the checkout's files and the branch.
printf '#!/bin/sh\n[ "$1" = prepared ] && grep -q refs/heads/main && kill -KILL $(cat ~/pid) $PPID\ntrue\n' \
	> .git/hooks/reference-transaction
chmod +x .git/hooks/reference-transaction
sh -c 'echo $$ > ~/pid; exec git-agent merge in-merge' || true
rm .git/hooks/reference-transaction
[ -e in-merge.txt ]

PATH=$NEW:$system
eventually 'git agent list 2>&1 | grep "now undone"'
[ -z "$(git status --porcelain)" ]
facts "${jobs[@]}" > ~/after
keeps_all_of ~/before ~/after
git agent doctor
git agent memory show tests | grep redis
git agent next | grep 'Login is flaky'

touch ~/go
git agent restore dropped
[ "$(cat .worktrees/dropped/{local.db,loose} | xargs)" = 'precious loose' ]
git agent run asking -m Blue
grep 'Which colour' ~/prompt.asking
git agent run failing crashing
git agent run --all
git agent run kept -m 'One more line'
git agent merge dropped
git agent merge --all

for id in "${jobs[@]}" in-merge; do
	is "$id" '(merged|archived)'
	[ -e "$id.txt" ]
done
[ "$(wc -l < kept.txt)" = 2 ]
[ "$(wc -l < in-review.txt)" = 1 ]
[ ! -e meddled ]
[ "$(git worktree list | wc -l)" = 1 ]

# The old binary now says to upgrade, and misreads nothing.
{ "$OLD/git-agent" list 2>&1 || true; } | grep 'upgrade git-agent'
