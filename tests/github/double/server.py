"""A stand-in for GitHub on loopback, laid out as an Enterprise Server is: the API under /api/v3, and git beside it."""

import base64
import contextlib
import http.server
import json
import os
import re
import subprocess
import threading
import time
import traceback
import types
import urllib.parse

import jwt

from tests.github.double.api import ROUTES, Pages, RefusalError
from tests.github.double.contract import find_faults
from tests.github.double.lfs import Store, answer_batch
from tests.github.double.state import APP_ID, BOT, PERSONAL_TOKEN, USERS, State, app_key

API = "/api/v3"


def match_route(method, path):
    for (wanted, template), (handle, needs) in ROUTES.items():
        pattern = re.sub(r"\{(\w+)\}", r"(?P<\1>[^/]+)", template).replace("<ref>[^/]+)", "<ref>.+)")
        if wanted == method and (found := re.fullmatch(pattern, path)):
            return (
                template,
                handle,
                needs,
                {name: urllib.parse.unquote(value) for name, value in found.groupdict().items()},
            )
    raise AssertionError(f"no such route: {method} {path}")


def _serve(double):
    server = http.server.ThreadingHTTPServer(("127.0.0.1", 0), _Handler)
    server.double, double.url = double, f"http://127.0.0.1:{server.server_port}"
    threading.Thread(target=server.serve_forever, daemon=True).start()
    return server


class Double(State):
    def __init__(self, folder):
        super().__init__(folder)
        self.faults = []
        self.requests = []
        # Each is given a request, and a function that carries it out. One that returns a reply is used up.
        self.mishaps = []
        self._lock = threading.RLock()
        self.store = Store(self.faults)
        self._servers = [_serve(self), _serve(self.store)]

    def close(self):
        for server in self._servers:
            server.shutdown()
            server.server_close()

    def answer(self, method, target, headers, content):
        path, _, query = target.partition("?")
        if path.startswith("/storage/"):
            location = {"Location": self.store.url + path.removeprefix("/storage")}
            return (302, b"", location) if "Authorization" in headers else (401, b"", {})
        if not path.startswith(API):
            return self._serve_git(method, path, query, headers, content)
        path = path.removeprefix(API)
        if by_id := re.match(r"/repositories/(\d+)", path):
            name = next(each.name for each in self.repositories.values() if each.id == int(by_id[1]))
            path = path.replace(by_id[0], f"/repos/{name}")
        call = types.SimpleNamespace(state=self, method=method, path=path, headers=headers, time=time.time())
        call.query, call.body = dict(urllib.parse.parse_qsl(query)), json.loads(content) if content else None
        with self._lock:
            self.requests.append(call)
            for mishap in list(self.mishaps):
                if reply := mishap(call, lambda: self._carry_out(call)):
                    self.mishaps.remove(mishap)
                    return reply
            return self._carry_out(call)

    def _carry_out(self, call):
        template, handle, needs, values = match_route(call.method, call.path)
        if faults := find_faults(call.method, template, call.query, call.headers, call.body):
            self.faults.append((call.method, call.path, faults))
            return 422, {"message": "Validation Failed", "errors": faults}, {}
        try:
            call.user = self._authenticate(call, needs)
            if "repo" in values:
                call.repository = self._find_repository(call, f"{values.pop('owner')}/{values.pop('repo')}")
            reply = handle(call, **values)
        except RefusalError as refusal:
            return refusal.reply
        return (
            self._page(call, reply) if isinstance(reply, Pages) else (201 if call.method == "POST" else 200, reply, {})
        )

    def _find_repository(self, call, name):
        if name in self.repositories:
            return self.repositories[name]
        if name not in self.former_names:
            raise RefusalError(404, "Not Found")
        path = f"/repositories/{self.former_names[name].id}{call.path.removeprefix(f'/repos/{name}')}"
        location = f"{self.url}{API}{path}?{urllib.parse.urlencode(call.query)}".removesuffix("?")
        raise RefusalError(301 if call.method == "GET" else 307, "Moved Permanently", {"Location": location})

    def _authenticate(self, call, needs):
        token = call.headers.get("Authorization", "").removeprefix("Bearer ")
        if needs == "jwt":
            claims = jwt.decode(token, app_key().public_key(), ["RS256"], issuer=str(APP_ID))
            assert claims["iat"] < time.time() - 30 and claims["exp"] <= time.time() + 600  # noqa: PT018
        elif token == PERSONAL_TOKEN and needs != "checks":
            return USERS["owner"]
        elif needs and not self.knows(token):
            raise RefusalError(401, "Bad credentials")
        elif needs and self.permissions.get(needs) not in ("write", "read" if call.method == "GET" else "write"):
            raise RefusalError(
                403, "Resource not accessible by integration", {"X-Accepted-GitHub-Permissions": f"{needs}=write"}
            )
        return BOT

    def _page(self, call, pages):
        key = "cursor" if call.path.endswith("deliveries") else "page"
        number, size = int(call.query.get(key, 1)), int(call.query.get("per_page", 30))
        items, headers = pages.items[(number - 1) * size : number * size], {}
        if number * size < len(pages.items):
            path = re.sub(r"^/repos/[^/]+/[^/]+", lambda _: f"/repositories/{call.repository.id}", call.path)
            first, following = (
                f"{self.url}{API}{path}?{urllib.parse.urlencode(call.query | {key: n})}" for n in (1, number + 1)
            )
            headers["Link"] = f'<{first}>; rel="first", <{following}>; rel="next"'
        return 200, {pages.member: items} if pages.member else items, headers

    def _serve_git(self, method, path, query, headers, content):
        name, rest = re.fullmatch(
            r"/(.+?/.+?)(?:\.git)?(/info/refs|/git-upload-pack|(?<=\.git)/info/lfs/objects/batch)", path
        ).groups()
        repository = self.repositories.get(name) or self.former_names.get(name)
        login = base64.b64decode(headers.get("Authorization", "").removeprefix("Basic ")).decode()
        token = login.removeprefix("x-access-token:")
        is_known = token == PERSONAL_TOKEN or self.knows(token)
        if repository is None or not (is_known or repository.is_public):
            return (404, b"", {}) if is_known else (401, b"", {"WWW-Authenticate": 'Basic realm="GitHub"'})
        if rest.endswith("batch"):
            return answer_batch(repository, self.store, headers, content)
        variables = {"PATH": os.environ["PATH"], "GIT_PROJECT_ROOT": repository.folder, "GIT_HTTP_EXPORT_ALL": "1"}
        variables |= {"REQUEST_METHOD": method, "PATH_INFO": "/.git" + rest, "QUERY_STRING": query}
        passed = {
            "CONTENT_TYPE": "Content-Type",
            "HTTP_CONTENT_ENCODING": "Content-Encoding",
            "GIT_PROTOCOL": "Git-Protocol",
        }
        variables |= {variable: headers.get(header, "") for variable, header in passed.items()}
        output = subprocess.run(["git", "http-backend"], env=variables, input=content, capture_output=True).stdout
        head, _, body = output.partition(b"\r\n\r\n")
        return 200, body, dict(line.split(": ", 1) for line in head.decode().splitlines())


class _Handler(http.server.BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def respond(self):
        content = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        try:
            status, body, headers = self.server.double.answer(self.command, self.path, self.headers, content)
        except Exception:
            self.server.double.faults.append(traceback.format_exc())
            status, body, headers = 500, {}, {}
        self.close_connection = status is None
        if status is None:
            return
        body = body if isinstance(body, bytes) else json.dumps(body).encode()
        self.send_response(status)
        for name, value in {**headers, "Content-Length": len(body)}.items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(body)

    do_GET = do_POST = do_PATCH = respond

    def handle(self):
        with contextlib.suppress(ConnectionError):  # Tests kill the coordinator.
            super().handle()

    def log_message(self, *_):
        pass
