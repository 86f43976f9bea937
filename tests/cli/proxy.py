"""A loopback proxy for the test server that logs requests and breaks some: proxy.py PORT UPSTREAM LOG [FAULT]"""
import http.client
import itertools
import socket
import struct
import sys
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

PORT, UPSTREAM, LOG = int(sys.argv[1]), sys.argv[2].removeprefix("http://"), sys.argv[3]
FAULT = sys.argv[4] if len(sys.argv) > 4 else "none"
PASSING_FAULTS = itertools.cycle(
    ["500", "none", "reset", "none", "short", "none", "503", "none", "lost-reply", "none", "none"]
)
commits_seen = set()


class Proxy(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def choose_fault(self):
        if FAULT != "mixed":
            return FAULT
        if self.command == "PUT" and "/segments/" in self.path and self.path not in commits_seen:
            commits_seen.add(self.path)
            return "lost-reply"
        return next(PASSING_FAULTS)

    def reply(self, status, headers, body, length=None):
        self.send_response_only(status)
        for name, value in headers:
            if name.lower() not in ("content-length", "transfer-encoding", "connection"):
                self.send_header(name, value)
        self.send_header("Content-Length", str(len(body) if length is None else length))
        self.end_headers()
        self.wfile.write(body)

    def reset(self):
        self.connection.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))
        self.close_connection = True

    def serve(self):
        sent = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        fault = self.choose_fault()
        with open(LOG, "a") as log:
            print(
                self.command,
                self.path,
                self.client_address[1],
                fault,
                "signed" * ("Authorization" in self.headers),
                file=log,
            )
        if fault.isdigit():
            return self.reply(int(fault), [], b"")
        if fault == "redirect":
            return self.reply(307, [("Location", f"http://{UPSTREAM}{self.path}")], b"")
        if fault == "reset":
            return self.reset()
        upstream = http.client.HTTPConnection(UPSTREAM)
        upstream.request(
            self.command,
            self.path,
            sent,
            {name: value for name, value in self.headers.items() if name != "Expect"},
        )
        response = upstream.getresponse()
        status, body = response.status, response.read()
        if fault == "ignore-condition" and status == 412:
            status, body = 200, b""
        if fault == "hide-absence" and status == 404:
            status, body = 403, b"<Error><Code>AccessDenied</Code></Error>"
        with open(f"{LOG}.bytes", "a") as log:
            print(len(body), file=log)
        if fault == "cut-listing" and "list-type" in self.path:
            body = body[:-20]
        if fault == "short" and body:
            self.reply(status, response.getheaders(), body[: len(body) // 2], len(body))
        if fault in ("short", "lost-reply"):
            return self.reset()
        self.reply(status, response.getheaders(), body)

    do_GET = do_PUT = do_DELETE = serve


ThreadingHTTPServer.request_queue_size = 128
ThreadingHTTPServer(("127.0.0.1", PORT), Proxy).serve_forever()
