# One real client, under the guard: a job coded and reviewed, a bad key, a rate limit and a stop.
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
[ "$(field key reason)" = agent ]
field key detail | grep 'key or login was refused'

# Gemini retries a rate limit for four minutes, so there it is the timeout that ends the stage.
[ "$client" != gemini ] || git config agent.timeout 25s
[ "$client" = claude ] && wait=3600 || wait=1
model '[{"status": 429, "headers": {"retry-after": "'"$wait"'"}, "error": {"type": "rate_limit_error", "message": "rate limit exceeded"}}]'
exits 1 git -c agent.onLimit=stop agent run rate -m task
[ "$(field rate reason)" = limit ]

git config agent.timeout 5m
git config agent.guard off
model '[{"sh": "touch started; sleep 4321"}, {"text": "Woke."}]'
git agent run slow -m task --detach
eventually '[ -f .worktrees/slow/started ]'
git agent stop slow
[ "$(field slow state)" = interrupted ]
[ -z "$(pgrep -fx "sleep 4321")" ]
