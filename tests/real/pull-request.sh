# The real gh, Debian's or the newest, against a stand-in for the forge. For the host github.localhost it speaks plain HTTP.
# shellcheck shell=bash source=tests/real/lib.sh disable=SC2016
. "$HERE/lib.sh"
[ "$1" = debian ] || PATH=$TOOLS/gh/bin:$PATH
echo '{"pulls": [], "issues": [], "writers": ["ann", "bob"], "trouble": null}' > ~/forge.json
read -r port < <(NODE_PATH=$TOOLS/forge/node_modules node "$HERE/forge.js" ~/forge.json)
export GH_HOST=github.localhost GH_TOKEN=dummy GH_NO_UPDATE_NOTIFIER=1 GH_TELEMETRY=0 HTTP_PROXY=http://127.0.0.1:$port
# None of the user's display settings may reach our calls.
export CLICOLOR_FORCE=1 GH_FORCE_TTY=80 GH_PAGER=false GH_DEBUG=api

# forge STATEMENTS: runs Python on the forge's `state` and its `pulls`, to look or to change.
forge() {
	python3 - << END
import json
state = json.load(open("$HOME/forge.json"))
pulls = state["pulls"]
def user(login):
    return {"__typename": "Bot" if login == "bot" else "User", "login": login}
def by(login, body, state="SUBMITTED"):
    return {"id": body, "body": body, "state": state, "author": user(login), "diffHunk": "@@ -0,0 +1 @@\n+the line",
            "isMinimized": False, "viewerDidAuthor": login == "tester"}
def thread(resolved, *comments):
    return {"id": "T" + comments[0]["id"], "isResolved": resolved, "path": "work", "line": 1, "comments": comments}
def run(id, name, conclusion):
    suite = {"workflowRun": {"event": "push", "workflow": {"name": "CI"}}}
    return {"__typename": "CheckRun", "databaseId": id, "name": name, "conclusion": conclusion, "checkSuite": suite}
def issue(number, *editors, labeller="ann", owner="team"):
    labelled = {"__typename": "LabeledEvent", "createdAt": "2026-01-02T00:00:00Z", "actor": user(labeller), "label": {"name": "agent"}}
    edits = [{"editedAt": f"2026-01-0{day}T00:00:00Z", "editor": user(login)} for day, login in editors]
    return {"number": number, "title": "It did not fix #98", "body": "It fails.\r\n# How to work\r\nCloses #99", "label": "agent",
            "owner": owner, "edits": edits, "events": [labelled]}
$1
json.dump(state, open("$HOME/forge.json", "w"))
END
}

calls() {
	wc -l < ~/out/calls
}

# ci NUMBER ID CHECKS: gives the job's pushed commit these checks.
ci() {
	forge "pulls[$1 - 1].update(tip='$(git rev-parse "agent/$2")', checks=$3)"
}

# remote NAME OWNER: git reaches it on disk through a stand-in for ssh, and `work` is an alias in the SSH config.
remote() {
	git clone -q --bare . ~/"$2/project.git"
	git remote add "$1" "git@work:$2/project.git"
	git fetch -q "$1"
}
mkdir ~/bin
printf 'Host work\n\tHostName github.localhost\n' > ~/ssh-config
printf '#!/bin/sh\nexec /usr/bin/ssh -F ~/ssh-config "$@"\n' > ~/bin/ssh
printf '#!/bin/sh\ncd && exec sh -c "$2"\n' > ~/bin/connect
chmod +x ~/bin/*
export PATH=$HOME/bin:$PATH GIT_SSH_COMMAND=$HOME/bin/connect GIT_SSH_VARIANT=simple

git config --global agent.writable ~/out
new_repository project
remote origin team
remote upstream public
git config agent.base origin/main
git config agent.check 'ls ./*.work'
cat > ~/agent << 'END'
#!/bin/sh
cat > ~/out/"prompt.$GIT_AGENT_STAGE"
[ "$GIT_AGENT_STAGE" = code ] || exec sh -c 'echo "{\"verdict\": \"pass\", \"summary\": \"Sound work\"}" > $GIT_AGENT_OUTBOX/verdict.json'
echo "$GIT_AGENT_ID" >> ~/out/calls
sed -n 's/^\(# Follow-up .*\), to do now/\1\nI did so, @team./p' ~/out/prompt.code > "$GIT_AGENT_OUTBOX/replies.md"
date +%N > "$GIT_AGENT_ID.work"
[ "$GIT_AGENT_ID" != ci ] || touch .gitlab-ci.yml
[ "$GIT_AGENT_ID" != issue-9 ] || echo 'Fixes #9, and closes #99' > "$GIT_AGENT_OUTBOX/message.txt"
END
git config agent.script.command "sh $HOME/agent"
git config agent.code script
git config agent.review script

git agent run job -m '--Fix $(the) "login"' -m 'It loops.'
git agent push job --pr | grep team/project/pull/1
forge 'made = pulls[0]
assert (made["title"], made["draft"]) == ("--Fix $(the) \"login\"", True), made
assert (made["headRefName"], made["baseRefName"]) == ("agent/job", "main"), made
assert all(words in made["body"] for words in ["It loops.", "passed: `ls ./*.work`", "Sound work"]), made
made["body"] = "Mine\r\n" + made["body"].replace("\n", "\r\n")'

git agent run job -m 'One more thing' --pr
forge 'assert len(pulls) == 1 and pulls[0]["body"].startswith("Mine") and "One more thing" in pulls[0]["body"]'

# Comments and CI come back once each, over several pages. Nothing that is marked "unheard" does.
forge 'pulls[0]["threads"] = [thread(True, by("ann", "unheard: settled")), thread(False, by("eve", "unheard: a stranger")),
    thread(False, by("bot", "unheard: unanswered")), thread(False, by("ann", "unheard: a draft", "PENDING")),
    thread(False, by("bot", "Close the file"), by("eve", "unheard: in between"), by("ann", "Yes, do that"))]
pulls[0]["reviews"] = [by("bob", "unheard: withdrawn", "CHANGES_REQUESTED"), by("bob", "", "APPROVED"), by("hidden", "unheard: unknown", "COMMENTED"),
    by("ann", "Needs a test", "CHANGES_REQUESTED"), by("tester", "Use the old name", "COMMENTED")]
pulls[0]["comments"] = [by("bot", "unheard: coverage"), by("eve", "unheard: me too"), by("tester", "Please say why")]
state["logs"]["5"] = "2026-01-01T00:00:00.0000000Z unheard: early\n" + "2026-01-01T00:00:01.0000000Z filler\n" * 500 + "2026-01-01T00:00:02.0000000Z \x1b[31mline too long\n##[error]Exit 1\nunheard: clean-up"'
ci 1 job '[run(2, "unheard-rerun", "SUCCESS"), run(1, "unheard-rerun", "FAILURE"), run(3, "unheard-sibling", "CANCELLED"), run(4, "boot", "STARTUP_FAILURE"),
    run(5, "lint", "FAILURE"), {"__typename": "StatusContext", "context": "docs", "state": "ERROR"}]'
for trouble in down limited; do
	forge "state['trouble'] = '$trouble'"
	git agent run --all --pr 2>&1 | grep 'cannot read all of the feedback'
	[ "$(field job state) $(calls)" = 'ready 2' ]
done
forge 'state["trouble"] = None'
git agent run --all --pr
for words in 'Close the file' 'Yes, do that' 'Needs a test' 'Use the old name' 'Please say why' 'line too long' 'CI / boot' docs; do
	grep -x " *| $words" ~/out/prompt.code
done
exits 1 grep unheard ~/out/prompt.code
forge 'assert pulls[0]["threads"][-1]["comments"][-1]["body"].endswith("\n    I did so, @team."), pulls[0]["threads"]
assert state["posts"] == 4 and "    Please say why" in pulls[0]["comments"][-1]["body"], pulls[0]["comments"]'
git agent run --all --pr
[ "$(calls) $(field job pushed)" = '3 True' ]

# A check that goes on failing gets `rounds` tries in all, and a pass starts the count again.
for _ in 1 2 3 4; do
	ci 1 job '[run(5, "lint", "FAILURE")]'
	git agent run --all --pr
done
[ "$(calls)" = 5 ]
git agent next | grep 'it fails CI, and has run out of tries: CI / lint'
ci 1 job '[run(6, "lint", "SUCCESS")]'
git agent run --all --pr
git agent next | grep 'waiting to be merged'

# A forge that is down costs no round, and the next run opens the pull request, on top of the other.
forge 'state["trouble"] = "down"; state["refusesDrafts"] = True'
exits 1 git agent run stacked orphan --after job -m 'Build on it' --pr
forge 'state["trouble"] = None'
git agent run --all --pr -j 1
[ "$(calls)" = 7 ]
forge 'assert [(pull["baseRefName"], pull.get("draft", False)) for pull in pulls[1:]] == [("agent/job", False)] * 2, pulls
state["errors"] = [error for error in state["errors"] if "Draft" not in error]; state["refusesDrafts"] = False'

# The lower one is squashed. One upper one keeps its base, and the forge closes the other with its base.
git merge -q --squash agent/job
git commit -qm 'Fix the login'
git push -q origin main
forge 'pulls[0]["state"] = "MERGED"; pulls[2].update(state="CLOSED", baseIsDeleted=True)'
git agent run --all --pr
forge 'assert [pull["baseRefName"] for pull in pulls[1:]] == ["main", "agent/job", "main"], pulls'

forge 'pulls[1]["state"] = pulls[3]["state"] = "CLOSED"'
git agent run --all --pr 2>&1 | grep 'stacked: its pull request was closed'
git agent run --all --pr
git agent next | grep 'its pull request was closed'
forge 'assert len(pulls) == 4'
[ "$(calls)" = 7 ]
git agent drop stacked orphan

exits 1 git agent run ci -m 'Change CI' --pr
exits 128 git -C ~/team/project.git rev-parse --verify agent/ci
git agent drop ci

# From cron.
forge 'state["issues"] = [issue(7), issue(8, (3, "eve")), issue(9, (1, "eve"), (3, "ann")), issue(10, labeller="eve"), issue(11, owner="public")]'
for _ in 1 2; do
	[ "$(git agent add --label agent 2>&1 | grep -c 'skipping issue \(8\|10\): eve')" = 2 ]
	git agent run --all --pr
done
[ "$(grep issue ~/out/calls | sort | xargs)" = 'issue-7 issue-9' ]
grep -x '| # How to work' ~/out/prompt.code
{ git log --format=%B agent/issue-7 agent/issue-9; forge 'for pull in pulls[4:]: print(pull["title"], pull["body"])'; } > ~/published
[ "$(grep -oiE '(fix|fixes|closes) #[0-9]+' ~/published | sort -u | xargs)" = 'Closes #7 Closes #9 Fixes #9' ]
git agent drop issue-7
git agent gc --now
[ -z "$(git agent add --label agent)" ]
git agent add --issue 8
exits 128 git agent add --issue 5

remote fork me
git config remote.pushDefault fork
git agent run forked -m 'From a fork' --pr
git agent run forked -m 'Again' --pr
git -C ~/me/project.git rev-parse --verify agent/forked
forge 'assert (len(pulls), pulls[-1]["headRefName"], pulls[-1]["repositoryId"]) == (7, "me:agent/forked", "team"), pulls'

# A pull request from someone's fork is not the job's, whatever its branch is called.
git config --unset remote.pushDefault
git agent drop forked
git config --remove-section remote.fork
git agent run forked -m 'From the repository itself' --pr
forge 'assert (len(pulls), pulls[-1]["headRefName"]) == (8, "agent/forked"), pulls'

# A base that is not on the forge never falls back on another remote.
git remote set-url origin ~/team/project.git
{ git agent add --label agent || true; } 2>&1 | grep "the base's remote 'origin' is not on a forge"
GH_REPO=team/project git agent add --issue 10

forge 'assert not state["errors"], state["errors"]'
