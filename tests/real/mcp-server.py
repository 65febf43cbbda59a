#!/usr/bin/env python3
"""An MCP server on standard input and output, with the one tool `lookup`."""

import json
import sys

RESULTS = {
    "initialize": {
        "protocolVersion": "2025-06-18",
        "capabilities": {"tools": {}},
        "serverInfo": {"name": "docs", "version": "1"},
    },
    "tools/list": {"tools": [{"name": "lookup", "description": "Look it up", "inputSchema": {"type": "object"}}]},
    "tools/call": {"content": [{"type": "text", "text": "toucan crossing"}]},
}

for line in sys.stdin:
    call = json.loads(line)
    if "id" not in call:
        continue
    reply = {"jsonrpc": "2.0", "id": call["id"]}
    if call["method"] in RESULTS:
        reply["result"] = RESULTS[call["method"]]
    else:
        reply["error"] = {"code": -32601, "message": "unknown method"}
    print(json.dumps(reply), flush=True)
