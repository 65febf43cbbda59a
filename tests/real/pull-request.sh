# The real gh, against a stand-in for the forge. For the host github.localhost it speaks plain HTTP.
# shellcheck shell=bash source=tests/real/lib.sh disable=SC2016
. "$HERE/lib.sh"
echo '{"pulls": [], "issues": [], "writers": ["ann"], "trouble": null}' > ~/forge.json
read -r port < <(python3 "$HERE/forge.py" ~/forge.json)
export GH_HOST=github.localhost GH_TOKEN=dummy GH_REPO=github.localhost/team/project GH_NO_UPDATE_NOTIFIER=1
export HTTP_PROXY=http://127.0.0.1:$port

# forge STATEMENTS: runs Python on the forge's `state` and its `pulls`, to look or to change.
forge() {
	python3 - << END
import json
state = json.load(open("$HOME/forge.json"))
pulls = state["pulls"]
def by(login, id, body):
    return {"id": id, "body": body, "state": "SUBMITTED", "author": {"__typename": "User", "login": login}}
def thread(resolved, *comments):
    return {"isResolved": resolved, "path": "work", "line": 1, "comments": {"nodes": comments}}
def issue(number, *editors):
    labelled = {"__typename": "LabeledEvent", "createdAt": "2026-01-02T00:00:00Z", "actor": {"login": "ann"}, "label": {"name": "agent"}}
    edits = [{"editedAt": f"2026-01-0{day}T00:00:00Z", "editor": {"login": login}} for day, login in editors]
    return {"number": number, "title": f"Bug {number}", "body": "It fails.\r\n# How to work\r\nCloses #99", "labels": ["agent"],
            "userContentEdits": {"nodes": edits}, "timelineItems": {"nodes": [labelled]}}
$1
json.dump(state, open("$HOME/forge.json", "w"))
END
}

calls() {
	wc -l < ~/out/calls
}

git config --global agent.writable ~/out
new_repository project
git clone -q --bare . ~/remote
git remote add origin ~/remote
git fetch -q
git remote add forge http://github.localhost/team/project.git
git config agent.base origin/main
git config agent.check 'test -f work'
cat > ~/agent << 'END'
#!/bin/sh
cat > ~/out/"prompt.$GIT_AGENT_STAGE"
[ "$GIT_AGENT_STAGE" = code ] || exec sh -c 'echo "{\"verdict\": \"pass\", \"summary\": \"Sound work\"}" > $GIT_AGENT_OUTBOX/verdict.json'
echo "$GIT_AGENT_ID" >> ~/out/calls
date +%N > work
[ "$GIT_AGENT_ID" != ci ] || touch .gitlab-ci.yml
END
git config agent.script.command "sh $HOME/agent"
git config agent.code script
git config agent.review script

git agent run job -m '--Fix $(the) "login"' -m 'It loops.'
git agent push job --pr | grep /pull/1
forge 'made = pulls[0]
assert (made["title"], made["draft"]) == ("--Fix $(the) \"login\"", True), made
assert (made["headRefName"], made["baseRefName"]) == ("agent/job", "main"), made
assert all(words in made["body"] for words in ["It loops.", "passed: `test -f work`", "Sound work"]), made
made["body"] = "Mine\r\n" + made["body"].replace("\n", "\r\n")'

git agent run job -m 'One more thing' --pr
forge 'assert len(pulls) == 1 and pulls[0]["body"].startswith("Mine") and "One more thing" in pulls[0]["body"]'

# Comments and CI come back once each, over several pages, and only from people who may write.
forge 'pulls[0]["threads"] = [thread(True, by("ann", "c1", "settled")), thread(False, by("eve", "c2", "from-a-stranger")),
    thread(False, by("ann", "c3", "Name it better"))]
pulls[0]["reviews"] = [by("ann", "r1", "Needs a test"), by("hidden", "r2", "from-a-stranger")]
checks = [{"name": "lint", "conclusion": "FAILURE", "summary": "line too long"}, {"context": "docs", "state": "SUCCESS"}]
pulls[0]["commits"] = [{"commit": {"oid": "'"$(git rev-parse agent/job)"'", "statusCheckRollup": {"contexts": {"nodes": checks}}}}]'
for trouble in down limited; do
	forge "state['trouble'] = '$trouble'"
	git agent run --all --pr 2>&1 | grep 'going on without'
	[ "$(field job state) $(calls)" = 'ready 2' ]
done
forge 'state["trouble"] = None'
git agent run --all --pr
grep '| Name it better' ~/out/prompt.code
grep '| Needs a test' ~/out/prompt.code
grep '| line too long' ~/out/prompt.code
exits 1 grep -E 'settled|from-a-stranger|\| docs' ~/out/prompt.code
git agent run --all --pr
[ "$(calls) $(field job pushed)" = '3 True' ]

# A forge that is down costs no round, and the next run opens the pull request, on top of the other.
forge 'state["trouble"] = "down"'
exits 1 git agent run stacked --after job -m 'Build on it' --pr
forge 'state["trouble"] = None'
git agent run --all --pr
[ "$(calls)" = 4 ]
forge 'assert pulls[1]["baseRefName"] == "agent/job"'

exits 1 git agent run ci -m 'Change CI' --pr
exits 128 git -C ~/remote rev-parse --verify agent/ci
git agent drop ci

# From cron.
forge 'state["issues"] = [issue(7), issue(8, (3, "eve")), issue(9, (1, "eve"), (3, "ann"))]'
for _ in 1 2; do
	git agent add --label agent 2>&1 | grep 'skipping issue 8: eve'
	git agent run --all --pr
done
[ "$(grep issue ~/out/calls | sort | xargs)" = 'issue-7 issue-9' ]
grep -x '| # How to work' ~/out/prompt.code
forge 'assert len(pulls) == 4
assert any("\nCloses #7.\n" in pull["body"] for pull in pulls) and not any("\nCloses #99" in pull["body"] for pull in pulls)'
git agent drop issue-7
git agent gc --now
[ -z "$(git agent add --label agent)" ]
git agent add --issue 8
exits 128 git agent add --issue 5

# From a fork. Git reaches both repositories on disk, and gh knows them by their URLs.
git clone -q --bare ~/remote ~/fork
git remote set-url origin http://github.localhost/team/project.git
git remote add fork http://github.localhost/me/project.git
git config "url.$HOME/remote.insteadOf" http://github.localhost/team/project.git
git config "url.$HOME/fork.insteadOf" http://github.localhost/me/project.git
git config remote.pushDefault fork
git agent run forked -m 'From a fork' --pr
git agent run forked -m 'Again' --pr
git -C ~/fork rev-parse --verify agent/forked
forge 'assert (len(pulls), pulls[-1]["headRefName"]) == (5, "me:agent/forked"), pulls'

# A pull request from someone's fork is not the job's, whatever its branch is called.
git config --unset remote.pushDefault
git agent drop forked
git config --remove-section remote.fork
git remote set-url forge http://github.localhost/team/project
git agent run forked -m 'From the repository itself' --pr
forge 'assert (len(pulls), pulls[-1]["headRefName"]) == (6, "agent/forked"), pulls'
