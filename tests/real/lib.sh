# What the scripts here share. They run under `offline`, which ends whatever they start.
# shellcheck shell=bash disable=SC2016
set -euxo pipefail
cd "$HOME"
git config --global user.name Tester
git config --global user.email tester@example.com
git config --global init.defaultBranch main
git config --global agent.guard on
git config --global agent.review none

# use_guard bubblewrap | Landlock
use_guard() {
	git config --global --unset agent.guard
	if [ "$1" = Landlock ]; then
		# As in a container, where bubblewrap may be installed and cannot work.
		mkdir ~/no-namespaces
		printf '#!/bin/sh\necho "bwrap: No permissions to create new namespace" >&2; exit 1\n' > ~/no-namespaces/bwrap
		chmod +x ~/no-namespaces/bwrap
		PATH=$HOME/no-namespaces:$PATH
	fi
	(new_repository probe && git agent doctor) 2>&1 | grep "The guard is $1"
}

new_repository() {
	git init -q "$1"
	cd "$1"
	echo start > README
	commit_all
}

commit_all() {
	git add -A
	git commit -qm 'Set up'
}

# field ID NAME: one field of the job's JSON.
field() {
	git agent show "$1" --json | python3 -c 'import json, sys; print(json.load(sys.stdin)[sys.argv[1]])' "$2"
}

# exits CODE COMMAND...
exits() {
	local code=0
	"${@:2}" || code=$?
	[ "$code" = "$1" ]
}

# eventually CONDITION
eventually() {
	local _
	for _ in $(seq 300); do
		eval "$1" && return
		sleep 0.2
	done
	return 1
}

# shell_agent SCRIPT: makes a script the code agent. Its prompt is in $prompt.
shell_agent() {
	printf '#!/bin/sh\nprompt=$(cat)\nset -e\n%s\n' "$1" > "$HOME/agent"
	chmod +x "$HOME/agent"
	git config --global agent.script.command "$HOME/agent"
	git config --global agent.code script
}

no_jobs_left() {
	[ "$(git worktree list | wc -l)" = 1 ] && [ -z "$(git branch --list 'agent/*')" ]
}

# model STEPS: starts a scripted model, and points all four clients at it.
model() {
	local port url
	echo "$1" > "$HOME/steps.json"
	: > "$HOME/requests"
	read -r port < <(python3 "$HERE/model-server.py" "$HOME/steps.json" "$HOME/requests")
	url=http://127.0.0.1:$port
	export ANTHROPIC_BASE_URL=$url ANTHROPIC_API_KEY=dummy MOCK_KEY=dummy
	export GOOGLE_GEMINI_BASE_URL=$url GEMINI_API_KEY=dummy npm_config_registry=$url
	export OPENCODE_CONFIG_CONTENT='{"model": "anthropic/claude-sonnet-4-5",
		"provider": {"anthropic": {"options": {"baseURL": "'$url'/v1", "apiKey": "dummy"}}}}'
	mkdir -p ~/.codex ~/.gemini
	printf '%s\n' 'model = "mock"' 'model_provider = "mock"' '[model_providers.mock]' 'name = "mock"' \
		"base_url = \"$url/v1\"" 'env_key = "MOCK_KEY"' 'wire_api = "responses"' > ~/.codex/config.toml
	echo '{"security": {"auth": {"selectedType": "gemini-api-key"}}}' > ~/.gemini/settings.json
	git config --global agent.gemini.args '-m gemini-2.5-pro'
	if [ -n "${CLAUDE_CODE_MAX_RETRIES-}" ]; then
		printf '%s\n' 'request_max_retries = 0' 'stream_max_retries = 0' >> ~/.codex/config.toml
		sed -i 's/}$/, "general": {"maxAttempts": 1}}/' ~/.gemini/settings.json
	fi
}

# From the next `model` on, the clients give up at their first failure, where they can be told to.
impatient() {
	export CLAUDE_CODE_MAX_RETRIES=0
}
