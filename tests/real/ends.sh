# One real client: a turn that it breaks off is no finished work, and a tool that it refuses is in the brief.
# shellcheck shell=bash source=tests/real/lib.sh disable=SC2016
. "$HERE/lib.sh"
client=$1
git config --global agent.code "$client"
git config --global agent.rounds 1
new_repository project
impatient

# goes_on ID CAUSE FIRST LAST: the model takes the step FIRST, then LAST until it is told that it was cut off.
goes_on() {
	model '[{"when": "because '"$2"'", "sh": "touch rest"}, {"when": "because '"$2"'", "text": "Done."}, '"$3, $4"']'
	git agent run "$1" -m task || { git agent logs "$1"; false; }
	git cat-file -e "agent/$1:half"
	git cat-file -e "agent/$1:rest"
}
half='{"sh": "touch half"}'
cut_off='{"text": "Next I will", "cut_off": true}'
full="the model's context was full"

case $client in
claude)
	goes_on long 'an answer ran' "$half" "$cut_off"
	goes_on full "$full" "$half" '{"text": "Next", "stop": "model_context_window_exceeded"}'

	model '['"$half"', {"write": ["'"$PWD"'/.worktrees/refused/.npmrc", "audit=false"]}, {"text": "Done."}]'
	git agent run refused -m task
	git agent show refused | grep -x ' *Write .npmrc'

	claude mcp add --scope user docs -- python3 "$HERE/mcp-server.py"
	model '[{"tool": ["mcp__docs__lookup", {}]}, {"sh": "echo $MINE > work"}, {"text": "Done."}]'
	echo '{"env": {"MINE": "kept"}}' > ~/night.json
	git -c agent.claude.args="--settings $HOME/night.json" agent run settings -m task
	grep -q 'toucan crossing' ~/requests
	[ "$(git show agent/settings:work)" = kept ]
	;;
codex)
	goes_on long 'an answer ran' "$half" "$cut_off"
	goes_on full "$full" "$half" '{"status": 400, "error": {"code": "context_length_exceeded", "message": "Your input exceeds the context window of this model."}}'
	;;
gemini)
	goes_on loop 'the model kept' "$half" '{"sh": "true"}'
	goes_on full "$full" '{"sh": "touch half", "tokens": 1048570}' '{"sh": "true"}'

	model '[{"sh": "true"}, {"write": ["'"$PWD"'/.worktrees/refused/new", "1"]}, {"text": "Done."}]'
	sed -i 's/}$/, "tools": {"exclude": ["run_shell_command"]}}/' ~/.gemini/settings.json
	git agent run refused -m task
	git agent show refused | grep -x ' *run_shell_command'
	;;
opencode)
	goes_on long 'an answer ran' "$half" "$cut_off"

	model '['"$half"', {"status": 400, "error": {"type": "invalid_request_error", "message": "prompt is too long: 210000 tokens > 200000 maximum"}},
		{"when": "context summarization agent", "text": "I had begun."}, {"sh": "touch rest"}, {"text": "Done."}]'
	git agent run recovered -m task
	git cat-file -e agent/recovered:rest
	exits 1 grep -q 'You were cut off' ~/requests

	model '['"$half"', {"sh": "rm README"}, {"text": "Done."}]'
	OPENCODE_PERMISSION='{"bash": {"rm *": "deny"}}' git agent run refused -m task
	git agent show refused | grep -x ' *bash rm README'
	;;
esac
