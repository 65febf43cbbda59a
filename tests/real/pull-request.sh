# The real gh, against a stand-in for the forge. For the host github.localhost it speaks plain HTTP.
# shellcheck shell=bash source=tests/real/lib.sh disable=SC2016
. "$HERE/lib.sh"
read -r port < <(python3 "$HERE/forge.py" ~/created)
export GH_HOST=github.localhost GH_TOKEN=dummy GH_REPO=github.localhost/team/project GH_NO_UPDATE_NOTIFIER=1
export HTTP_PROXY=http://127.0.0.1:$port

new_repository project
git clone -q --bare . ~/remote
git remote add origin ~/remote
git fetch -q
git remote add forge http://github.localhost/team/project.git
git config agent.base origin/main
git config agent.check 'test -f work'
shell_agent 'if [ $GIT_AGENT_STAGE = code ]; then date +%N > work; else
	echo "{\"verdict\": \"pass\", \"summary\": \"Sound work\"}" > $GIT_AGENT_OUTBOX/verdict.json; fi'
git config agent.review script

git agent run job -m '--Fix $(the) "login"' -m 'It loops.'
git agent push job --pr | grep /pull/1
python3 - <<'CHECK'
import json, os
made = json.load(open(os.path.expanduser("~/created")))
assert (made["title"], made["draft"]) == ('--Fix $(the) "login"', True), made
assert (made["headRefName"], made["baseRefName"]) == ("agent/job", "main"), made
assert all(words in made["body"] for words in ["It loops.", "passed: `test -f work`", "Sound work"]), made
CHECK

git agent run job -m 'One more thing'
git agent push job --pr | grep /pull/1
[ "$(wc -l < ~/created)" = 1 ]
