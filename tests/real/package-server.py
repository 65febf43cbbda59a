#!/usr/bin/env python3
"""Package registries and a private git host on loopback.

usage: package-server.py FOLDER REQUESTS      Prints its port, then serves.

FOLDER's files are served to anyone, which is all that npm and pip need of a registry. The bare
repositories in it, named *.git, are served only to the made-up login me:made-up. Each request's path
is added to the file REQUESTS.
"""

import base64
import os
import subprocess
import sys
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from typing import Any

LOGIN = "Basic " + base64.b64encode(b"me:made-up").decode()
folder, requests = sys.argv[1:]


class Handler(SimpleHTTPRequestHandler):
    def do_GET(self) -> None:
        with open(requests, "a") as log:
            print(self.path, file=log)
        if ".git/" not in self.path:
            super().do_GET()
        elif self.headers["authorization"] == LOGIN:
            self.serve_git()
        else:
            self.wfile.write(b'HTTP/1.0 401 Unauthorized\r\nWWW-Authenticate: Basic realm="git"\r\n\r\n')

    do_POST = do_GET

    def serve_git(self) -> None:
        path, _, query = self.path.partition("?")
        env = os.environ | {
            "GIT_PROJECT_ROOT": folder,
            "GIT_HTTP_EXPORT_ALL": "1",
            "REMOTE_USER": "me",
            "PATH_INFO": path,
            "QUERY_STRING": query,
            "REQUEST_METHOD": self.command,
            "CONTENT_TYPE": self.headers["content-type"] or "",
        }
        backend = subprocess.run(["git", "http-backend"], env=env, input=self.body(), capture_output=True, check=True)
        self.wfile.write(b"HTTP/1.0 200 OK\r\n" + backend.stdout)

    def body(self) -> bytes:
        if self.headers["transfer-encoding"] != "chunked":
            return self.rfile.read(int(self.headers["content-length"] or 0))
        chunks = b""
        while size := int(self.rfile.readline(), 16):
            chunks += self.rfile.read(size + 2)[:-2]
        self.rfile.readline()
        return chunks

    def end_headers(self) -> None:
        self.send_header("Cache-Control", "max-age=3600")
        super().end_headers()

    def log_message(self, *_: Any) -> None:
        pass


os.chdir(folder)
server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
print(server.server_port, flush=True)
server.serve_forever()
