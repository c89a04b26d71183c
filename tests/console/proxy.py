"""A reverse proxy that serves a service under a path prefix, as a deployment's would."""

import threading
from contextlib import contextmanager, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from types import SimpleNamespace

import httpx


@contextmanager
def under_prefix(server, prefix):
    """Gives something with the public `url`. A request outside the prefix gets a 502."""

    class Relay(BaseHTTPRequestHandler):
        def relay(self):
            if not self.path.startswith(f"{prefix}/"):
                return self.send_error(502)
            body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
            path, headers = self.path.removeprefix(prefix), self.headers.items()
            with (
                suppress(ConnectionError),
                service.stream(self.command, path, content=body, headers=headers) as reply,
            ):
                self.send_response_only(reply.status_code)
                for name, value in reply.headers.multi_items():
                    if name != "transfer-encoding":
                        self.send_header(name, value)
                self.end_headers()
                for piece in reply.iter_raw():
                    self.wfile.write(piece)
            return None

        do_GET = do_POST = do_PUT = do_DELETE = relay

    with (
        httpx.Client(base_url=server.url, trust_env=False, timeout=180) as service,
        ThreadingHTTPServer(("127.0.0.1", 0), Relay) as proxy,
    ):
        service.cookies.jar.set_cookie = lambda _cookie: None  # Cookies are the browser's to keep.
        threading.Thread(target=proxy.serve_forever, args=[0.01]).start()
        try:
            yield SimpleNamespace(url=f"http://127.0.0.1:{proxy.server_port}{prefix}")
        finally:
            proxy.shutdown()
