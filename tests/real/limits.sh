# One real client: a budget binds it, its subagents count, and a reserve cuts it off until the window resets.
# shellcheck shell=bash source=tests/real/lib.sh disable=SC2016
. "$HERE/lib.sh"
client=$1
git config --global agent.code "$client"
new_repository project

# is EXPRESSION
is() {
	python3 -c "exit(not ($1))"
}

case $client in
claude) git config agent.claude.model claude-sonnet-4-5 ;;
codex | gemini)
	exits 128 git agent run refused -m task --budget 1
	git config "agent.$client.price" 'input = 3, cached = 0.3, output = 15'
	;;
esac

if [ "$client" = gemini ]; then
	# It reports only at the end of its turn, so the budget binds between turns.
	model '[{"sh": "touch work", "tokens": 500000, "cached": 400000}, {"text": "Done."}]'
	exits 1 git agent run a b -m task -j 1 --budget 0.1
	is "0.42 < $(field a cost_usd) < 0.43"
	[ "$(field b state)" = interrupted ]
	exit
fi

# Three jobs that would go on for ever, at $0.15 a call. Codex and OpenCode tell of a call only once
# its tools have run, so each slot may have one more under way.
model '[{"sh": "date +%N >> work; sleep 1", "tokens": 50000}]'
exits 1 git agent run a b c -m task --budget 1
calls=$(grep -c '"tools": \[{' ~/requests)
[ "$client" = claude ] && spare=3 || spare=6
is "7 <= $calls <= 7 + $spare"
is "1 <= $(field a cost_usd) + $(field b cost_usd) + $(field c cost_usd) <= 1 + $spare * 0.151"
[ "$(field a state)" = interrupted ]
model '[{"sh": "touch rest"}, {"text": "Done."}]'
git agent run a --budget 1
grep -q 'You were cut off' ~/requests

case $client in
claude) delegate='{"tool": ["Agent", {"description": "Look", "prompt": "Search the code", "run_in_background": false}]}, {' ;;
opencode) delegate='{"tool": ["task", {"description": "Look", "prompt": "Search the code", "subagent_type": "general"}]}, {' ;;
codex) delegate='{"tool": ["multi_agent_v1.spawn_agent", {"message": "Search"}]}, {"when": "\"text\": \"Search\"",' ;;
esac
model '['"$delegate"' "text": "Nothing there.", "tokens": 150000}, {"sh": "sleep 3; touch work"}, {"text": "Done."}]'
git agent run delegating -m task
is "0.45 < $(field delegating cost_usd) < 0.46"

reset=$(($(date +%s) + 20))
case $client in
claude)
	prefix=anthropic-ratelimit-unified
	used='"headers": {"'$prefix'-status": "allowed", "'$prefix'-5h-utilization": "0.8", "'$prefix'-5h-reset": "'$reset'"}'
	;;
codex)
	prefix=x-codex-primary
	used='"headers": {"'$prefix'-used-percent": "80", "'$prefix'-window-minutes": "300", "'$prefix'-reset-at": "'$reset'"}'
	;;
opencode) exit ;;
esac
model '[{"sh": "touch half; sleep 2", '"$used"'}, {"sh": "sleep 2", '"$used"'},
	{"when": "You were cut off", "sh": "date +%s > rest"}, {"text": "Done."}]'
[ "$client" != claude ] || { unset ANTHROPIC_API_KEY; export CLAUDE_CODE_OAUTH_TOKEN=dummy; }
git agent run reserved -m task --reserve 25% 2> ~/said &
eventually 'grep -q "80% of its 5-hour window is used, and 25% is reserved" ~/said'
git agent next | grep '80% of its 5-hour window'
wait $!
[ "$(git show agent/reserved:rest)" -ge $reset ]
git agent show reserved --json | grep '"resumed": true'
