# `git agent mcp` with two real clients: Claude Code, and the protocol's own SDK.
# shellcheck shell=bash source=tests/real/lib.sh disable=SC2016
. "$HERE/lib.sh"
new_repository project
shell_agent 'echo done > $GIT_AGENT_ID'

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
  await assert.rejects(text('merge', { id: 'handed', force: true }), /no argument 'force'/)
  assert.match(await text('merge', { id: 'handed' }), /^Merged/)
  assert.match(await text('merge', { id: 'build-on-it' }), /^Merged/)
  await client.close()
})()
END
[ -f build-on-it ]
no_jobs_left
