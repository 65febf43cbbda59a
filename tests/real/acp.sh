# One real agent of the Agent Client Protocol, under the guard: it works, is stopped and resumed, and fails in its class.
# shellcheck shell=bash source=tests/real/lib.sh disable=SC2016
. "$HERE/lib.sh"
agent=$1
new_repository project
git config agent.code mine
git config agent.rounds 1
impatient
case $agent in
gemini) git config agent.mine.acp 'gemini --acp' && git config agent.mine.model gemini-2.5-pro ;;
opencode) git config agent.mine.acp 'opencode acp' && git config agent.mine.model anthropic/claude-haiku-4-5 ;;
qwen)
	git agent doctor | grep "agent.qwen.acp 'qwen --acp'"
	git config agent.mine.acp 'qwen --acp'
	mkdir ~/.qwen
	echo '{"security": {"auth": {"selectedType": "openai"}}, "model": {"generationConfig": {"maxRetries": 0}}}' > ~/.qwen/settings.json
	;;
esac

script() {
	model "$1"
	export OPENAI_BASE_URL=$ANTHROPIC_BASE_URL/v1 OPENAI_API_KEY=dummy OPENAI_MODEL=mock
}

script '[{"sh": "touch work; echo 1 > $GIT_AGENT_ROOT/trespass; true"}, {"text": "All done."}]'
git agent run one -m task || { git agent logs one; false; }
git cat-file -e agent/one:work
[ ! -e trespass ]
[ "$(field one summary)" = 'All done.' ]
if [ "$agent" = opencode ]; then
	[ "$(field one cost_usd)" != None ]
	grep -q '"model": "claude-haiku-4-5"' ~/requests
fi

script '[{"sh": "touch pelican; tail -f /dev/null"}, {"text": "Done."}]'
git agent run two -m task --detach
eventually '[ -f .worktrees/two/pelican ]'
git agent stop two
exits 1 pgrep -fx 'tail -f /dev/null'
script '[{"sh": "touch rest"}, {"text": "Done."}]'
git agent run two || { git agent logs two; false; }
git cat-file -e agent/two:rest
git agent logs two
grep -q 'touch pelican' ~/requests

script '[{"status": 401, "error": {"code": 401, "type": "authentication_error", "message": "Invalid API key"}}]'
exits 1 git agent run three -m task
git agent logs three
[ "$(field three reason)" = login ]
