"""A stand-in for Zenodo on the loopback address.

zenodo-get cannot be told another address, so this is an HTTPS proxy that answers every request itself, with a
certificate of its own, and forwards nothing.
"""

import hashlib
import json
import re
import ssl
import threading
from collections import defaultdict
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import quote, unquote

import trustme


class Zenodo(ThreadingHTTPServer):
    """Serves `records`, {number: {key: bytes}}. Each of `faults[key or number]` spoils one request for it."""

    def __init__(self, folder):
        super().__init__(("127.0.0.1", 0), _Handler)
        authority = trustme.CA()
        authority.cert_pem.write_to_path(folder / "authority.pem")
        self.tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        authority.issue_cert("zenodo.org").configure_cert(self.tls)
        proxy = f"http://127.0.0.1:{self.server_port}"
        self.environment = {"HTTPS_PROXY": proxy, "https_proxy": proxy, "NO_PROXY": "", "no_proxy": ""}
        self.environment["SSL_CERT_FILE"] = str(folder / "authority.pem")
        self.clear()
        threading.Thread(target=self.serve_forever, args=(0.05,), daemon=True).start()

    def clear(self):
        self.records, self.latest, self.faults = {}, {}, defaultdict(list)
        self.requests, self.downloads, self.agents = [], [], []

    def describe(self, number):
        files = [
            {
                "key": key,
                "size": len(content),
                "checksum": f"md5:{hashlib.md5(content).hexdigest()}",
                "links": {"self": f"https://zenodo.org/api/records/{number}/files/{quote(key, '/()')}/content"},
            }
            for key, content in self.records[number].items()
        ]
        metadata = {"title": "A stand-in", "access_right": "open" if files else "restricted"}
        return json.dumps({"id": number, "metadata": metadata, "files": files}).encode()


class _Handler(BaseHTTPRequestHandler):
    def do_CONNECT(self):
        self.send_response(200)
        self.end_headers()
        with self.server.tls.wrap_socket(self.connection, server_side=True) as tunnel:
            _Handler(tunnel, self.client_address, self.server)

    def do_GET(self):
        zenodo = self.server
        zenodo.requests.append(self.path)
        zenodo.agents.append(self.headers["User-Agent"])
        number, latest, key = re.fullmatch(
            r"/api/records/(\d+)(?:(/versions/latest)|/files/(.+)/content)?", unquote(self.path)
        ).groups()
        number = zenodo.latest.get(int(number)) if latest else int(number)
        if number not in zenodo.records:
            return self._answer(404, b"{}")
        faults = zenodo.faults[key or number]
        fault = faults.pop(0) if faults else None
        if fault == "limited":
            return self._answer(429, b"{}")
        if key is None:
            return self._answer(200, zenodo.describe(number))
        zenodo.downloads.append(key)
        content = zenodo.records[number][key]
        sent = {"cut": content[: len(content) // 2], "damaged": content[::-1]}.get(fault, content)
        return self._answer(200, sent, len(content))

    def _answer(self, status, body, length=None):
        self.send_response(status)
        self.send_header("Content-Length", str(length or len(body)))
        # The real one sends this with success too, where it must not be acted on.
        self.send_header("Retry-After", "0" if status == 429 else "60")
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *_):
        pass
