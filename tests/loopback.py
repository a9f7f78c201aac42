"""A web server on 127.0.0.1 that stands in for the hosts of the datasets."""

import base64
import hashlib
import threading
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

WEB_PAGE = b"<!DOCTYPE html><html><body>Too many users have viewed this file.</body></html>"


@dataclass
class Host:
    files: dict[str, bytes]
    account: tuple[str, str] | None = None
    """If set, the host admits only wget with this user and password, as PhysioNet does."""
    cut_short: set[str] = field(default_factory=set)
    """Files whose connection is dropped halfway."""
    served: list[str] = field(default_factory=list)
    wrong_logins: int = 0
    url: str = ""
    on_request: Callable[[], None] = lambda: None


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        host = self.server.host
        host.on_request()
        name = self.path.removeprefix("/files/1.0/")
        status = self._refusal(host) or (200 if name in host.files else 404)
        body = host.files[name] if status == 200 else b""
        if status == 200:
            host.served.append(name)
        self.send_response(status)
        if status == 401:
            self.send_header("WWW-Authenticate", 'Basic realm="files"')
        self.send_header("Content-Length", str(len(body)))
        self.send_header("Connection", "close")
        self.end_headers()
        self.wfile.write(body[: len(body) // 2] if name in host.cut_short else body)

    def _refusal(self, host: Host) -> int | None:
        if host.account is None:
            return None
        if not self.headers["User-Agent"].startswith("Wget/"):
            return 403
        login = self.headers["Authorization"]
        if login == "Basic " + base64.b64encode(":".join(host.account).encode()).decode():
            return None
        host.wrong_logins += login is not None
        return 401

    def log_message(self, *_):
        pass


@contextmanager
def serve(files: Mapping[str, bytes], **behaviour) -> Iterator[Host]:
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        url = f"http://127.0.0.1:{server.server_port}/files/1.0"
        server.host = Host(dict(files), url=url, **behaviour)
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        try:
            yield server.host
        finally:
            server.shutdown()


def sha256(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()


def with_checksums(files: Mapping[str, bytes]) -> dict[str, bytes]:
    """`files`, and the list of their checksums that a PhysioNet project has at its root."""
    lines = [f"{sha256(content)} {name}\n" for name, content in files.items()]
    return {**files, "SHA256SUMS.txt": "".join(lines).encode()}
