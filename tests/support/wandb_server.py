"""A local server that answers as much of W&B's protocol as the real client needs for a run."""

import gzip
import json
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from threading import Thread


class Server(ThreadingHTTPServer):
    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.address = f"http://127.0.0.1:{self.server_port}"
        self.status = 200
        """Any other is the answer to every request."""
        self.received = []
        """Each accepted request's path and body."""

    def streamed(self, key):
        """Return what the client said of its runs under this key, such as ``exitcode``."""
        messages = [json.loads(body) for path, body in self.received if path.endswith("/file_stream")]
        return [message[key] for message in messages if key in message]

    def answer(self, request):
        variables, query = request.get("variables") or {}, request.get("query", "")
        if "upsertBucket" in query:
            project = {"id": "1", "name": "test", "entity": {"id": "1", "name": "lab"}}
            return {"upsertBucket": {"bucket": {"id": "1", "name": variables.get("name"), "project": project}}}
        if "createRunFiles" in query:
            files = [{"name": name, "uploadUrl": f"{self.address}/upload/{name}"} for name in variables["files"]]
            return {"createRunFiles": {"runID": "1", "uploadHeaders": [], "files": files}}
        return {"viewer": {"id": "1", "entity": "lab", "username": "lab", "flags": "{}"}}


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        body, status = self.rfile.read(int(self.headers.get("Content-Length", 0))), self.server.status
        if self.headers.get("Content-Encoding") == "gzip":
            body = gzip.decompress(body)
        answer = {}
        if status == 200:
            self.server.received.append((self.path, body))
            answer = {"data": self.server.answer(json.loads(body))} if self.path == "/graphql" else {}
        content = json.dumps(answer).encode()
        self.send_response(status)
        self.send_header("Content-Type", "application/json")
        self.send_header("Content-Length", str(len(content)))
        self.end_headers()
        self.wfile.write(content)

    do_PUT = do_POST

    def log_message(self, *_):
        pass


@contextmanager
def serving():
    with Server() as server:
        Thread(target=server.serve_forever, args=[0.05], daemon=True).start()
        try:
            yield server
        finally:
            server.shutdown()
