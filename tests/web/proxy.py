"""A reverse proxy that serves a coordinator under a path, and nothing outside it."""

import contextlib
import http.client
import http.server
import threading


@contextlib.contextmanager
def serving_under(prefix, url):
    """Yields the coordinator's new address."""

    class Forwarder(http.server.BaseHTTPRequestHandler):
        def forward(self):
            if not self.path.startswith(prefix + "/"):
                self.send_error(404)
                return
            body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
            with contextlib.closing(http.client.HTTPConnection(url.removeprefix("http://"))) as upstream:
                upstream.request(self.command, self.path.removeprefix(prefix), body or None, dict(self.headers))
                reply = upstream.getresponse()
                content = reply.read()
            with contextlib.suppress(ConnectionError):  # A page that moves on drops its requests.
                self.send_response_only(reply.status)
                for name, value in reply.getheaders():
                    self.send_header(name, value)
                self.end_headers()
                self.wfile.write(content)

        do_GET = do_POST = do_DELETE = forward

    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), Forwarder) as server:
        threading.Thread(target=server.serve_forever).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}{prefix}"
        finally:
            server.shutdown()
