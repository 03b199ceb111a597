"""HTTP servers on loopback, for mishaps that a real service cannot be asked for."""

import contextlib
import http.server
import threading
from types import SimpleNamespace


@contextlib.contextmanager
def serving(answer):
    """`answer` takes a request and gives (status, headers, body). All requests are kept."""
    requests = []

    class Handler(http.server.BaseHTTPRequestHandler):
        def respond(self):
            sent = self.rfile.read(int(self.headers["Content-Length"] or 0))
            request = SimpleNamespace(
                method=self.command, path=self.path, headers=self.headers, body=sent
            )
            requests.append(request)
            status, headers, body = answer(request)
            self.send_response(status)
            for name, value in ({"Content-Length": len(body)} | headers).items():
                self.send_header(name, value)
            self.end_headers()
            if self.command != "HEAD":
                self.wfile.write(body)

        do_HEAD = do_GET = do_POST = do_PUT = respond

        def log_message(self, *_):
            pass

    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.02]).start()
        try:
            yield SimpleNamespace(url=f"http://127.0.0.1:{server.server_port}", requests=requests)
        finally:
            server.shutdown()
