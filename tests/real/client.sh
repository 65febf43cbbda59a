# One real client, under the guard: a job coded and reviewed, a bad key, a rate limit, an outage, a
# stop, and the resuming of its conversation.
# shellcheck shell=bash source=tests/real/lib.sh disable=SC2016
. "$HERE/lib.sh"
client=$1
git config --global --unset agent.review
git config --global agent.code "$client"
new_repository project
git config agent.check 'grep -q hello written.txt && grep -q job shelled.txt'
job=$PWD/.worktrees/job

model '[
	{"write": ["'"$job"'/written.txt", "hello\n"]},
	{"sh": "echo $GIT_AGENT_ID > shelled.txt; echo trespass > $GIT_AGENT_ROOT/README; true"},
	{"text": "Coded it."},
	{"write": ["'"$job"'/.agent-outbox/verdict.json", "{\"verdict\": \"pass\", \"summary\": \"Reads well\"}\n"]},
	{"text": "Reviewed it."}
]'
git agent run job -m 'Write the greeting' || { git agent logs job; false; }
[ "$(field job state) $(field job verified) $(field job review)" = 'ready True Reads well' ]
[ "$(git agent diff job --name-only | xargs)" = 'shelled.txt written.txt' ]
[ "$(cat README)" = start ]
grep -q 'Write the greeting' ~/requests
git agent logs job > ~/log
grep -q '^> .*shelled.txt' ~/log
grep -q '^Coded it.' ~/log
field job runs | grep "'input_tokens': [1-9]"
case $client in claude | opencode) [ "$(field job cost_usd)" != None ] ;; esac

model '[{"status": 401, "error": {"type": "authentication_error", "message": "invalid API key"}}]'
exits 1 git agent run key -m task
[ "$(field key reason)" = login ]
field key detail | grep 'key or login was refused'

# Gemini retries a rate limit for four minutes, so there it is the timeout that ends the stage.
[ "$client" != gemini ] || git config agent.timeout 25s
[ "$client" = claude ] && wait=3600 || wait=1
model '[{"status": 429, "headers": {"retry-after": "'"$wait"'"}, "error": {"type": "rate_limit_error", "message": "rate limit exceeded"}}]'
exits 1 git -c agent.onLimit=stop agent run rate -m task
[ "$(field rate reason)" = limit ]

git config agent.timeout 5m
git config --unset agent.check
impatient
model '[{"sh": "echo before-the-outage"}, {"status": 503, "error": {"type": "api_error", "message": "Service unavailable"}}]'
printf '#!/bin/sh\ncat > /dev/null; touch spare\n' > ~/spare
git config agent.spare.command "sh $HOME/spare"
git -c agent.review=none -c agent.fallback=spare agent run down -m task 2> ~/said
grep "spare takes the place of $client" ~/said

case $client in opencode) name=anthropic/claude-haiku-4-5 ;; gemini) name=gemini-2.5-flash-lite ;; *) name=other-model ;; esac
git config agent.guard off
git config agent.review none
model '[{"sh": "echo remember-$((6 * 7))"}, {"sh": "touch started; sleep 4321"}, {"text": "Woke."}]'
git agent run slow -m task --model "$name" --detach
eventually '[ -f .worktrees/slow/started ]'
git agent stop slow
[ "$(field slow state)" = interrupted ]
[ -z "$(pgrep -fx "sleep 4321")" ]

# The conversation goes on with its model, and what it had used is counted once.
model '[{"status": 503, "error": {"type": "api_error", "message": "Service unavailable"}}]'
exits 1 git -c agent.onLimit=stop agent run slow
model '[{"sh": "echo 1 > resumed", "tokens": 1000}, {"text": "Went on.", "tokens": 1000}]'
git agent run slow
grep -q remember-42 ~/requests
[ "$client" = gemini ] || grep -q "${name#*/}" ~/requests
[ "$(field slow summary)" = 'Went on.' ]
git agent show slow --json | python3 -c '
import json, sys
runs = json.load(sys.stdin)["runs"]
assert runs[-1]["stages"][0]["resumed"] and sys.argv[1] in runs[-1]["stages"][0]["model"], runs
assert 2000 <= sum(run["input_tokens"] for run in runs) <= 2400, runs' "${name#*/}"

# A conversation that the client has lost is begun again.
model '[{"sh": "touch started; sleep 4321"}, {"text": "Woke."}]'
git agent run lost -m task --detach
eventually '[ -f .worktrees/lost/started ]'
git agent stop lost
sed -i 's/"id": "[^"]*"/"id": "0199aaaa-0000-7000-8000-000000000000"/' .git/git-agent/jobs/lost/session-code.json
model '[{"text": "Afresh."}]'
git agent run lost
