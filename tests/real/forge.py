#!/usr/bin/env python3
"""As much of GitHub's API as git-agent's calls of `gh` need, on loopback.

usage: forge.py STATE.json      Prints its port, then serves.

The file is read for each request and written after it, so a test can look at it and change it.
Connections have two nodes a page. `trouble` is None, "down" or "limited".
"""

import json
import re
import sys
from http.server import BaseHTTPRequestHandler, HTTPServer


def page(nodes, variables):
    start = int(variables.get("after") or 0)
    info = {"hasNextPage": start + 2 < len(nodes), "endCursor": str(start + 2)}
    return {"pageInfo": info, "nodes": nodes[start : start + 2]}


def create(state, request):
    number = len(state["pulls"]) + 1
    owner, _, branch = request["headRefName"].rpartition(":")
    url = f"http://github.localhost/team/project/pull/{number}"
    made = {"id": f"P{number}", "url": url, "branch": branch, "headRepositoryOwner": {"login": owner or "team"}}
    made["isCrossRepository"] = bool(owner)
    state["pulls"].append({**request, **made, "threads": [], "reviews": [], "commits": []})
    return {"createPullRequest": {"pullRequest": {"id": made["id"], "url": url}}}


def graphql(state, query, variables):
    repository = {"id": "R1", "name": "project", "owner": {"login": "team"}, "viewerPermission": "WRITE"}
    repository["defaultBranchRef"] = {"name": "main"}
    if "createPullRequest" in query:
        return create(state, variables["input"])
    if "repo_000" in query:
        return {"viewer": {"login": "tester"}, "repo_000": repository}
    if "reviewThreads" in query:
        pull = state["pulls"][variables["number"] - 1]
        answer = {"state": "OPEN", "reviewThreads": page(pull["threads"], variables)}
        answer |= {"reviews": {"nodes": pull["reviews"]}, "commits": {"nodes": pull["commits"]}}
        return {"repository": {"pullRequest": answer}}
    if "pullRequests" in query:
        branch = variables.get("headBranch") or variables.get("headRefName")
        keys = ["url", "headRepositoryOwner", "isCrossRepository"]
        pulls = [{key: pull[key] for key in keys} for pull in state["pulls"] if pull["branch"] == branch]
        return {"repository": {"pullRequests": {"nodes": pulls}}}
    if "issues(" in query:
        issues = [issue for issue in state["issues"] if variables["label"] in issue["labels"]]
        return {"repository": {"issues": page(issues, variables)}}
    if "issue(" in query:
        issues = [issue for issue in state["issues"] if issue["number"] == variables["number"]]
        return {"repository": {"issue": issues[0] if issues else None}}
    return {"repository": repository}


def answer(state, path, request):
    if state["trouble"] == "down":
        return 502, {"message": "Server Error"}
    if state["trouble"] == "limited":
        return 200, {"errors": [{"type": "RATE_LIMITED", "message": "API rate limit exceeded"}]}
    if path.endswith("/graphql"):
        return 200, {"data": graphql(state, request["query"], request.get("variables", {}))}
    if login := re.search(r"/collaborators/(.+)/permission$", path):
        if login[1] == "hidden":
            return 403, {"message": "Must have push access to view collaborator permission."}
        return 200, {"permission": "write" if login[1] in state["writers"] else "read"}
    if number := re.search(r"/pulls/(\d+)$", path):
        pull = state["pulls"][int(number[1]) - 1]
        pull["body"] = request.get("body", pull["body"])
        pull["baseRefName"] = request.get("base", pull["baseRefName"])
        return 200, {"body": pull["body"], "base": {"ref": pull["baseRefName"]}}
    return 404, {"message": "Not Found"}


class Handler(BaseHTTPRequestHandler):
    def body(self):
        if self.headers.get("transfer-encoding") != "chunked":
            return self.rfile.read(int(self.headers.get("content-length", 0)))
        body = b""
        while size := int(self.rfile.readline(), 16):
            body += self.rfile.read(size + 2)[:-2]
        self.rfile.readline()
        return body

    def do_POST(self):
        request = json.loads(self.body() or "{}")
        with open(sys.argv[1]) as file:
            state = {"pulls": [], "issues": [], "writers": [], "trouble": None} | json.load(file)
        status, reply = answer(state, self.path, request)
        with open(sys.argv[1], "w") as file:
            json.dump(state, file)
        body = json.dumps(reply).encode()
        self.send_response(status)
        self.send_header("content-type", "application/json")
        self.send_header("content-length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    do_GET = do_PATCH = do_POST


server = HTTPServer(("127.0.0.1", 0), Handler)
print(server.server_port, flush=True)
server.serve_forever()
