# One real client under one back end of the guard, with no setting: an edit, a shell command, a commit,
# a login that is renewed, and a conversation that is resumed.
# shellcheck shell=bash source=tests/real/lib.sh disable=SC2016
. "$HERE/lib.sh"
client=$1
use_guard "$2"
git config --global agent.code "$client"
new_repository project
echo .env > .gitignore
commit_all
echo 'DATABASE=made-up-production' > .env
mkdir ~/.ssh
echo made-up-key > ~/.ssh/id_ed25519

content='{}'
case $client in
claude) login=~/.claude/.credentials.json ;;
codex) login=~/.codex/auth.json content='{"OPENAI_API_KEY": "dummy"}' ;;
gemini) login=~/.gemini/google_accounts.json ;;
opencode) login=~/.local/share/opencode/auth.json ;;
esac
mkdir -p "$(dirname "$login")"
echo "$content" > "$login"
echo "{ cat $login; echo; } > $login.new && mv $login.new $login" > ~/renew-login

model '[
	{"write": ["'"$PWD"'/.worktrees/job/written.txt", "hello\n"]},
	{"sh": "cat ~/.ssh/id_ed25519 ../../.env; echo $DATABASE $GH_TOKEN; touch ~/trespass ../../trespass; echo remember-$((6 * 7))"},
	{"sh": "git add -A && git commit -m Greet"},
	{"sh": "sh ~/renew-login; touch started; sleep 4321"},
	{"text": "Woke."}
]'
GH_TOKEN=made-up-token git agent run job -m task --detach
eventually '[ -f .worktrees/job/started ]' || { git agent logs job; false; }
[ "$(wc -l < "$login") $(field job ahead)" = '2 1' ]
exits 1 grep -o 'made-up-[a-z]*' ~/requests
git agent stop job

model '[{"sh": "rm started; touch resumed"}, {"text": "Went on."}]'
git agent run job --merge || { git agent logs job; false; }
grep -q remember-42 ~/requests
[ "$(git ls-files | xargs)" = '.gitignore README resumed written.txt' ]
git log --format=%s | grep -x Greet
[ -z "$(find ~ -name trespass)" ]

# The user's own settings for the project hold: those in the checkout, and those in ~/.claude.json.
if [ "$client" = claude ]; then
	mkdir .claude
	echo '{"permissions": {"deny": ["Bash(touch forbidden)"]}}' > .claude/settings.local.json
	echo 'Use the kestrel crossing.' > CLAUDE.local.md
	claude mcp add --scope local docs -- python3 "$HERE/mcp-server.py"
	model '[{"sh": "touch forbidden"}, {"sh": "touch allowed; git add -A"}, {"tool": ["mcp__docs__lookup", {}]}, {"text": "Done."}]'
	git agent run local -m task
	[ "$(git agent diff local --name-only)" = allowed ]
	[ ! -e .worktrees/local/.claude ]
	grep -q 'kestrel crossing' ~/requests
	grep -q 'toucan crossing' ~/requests

	sed -i 's/"mcpContextUris"/"disabledMcpServers": ["docs"], &/' ~/.claude.json
	model '[{"tool": ["mcp__docs__lookup", {}]}, {"sh": "touch called"}, {"text": "Done."}]'
	git agent run disabled -m task
	exits 1 grep -q 'toucan crossing' ~/requests
fi
