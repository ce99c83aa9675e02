"""A real MinIO, and a proxy in front of it through which a case watches and spoils requests.

Both listen on loopback only.
"""

import contextlib
import hashlib
import hmac
import http.client
import http.server
import os
import random
import socket
import ssl
import subprocess
import tempfile
import threading
import time
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import parse_qsl, quote, unquote, urlencode
from xml.etree import ElementTree

HOST = "127.0.0.1"
REGION = "eu-test-1"
KEY_ID = "QUERNTESTKEYID"
SECRET = "quern/test+secret-of-the-key"
PATIENCE_SECONDS = 300


def wait_until(condition):
    deadline = time.monotonic() + PATIENCE_SECONDS
    while not condition():
        if time.monotonic() > deadline:
            raise TimeoutError(f"gave up waiting for {condition}")
        time.sleep(0.02)


def free_port():
    """Below those that the system hands out, so that nobody takes it during a restart."""
    while True:
        port = random.randrange(20000, 30000)
        with contextlib.suppress(OSError), socket.create_server((HOST, port)):
            return port


@dataclass
class Request:
    method: str
    target: str
    headers: dict
    body: bytes

    @property
    def key(self):
        return unquote("".join(self.target.partition("?")[0].split("/", 2)[2:]))

    @property
    def kind(self):
        query = dict(parse_qsl(self.target.partition("?")[2], keep_blank_values=True))
        if self.method == "GET" and query.keys() & {"uploads", "uploadId"}:
            return "list-uploads"
        if "uploadId" in query:
            return {"PUT": "part", "POST": "complete", "DELETE": "abort"}[self.method]
        if "uploads" in query:
            return "begin"
        return "list" if "list-type" in query else self.method.lower()


@dataclass
class Answer:
    status: int
    headers: dict
    body: bytes
    cut_at: int | None = None  # the connection ends after this much of the body
    stalls: bool = False  # or rather, it goes silent there


def complaint(status, code, message="As the test wants"):
    body = f"<Error><Code>{code}</Code><Message>{message}</Message></Error>"
    return Answer(status, {}, body.encode())


class Minio:
    def __init__(self, **settings):
        self.settings = settings
        self.folder = tempfile.TemporaryDirectory(prefix="minio-")
        self.data = Path(self.folder.name, "data")
        self.port = free_port()
        self.start()

    def start(self):
        self.process = subprocess.Popen(
            ["minio", "server", "--quiet", "--address", f"{HOST}:{self.port}", self.data],
            env={
                "PATH": os.environ["PATH"],
                "HOME": self.folder.name,
                "MINIO_UPDATE": "off",
                "MINIO_BROWSER": "off",
                "MINIO_CI_CD": "on",
                "MINIO_SITE_REGION": REGION,
                "MINIO_ROOT_USER": KEY_ID,
                "MINIO_ROOT_PASSWORD": SECRET,
                **self.settings,
            },
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
        )
        wait_until(self.is_ready)

    def is_ready(self):
        assert self.process.poll() is None, "MinIO has ended"
        with contextlib.suppress(OSError, http.client.HTTPException):
            return self.call("GET", "/").status == 200

    def kill(self):
        self.process.kill()
        self.process.wait()

    def close(self):
        self.kill()
        self.folder.cleanup()

    def send(self, request):
        with contextlib.closing(http.client.HTTPConnection(HOST, self.port)) as connection:
            connection.request(request.method, request.target, request.body, request.headers)
            answer = connection.getresponse()
            headers = {name.lower(): value for name, value in answer.getheaders()}
            return Answer(answer.status, headers, answer.read())

    def call(self, method, path, body=b"", query=(), service="s3", extra=()):
        """Signs for itself, so that what a case sets up and checks owes nothing to quern."""
        now = time.strftime("%Y%m%dT%H%M%SZ", time.gmtime())
        digest = hashlib.sha256(body).hexdigest()
        headers = {"host": f"{HOST}:{self.port}", "x-amz-content-sha256": digest, "x-amz-date": now}
        headers = dict(sorted((headers | dict(extra)).items()))
        path, query = quote(path), urlencode(sorted(dict(query).items()), quote_via=quote)
        names, lines = ";".join(headers), [f"{name}:{value}" for name, value in headers.items()]
        canonical = "\n".join([method, path, query, *lines, "", names, digest]).encode()
        scope = f"{now[:8]}/{REGION}/{service}/aws4_request"
        statement = f"AWS4-HMAC-SHA256\n{now}\n{scope}\n{hashlib.sha256(canonical).hexdigest()}"
        key = f"AWS4{SECRET}".encode()
        for link in [*scope.split("/"), statement]:
            key = hmac.digest(key, link.encode(), "sha256")
        headers["authorization"] = (
            f"AWS4-HMAC-SHA256 Credential={KEY_ID}/{scope},"
            f"SignedHeaders={names},Signature={key.hex()}"
        )
        if service == "sts":
            headers["content-type"] = "application/x-www-form-urlencoded"
        return self.send(Request(method, f"{path}?{query}", headers, body))

    def demand(self, *arguments, **named):
        answer = self.call(*arguments, **named)
        assert answer.status < 300, answer
        return answer.body

    def temporary_credentials(self):
        body = self.demand("POST", "/", b"Action=AssumeRole&Version=2011-06-15", service="sts")
        names = "AccessKeyId", "SecretAccessKey", "SessionToken"
        return [ElementTree.fromstring(body).findtext(".//{*}" + name) for name in names]

    def pending_uploads(self):
        """From its disk, since it forgets to list them when it restarts."""
        return set(self.data.glob(".minio.sys/multipart/*/*"))


class Relay(http.server.BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def handle(self):
        self.server.connections.append(self.client_address)
        with contextlib.suppress(OSError, http.client.HTTPException):
            super().handle()

    def relay(self):
        headers = {name.lower(): value for name, value in self.headers.items()}
        headers.pop("expect", None)
        body = self.rfile.read(int(headers.get("content-length", 0)))
        if len(body) < int(headers.get("content-length", 0)):
            raise ConnectionError
        request = Request(self.command, self.requestline.split()[1], headers, body)
        self.server.requests.append(request)
        answer = self.server.meddle(request)
        if answer is None:
            raise ConnectionError
        self.send_response_only(answer.status)
        answer.headers.pop("transfer-encoding", None)
        if request.method != "HEAD":
            answer.headers["content-length"] = len(answer.body)
        for name, value in ({"content-length": 0} | answer.headers).items():
            self.send_header(name, value)
        self.end_headers()
        if request.method != "HEAD":
            self.wfile.write(answer.body[: answer.cut_at])
        if answer.stalls:
            self.server.closing.wait()
        self.close_connection = answer.cut_at is not None

    do_GET = do_HEAD = do_PUT = do_POST = do_DELETE = relay


class Proxy(http.server.ThreadingHTTPServer):
    """`meddle` turns a Request into an Answer, or into None to drop the connection."""

    request_queue_size = 64

    def __init__(self, minio, certificate=None):
        super().__init__((HOST, 0), Relay)
        self.meddle = minio.send
        self.requests, self.connections = [], []
        self.closing = threading.Event()
        self.url = f"{'https' if certificate else 'http'}://{HOST}:{self.server_port}"
        if certificate:
            context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
            context.load_cert_chain(*certificate)
            self.socket = context.wrap_socket(self.socket, server_side=True)
        threading.Thread(target=self.serve_forever, args=[0.01]).start()

    def close(self):
        self.closing.set()
        self.shutdown()
        self.server_close()

    def seen(self, kind):
        return [request for request in self.requests if request.kind == kind]
