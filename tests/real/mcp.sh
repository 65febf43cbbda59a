# `git agent mcp` with real clients: Claude Code, Codex, and the protocol's own SDK at its current version and an older one.
# shellcheck shell=bash source=tests/real/lib.sh disable=SC2016
. "$HERE/lib.sh"
new_repository project
shell_agent 'echo "${ANTHROPIC_API_KEY-none}" > $GIT_AGENT_ID'

model '[
	{"tool": ["mcp__git-agent__add", {"id": "handed", "task": "Write the file"}]},
	{"tool": ["mcp__git-agent__run", {"id": "handed"}]},
	{"tool": ["mcp__git-agent__wait", {"id": "handed"}]},
	{"text": "It is ready."}
]'
claude mcp add git-agent -- git agent mcp
claude -p 'Hand it out' --allowedTools mcp__git-agent < /dev/null
[ "$(field handed state)" = ready ]
grep -qE 'state[\\":]+ready' ~/requests

# Codex starts its servers without the user's variables, except those that `env_vars` names.
model '[{"tool": ["mcp__git_agent.run", {"id": "keyed", "task": "Write the file"}]},
	{"tool": ["mcp__git_agent.wait", {"id": "keyed"}]}, {"text": "It is ready."}]'
printf '%s\n' '[mcp_servers.git_agent]' 'command = "git"' 'args = ["agent", "mcp"]' 'env_vars = ["ANTHROPIC_API_KEY"]' \
	'default_tools_approval_mode = "approve"' >> ~/.codex/config.toml
codex exec 'Hand it out' < /dev/null
[ "$(field keyed state) $(git show agent/keyed:keyed)" = 'ready dummy' ]
git agent drop keyed

NODE_PATH=$TOOLS/mcp/node_modules node - << 'END'
const assert = require('assert')
const { Client } = require('@modelcontextprotocol/sdk/client/index.js')
const { StdioClientTransport } = require('@modelcontextprotocol/sdk/client/stdio.js')
const client = new Client({ name: 'test', version: '1' })
const text = async (name, given) => (await client.callTool({ name, arguments: given })).content[0].text
;(async () => {
  await client.connect(new StdioClientTransport({ command: 'git', args: ['agent', 'mcp', '--allow-landing'] }))
  await client.ping()
  assert.equal((await client.listTools()).tools.length, 12)
  await text('run', { task: 'Build on it', after: ['handed'] })
  assert.equal(JSON.parse(await text('wait', { id: 'build-on-it' })).jobs[0].state, 'ready')
  await assert.rejects(text('merge', { id: 'handed', force: true }), /unknown field `force`/)
  assert.match(await text('merge', { id: 'handed' }), /^Merged/)
  assert.match(await text('merge', { id: 'build-on-it' }), /^Merged/)
  await client.close()
})()
END
[ -f build-on-it ]
no_jobs_left

# The checks take longer than this client waits for a silent call.
git agent run slow -m 'Write the file'
git config agent.check 'sleep 12'
NODE_PATH=$TOOLS/mcp-current/node_modules node - << 'END'
const assert = require('assert')
const { Client } = require('@modelcontextprotocol/client')
const { StdioClientTransport } = require('@modelcontextprotocol/client/stdio')
const client = new Client({ name: 'test', version: '1' }, { versionNegotiation: { mode: { pin: '2026-07-28' } } })
;(async () => {
  await client.connect(new StdioClientTransport({ command: 'git', args: ['agent', 'mcp', '--allow-landing'] }))
  assert.equal(client.getNegotiatedProtocolVersion(), '2026-07-28')
  assert.equal((await client.listTools()).tools.length, 12)
  const reports = []
  const options = { timeout: 8000, resetTimeoutOnProgress: true, onprogress: ({ message }) => reports.push(message) }
  const merged = await client.callTool({ name: 'merge', arguments: { id: 'slow' } }, options)
  assert.match(merged.content[0].text, /^Merged/)
  assert.match(reports.join('\n'), /sleep 12/)
  await client.close()
})()
END
[ -f slow ]
