"""As much of the Hugging Face Hub as the real clients need to upload and download, served on loopback."""

import base64
import hashlib
import json
import re
import threading
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler
from pathlib import PurePosixPath
from socketserver import ThreadingTCPServer
from urllib.parse import parse_qs, unquote, urlsplit

TOKEN, READ_TOKEN, USER = "hf_stand_in", "hf_stand_in_read", "user"


@dataclass
class Repo:
    private: bool
    files: dict[str, bytes] = field(default_factory=dict)

    @property
    def sha(self):
        return hashlib.sha1(repr(sorted((name, oid(data)) for name, data in self.files.items())).encode()).hexdigest()

    def entries(self):
        folders = {str(parent) for name in self.files for parent in PurePosixPath(name).parents} - {"."}
        files = [
            {"type": "file", "path": name, "size": len(data), "oid": oid(data)} for name, data in self.files.items()
        ]
        return files + [{"type": "directory", "path": name, "size": 0, "oid": oid(name.encode())} for name in folders]


def oid(data):
    return hashlib.sha1(b"blob %d\0" % len(data) + data).hexdigest()


class StandInHub(ThreadingTCPServer):
    """`repos` maps "user/name" and "datasets/user/name" to what they hold. Until `start`, connections are refused."""

    daemon_threads = True

    def __init__(self):
        super().__init__(("127.0.0.1", 0), Handler, bind_and_activate=False)
        self.server_bind()
        self.url = f"http://127.0.0.1:{self.server_address[1]}"
        self.repos, self.fail_commits, self.started = {}, False, False

    def start(self):
        """Serve, with no repositories."""
        self.repos, self.fail_commits = {}, False
        if not self.started:
            self.server_activate()
            threading.Thread(target=self.serve_forever, daemon=True).start()
            self.started = True


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        self.body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        self.token = self.headers.get("Authorization", "").removeprefix("Bearer ")
        path = unquote(urlsplit(self.path).path)
        if path == "/api/whoami-v2" and self.token in {TOKEN, READ_TOKEN}:
            self.reply({"name": USER, "auth": {"accessToken": {"role": "write" if self.token == TOKEN else "read"}}})
        elif path in {"/api/whoami-v2", "/api/repos/create"} and self.token != TOKEN:
            self.reply({"error": "Invalid credentials"}, 401)
        elif path == "/api/repos/create":
            asked = json.loads(self.body)
            key = "datasets/" * (asked.get("type") == "dataset") + f"{asked['organization'] or USER}/{asked['name']}"
            status = 409 if key in self.server.repos else 200
            self.server.repos.setdefault(key, Repo(private=asked.get("visibility") == "private"))
            self.reply({"url": f"{self.server.url}/{key}"}, status)
        elif path == "/api/validate-yaml":
            self.reply({})
        elif match := re.fullmatch(r"/(?:api/)?(?:models/)?((?:datasets/)?[^/]+/[^/]+)(?:/([^/]+)/[^/]+/?(.*))?", path):
            self.serve_repo(*match.groups())
        else:
            self.reply({"error": "No such route"}, 404)

    do_HEAD = do_POST = do_GET

    def serve_repo(self, key, action, path):
        repo = self.server.repos.get(key)
        if repo is None or (repo.private and self.token not in {TOKEN, READ_TOKEN}):
            return self.reply({"error": "Repository not found"}, 404, {"X-Error-Code": "RepoNotFound"})
        query = parse_qs(urlsplit(self.path).query)
        match action:
            case None | "revision":
                siblings = [{"rfilename": name} for name in repo.files]
                name = key.removeprefix("datasets/")
                return self.reply({"id": name, "sha": repo.sha, "private": repo.private, "siblings": siblings})
            case "preupload":
                files = json.loads(self.body)["files"]
                return self.reply(
                    {"files": [file | {"uploadMode": "regular", "shouldIgnore": False} for file in files]}
                )
            case "commit" if self.server.fail_commits:
                return self.reply({"error": "Storage is full"}, 400)
            case "commit":
                for change in map(json.loads, self.body.splitlines()):
                    if change["key"] == "file":
                        repo.files[change["value"]["path"]] = base64.b64decode(change["value"]["content"])
                    elif change["key"] == "deletedFile":
                        del repo.files[change["value"]["path"]]
                return self.reply({"commitUrl": f"{self.server.url}/{key}/commit/{repo.sha}", "commitOid": repo.sha})
            case "resolve" if path in repo.files:
                return self.reply(repo.files[path], 200, {"ETag": oid(repo.files[path]), "X-Repo-Commit": repo.sha})
            case "paths-info":
                asked = parse_qs(self.body.decode())["paths"]
                return self.reply([entry for entry in repo.entries() if entry["path"] in asked])
            case "tree" if not path or any(name.startswith(f"{path}/") for name in repo.files):
                deep = query.get("recursive", [""])[0].lower() == "true"
                pattern = PurePosixPath(path, "**" if deep else "*")
                return self.reply([each for each in repo.entries() if PurePosixPath(each["path"]).full_match(pattern)])
        return self.reply({"error": "Not found"}, 404, {"X-Error-Code": "EntryNotFound", "X-Repo-Commit": repo.sha})

    def reply(self, content, status=200, headers=None):
        data = content if isinstance(content, bytes) else json.dumps(content).encode()
        self.send_response(status)
        for name, value in {"Content-Length": len(data), **(headers or {})}.items():
            self.send_header(name, value)
        self.end_headers()
        if self.command != "HEAD":
            self.wfile.write(data)

    def log_message(self, *_):
        pass
