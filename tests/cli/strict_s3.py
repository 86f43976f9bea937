"""A bucket in memory, on loopback, that is as strict as Amazon's where MinIO is not.

It works out each signature from the decoded request, and hands out short pages whose tokens hold +, / and =.
Each request is logged as a line of JSON. The keys and the region come from the AWS variables.
"""
import argparse
import base64
import calendar
import hashlib
import hmac
import json
import os
import re
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from urllib.parse import parse_qsl, quote, quote_plus, unquote

ACCESS_KEY, SECRET_KEY = os.environ["AWS_ACCESS_KEY_ID"], os.environ["AWS_SECRET_ACCESS_KEY"]
SESSION_TOKEN, REGION = os.environ.get("AWS_SESSION_TOKEN"), os.environ["AWS_REGION"]
AUTHORIZATION = re.compile(r"AWS4-HMAC-SHA256 Credential=(\S+), ?SignedHeaders=(\S+), ?Signature=(\w+)")
PAGE_SIZE = 2
TOKEN_START = b"\xfb\xef\xbe\xff\xff\xff"  # "++++////" in base64
objects = {}
one_at_a_time = threading.Lock()


class Refusal(Exception):
    """Its arguments are the status and the error code."""


def require(condition, status, code):
    if not condition:
        raise Refusal(status, code)


def element(name, *content):
    return f"<{name}>{''.join(map(str, content))}</{name}>"


def etag_of(content):
    return f'"{hashlib.md5(content).hexdigest()}"'


def token_for(key):
    # The filler makes the length one that base64 must pad.
    raw = TOKEN_START + key.encode()
    return base64.b64encode(raw + b"\0" * ((1 - len(raw)) % 3)).decode()


def key_in(token):
    require(re.fullmatch(r"\+{4}/{4}[\w+/]*==", token), 400, "InvalidArgument")
    return base64.b64decode(token).removeprefix(TOKEN_START).rstrip(b"\0").decode()


def listing(query):
    after = (
        key_in(query["continuation-token"]) if "continuation-token" in query else query.get("start-after", "")
    )
    keys = sorted(key for key in objects if key.startswith(query["prefix"]) and key > after)
    parts = [element("EncodingType", "url"), element("IsTruncated", str(len(keys) > PAGE_SIZE).lower())]
    if len(keys) > PAGE_SIZE:
        parts.append(element("NextContinuationToken", token_for(keys[PAGE_SIZE - 1])))
    for key in keys[:PAGE_SIZE]:
        content, modified = objects[key]
        fields = {
            "Key": quote_plus(key, safe="/"),
            "LastModified": time.strftime("%Y-%m-%dT%H:%M:%S.000Z", modified),
            "ETag": etag_of(content),
            "Size": len(content),
        }
        parts.append(element("Contents", *(element(*field) for field in fields.items())))
    return element("ListBucketResult", *parts).encode()


class Bucket(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def expected_signature(self, path, query, names, scope):
        canonical = [
            self.command,
            quote(path),
            "&".join(f"{name}={quote(value, safe='')}" for name, value in sorted(query.items())),
            *(
                f"{name}:{','.join(' '.join(value.split()) for value in self.headers.get_all(name))}"
                for name in names
            ),
            "",
            ";".join(names),
            self.headers["x-amz-content-sha256"],
        ]
        digest = hashlib.sha256("\n".join(canonical).encode()).hexdigest()
        key = f"AWS4{SECRET_KEY}".encode()
        for part in [*scope.split("/"), f"AWS4-HMAC-SHA256\n{self.headers['x-amz-date']}\n{scope}\n{digest}"]:
            key = hmac.digest(key, part.encode(), "sha256")
        return key.hex()

    def authenticate(self, path, query, body):
        given = AUTHORIZATION.fullmatch(self.headers.get("Authorization", ""))
        require(given, 403, "AccessDenied")
        date, names = self.headers["x-amz-date"], sorted(given[2].split(";"))
        scope = f"{date[:8]}/{REGION}/s3/aws4_request"
        require(given[1] == f"{ACCESS_KEY}/{scope}", 400, "AuthorizationHeaderMalformed")
        token = self.headers["x-amz-security-token"]
        if options.token_file:
            require(token == Path(options.token_file).read_text().strip(), 400, "ExpiredToken")
        else:
            require(token == SESSION_TOKEN, 400, "InvalidToken")
        must_be_signed = {
            name.lower() for name in self.headers if re.match("(?i)host|content-md5|x-amz-", name)
        }
        require(must_be_signed <= set(names), 403, "AccessDenied")
        host = "bucket.localhost" if options.virtual else "127.0.0.1"
        require(self.headers["Host"] == f"{host}:{options.port}", 400, "InvalidURI")
        payloads = ("UNSIGNED-PAYLOAD", hashlib.sha256(body).hexdigest())
        require(self.headers["x-amz-content-sha256"] in payloads, 400, "XAmzContentSHA256Mismatch")
        require(given[3] == self.expected_signature(path, query, names, scope), 403, "SignatureDoesNotMatch")
        signed_at = calendar.timegm(time.strptime(date, "%Y%m%dT%H%M%SZ"))
        require(abs(signed_at - self.now()) < 900, 403, "RequestTimeTooSkewed")

    def put(self, key, body):
        require(base64.b64decode(self.headers["Content-MD5"]) == hashlib.md5(body).digest(), 400, "BadDigest")
        require(not options.no_conditions or "If-None-Match" not in self.headers, 501, "NotImplemented")
        require(key not in objects or "If-None-Match" not in self.headers, 412, "PreconditionFailed")
        objects[key] = body, time.gmtime()
        return 200, {"ETag": etag_of(body)}, b""

    def get(self, key):
        require(key in objects, 404, "NoSuchKey")
        content = objects[key][0]
        first, last = map(int, self.headers["Range"].removeprefix("bytes=").split("-"))
        require(first < len(content), 416, "InvalidRange")
        part = content[first : last + 1]
        return (
            206,
            {
                "ETag": etag_of(content),
                "Content-Range": f"bytes {first}-{first + len(part) - 1}/{len(content)}",
            },
            part,
        )

    def answer(self, body):
        path, _, query = self.path.partition("?")
        path, query = unquote(path), dict(parse_qsl(query, keep_blank_values=True))
        self.authenticate(path, query, body)
        if options.virtual:
            path = "/bucket" + path
        if options.stall:
            options.stall = False
            time.sleep(1.1)
            raise Refusal(503, "SlowDown")
        require(path.startswith(f"{options.path}/bucket/"), 404, "NoSuchBucket")
        key = path.removeprefix(f"{options.path}/bucket/")
        if self.command == "PUT":
            return self.put(key, body)
        if self.command == "DELETE":
            objects.pop(key, None)
            return 204, {}, b""
        return self.get(key) if key else (200, {}, listing(query))

    def serve(self):
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        with one_at_a_time, open(options.log, "a") as log:
            try:
                status, headers, reply = self.answer(body)
            except Refusal as refusal:
                status, code = refusal.args
                # Real servers quote what they were sent, too.
                message = element(
                    "Message", self.headers["Authorization"], self.headers["x-amz-security-token"]
                )
                headers, reply = {}, element("Error", element("Code", code), message).encode()
            date, agent = self.headers["x-amz-date"], self.headers["User-Agent"]
            request = {"method": self.command, "target": self.path, "date": date, "agent": agent}
            print(json.dumps({**request, "status": status}), file=log)
        self.send_response_only(status)
        for name, value in {
            **headers,
            "Date": self.date_time_string(self.now()),
            "Content-Length": len(reply),
        }.items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(reply)

    def now(self):
        return time.time() + options.clock

    do_GET = do_PUT = do_DELETE = serve


parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("port", type=int)
parser.add_argument("log")
parser.add_argument("--path", default="", help="the path of the endpoint, not encoded")
parser.add_argument("--clock", type=int, default=0, help="seconds by which the server's clock is ahead")
parser.add_argument("--stall", action="store_true", help="refuse the first request, after more than a second")
parser.add_argument("--token-file", help="holds the one session token that has not expired")
parser.add_argument("--virtual", action="store_true", help="take the bucket from the host's name")
parser.add_argument("--no-conditions", action="store_true", help="answer If-None-Match with 501")
options = parser.parse_args()
ThreadingHTTPServer.request_queue_size = 128
ThreadingHTTPServer(("127.0.0.1", options.port), Bucket).serve_forever()
