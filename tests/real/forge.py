#!/usr/bin/env python3
"""As much of GitHub's GraphQL API as `gh pr list` and `gh pr create` need, on loopback.

usage: forge.py CREATED.jsonl      Prints its port, then serves. Each new pull request is a line.
"""

import json
import sys
from http.server import BaseHTTPRequestHandler, HTTPServer

URL = "http://github.localhost/team/project/pull/1"
created = []


class Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        request = json.loads(self.rfile.read(int(self.headers["content-length"])))
        query = request["query"]
        repository = {"id": "R1", "name": "project", "owner": {"login": "team"}, "viewerPermission": "WRITE"}
        repository["defaultBranchRef"] = {"name": "main"}
        if "createPullRequest" in query:
            created.append(request["variables"]["input"])
            with open(sys.argv[1], "a") as log:
                print(json.dumps(created[-1]), file=log)
            data = {"createPullRequest": {"pullRequest": {"id": "P1", "url": URL}}}
        elif "pullRequests" in query:
            data = {"repository": {"pullRequests": {"nodes": [{"url": URL} for _ in created]}}}
        elif "repo_000" in query:
            data = {"viewer": {"login": "tester"}, "repo_000": repository}
        else:
            data = {"repository": repository}
        body = json.dumps({"data": data}).encode()
        self.send_response(200)
        self.send_header("content-type", "application/json")
        self.send_header("content-length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)


server = HTTPServer(("127.0.0.1", 0), Handler)
print(server.server_port, flush=True)
server.serve_forever()
