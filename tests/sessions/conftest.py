import http.server
import threading
from types import SimpleNamespace

import pytest


@pytest.fixture
def mailbox(monkeypatch):
    """A server on loopback for the example's tool. While `holding` is set, it receives but does not reply."""
    box = SimpleNamespace(keys=[], holding=False)
    closing = threading.Event()

    class Handler(http.server.BaseHTTPRequestHandler):
        def do_POST(self):
            self.rfile.read(int(self.headers["Content-Length"]))
            box.keys.append(self.headers["Idempotency-Key"])
            if box.holding:
                closing.wait()
                return
            self.send_response(200)
            self.end_headers()
            self.wfile.write(b"message-1")

        def log_message(self, *_):
            pass

    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
        monkeypatch.setenv("REPORT_URL", f"http://127.0.0.1:{server.server_port}")
        yield box
        closing.set()
        server.shutdown()
