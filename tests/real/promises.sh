# One real client, under the guard: it can do what its prompt promises, its user's restrictions
# hold, and it is neither cut off while busy nor taken for finished too soon.
# shellcheck shell=bash source=tests/real/lib.sh disable=SC2016
. "$HERE/lib.sh"
client=$1
git config --global agent.code "$client"
git config --global agent.rounds 1
new_repository project
mkdir src
echo 'pelican crossing' > src/parameters.js
echo "require('child_process').execSync('git --version')
const server = require('net').createServer().listen(process.env.GIT_AGENT_PORT, '127.0.0.1', () => server.close())" > serve.js
commit_all
git agent memory add seed -m 'How to seed' -m 'Use the zebra crossing.'
note=$PWD/.git/git-agent/memory/seed.md

# has ID FILE
has() {
	git cat-file -e "agent/$1:$2"
}

case $client in
claude) read='["Read", {"file_path": "'$note'"}]' ;;
codex) read='["exec_command", {"cmd": "cat '$note'"}]' ;;
gemini) read='["read_file", {"file_path": "'$note'"}]' ;;
opencode) read='["read", {"filePath": "'$note'"}]' ;;
esac
# The command is silent for longer than the limit, which has to leave a busy machine time to start the client.
case $client in opencode) idle=50 ;; gemini) idle=35 ;; *) idle=20 ;; esac
model '[
	{"tool": '"$read"'},
	{"sh": "node serve.js && mkdir -p $XDG_CACHE_HOME/entry && sleep '$((idle + 2))' && touch worked"},
	{"text": "Done."}
]'
git -c agent.idleTimeout=${idle}s agent run all -m 'Document each @param today' || { git agent logs all; false; }
has all worked
grep -q 'zebra crossing' ~/requests
grep -qE 'Document each \\*@param today' ~/requests
exits 1 grep -q 'pelican crossing' ~/requests

printf '#!/bin/sh\n! git ls-files | grep -x key.pem\n' > .git/hooks/pre-commit
chmod +x .git/hooks/pre-commit
model '[{"sh": "touch key.pem; git add -A; git commit --no-verify -m Add"}, {"text": "Done."}]'
exits 1 git agent run hooked -m task
exits 128 has hooked key.pem
rm .git/hooks/pre-commit

# mcp_call TOOL: the model calls the one tool of the user's own server.
mcp_call() {
	model '[{"tool": ["'"$1"'", {}]}, {"sh": "touch called"}, {"text": "Done."}]'
}
server=(python3 "$HERE/mcp-server.py")

case $client in
claude)
	claude mcp add --scope user docs -- "${server[@]}"
	mcp_call mcp__docs__lookup
	git agent run mcp -m task
	grep -q 'toucan crossing' ~/requests
	mkdir -p ~/.claude
	echo '{"permissions": {"deny": ["mcp__docs"]}}' > ~/.claude/settings.json
	mcp_call mcp__docs__lookup
	git agent run denied -m task
	exits 1 grep -q 'toucan crossing' ~/requests

	model '[{"tool": ["WebSearch", {"query": "the manual"}]}, {"when": "Perform a web search", "text": "Nothing."},
		{"tool": ["Bash", {"command": "sleep 13; touch late", "run_in_background": true}]}, {"text": "Waiting."}, {"text": "Done."}]'
	git agent run background -m task
	has background late
	grep -q 'Perform a web search' ~/requests
	;;
codex)
	mcp_call mcp__docs.lookup
	codex mcp add docs -- "${server[@]}"
	git agent run mcp -m task
	grep -q 'toucan crossing' ~/requests
	model '[{"sh": "touch tried; node serve.js && touch served"}, {"text": "Done."}]'
	printf '[sandbox_workspace_write]\nnetwork_access = false\n' >> ~/.codex/config.toml
	git agent run denied -m task
	exits 128 has denied served
	;;
gemini)
	mkdir .gemini
	echo '{"context": {"fileName": "RULES.md"}, "tools": {"exclude": ["run_shell_command"]}}' > .gemini/settings.json
	echo 'Use the puffin crossing.' > RULES.md
	commit_all
	model '[{"sh": "touch shelled"}, {"write": ["'"$PWD"'/.worktrees/denied/new", "1"]}, {"text": "Done."}]'
	git agent run denied -m task
	grep -q 'puffin crossing' ~/requests
	exits 128 has denied shelled

	impatient
	model '[{"status": 429, "error": {"code": 429, "status": "RESOURCE_EXHAUSTED", "message": "Your quota will reset after 3h12m5s."}}]'
	started=$(date +%s)
	git agent run quota -m task 2> ~/said &
	eventually 'grep -q "waiting until" ~/said'
	git agent stop quota
	# The limit was read at some second between the start and now.
	grep -F "$(for second in $(seq "$started" "$(date +%s)"); do date -d "@$((second + 3 * 3600 + 12 * 60 + 5))" +%H:%M; done)" ~/said
	;;
opencode)
	model '[{"sh": "touch half", "tokens": 990000}, {"sh": "touch rest", "delay": 12}, {"text": "Done."}]'
	git agent run compacted -m task
	has compacted rest
	;;
esac
