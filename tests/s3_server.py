"""A real S3 server, SeaweedFS, behind a proxy that can delay and spoil its replies. Everything binds to loopback.

In a test, use the fixture `s3`. It also points fsspec and child processes at the proxy, with made-up keys:

    def test_something(s3, tmp_path):
        url = s3.upload(tmp_path / "shards")  # such as s3://data/1
        s3.proxy.fail("cut", times=3, matching=".tar")

`make .envs/s3/installed` installs the server. PPDATA_WEED may name another copy of its program, `weed`.
"""

import itertools
import json
import os
import socket
import subprocess
import threading
import time
from contextlib import ExitStack, closing, contextmanager, suppress
from dataclasses import dataclass
from http.client import HTTPConnection, HTTPException
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

LOOPBACK = "127.0.0.1"
BUCKET = "data"
ACCESS_KEY = "made-up-access-key"
SECRET_KEY = "made-up-secret-key"
WEED = Path(os.environ.get("PPDATA_WEED") or Path(__file__).resolve().parent.parent / ".envs/s3/bin/weed")
_SERVICES = ("master", "volume", "filer", "s3")
_SECONDS_TO_START = 120
_ERRORS = {"throttle": (503, "SlowDown"), "error": (500, "InternalError"), "deny": (403, "AccessDenied")}


def client_environment(endpoint):
    """With these variables, a client asks only `endpoint`, and never looks for other keys."""
    return {
        "AWS_ENDPOINT_URL": endpoint,
        "AWS_ACCESS_KEY_ID": ACCESS_KEY,
        "AWS_SECRET_ACCESS_KEY": SECRET_KEY,
        "AWS_DEFAULT_REGION": "us-east-1",
        "AWS_EC2_METADATA_DISABLED": "true",
        "AWS_CONFIG_FILE": os.devnull,
        "AWS_SHARED_CREDENTIALS_FILE": os.devnull,
        "AWS_MAX_ATTEMPTS": "1",  # so that faults reach our own code
        "no_proxy": "*",
    }


class S3Server:
    def __init__(self, folder):
        self._folder = Path(folder)
        self._process = None
        self._upload_numbers = itertools.count(1)
        self._ports = _free_ports([f"{service}.port{kind}" for service in _SERVICES for kind in ("", ".grpc")])
        self.port = self._ports["s3.port"]
        self.proxy = None

    def start(self):
        """Also after `stop`, with the same port and objects."""
        from botocore.exceptions import BotoCoreError, ClientError

        self._folder.mkdir(parents=True, exist_ok=True)
        credentials = [{"accessKey": ACCESS_KEY, "secretKey": SECRET_KEY}]
        identity = {"name": "tests", "credentials": credentials, "actions": ["Admin", "Read", "List", "Write"]}
        (self._folder / "s3.json").write_text(json.dumps({"identities": [identity]}), "utf-8")
        command = [WEED, "server", "-s3", "-dir=.", "-s3.config=s3.json", f"-ip={LOOPBACK}", f"-ip.bind={LOOPBACK}"]
        command += ["-master.telemetry=false", "-s3.port.iceberg=0", "-volume.max=100", "-volume.minFreeSpace=0"]
        command += ["-master.volumeSizeLimitMB=2000", "-master.raftHashicorp"]
        command += ["-filer.localSocket=filer.sock", "-s3.localSocket=s3.sock"]
        command += [f"-{name}={port}" for name, port in self._ports.items()]
        log_path = self._folder / "server.log"
        with log_path.open("ab") as log:
            self._process = subprocess.Popen(command, cwd=self._folder, stdout=log, stderr=log)
        self.client = self.client_for(f"http://{LOOPBACK}:{self.port}")
        deadline = time.monotonic() + _SECONDS_TO_START
        while self._process.poll() is None and time.monotonic() < deadline:
            with suppress(BotoCoreError, ClientError):
                if not self.client.list_buckets().get("Buckets"):
                    self.client.create_bucket(Bucket=BUCKET)
                self.put("ready", bytes(1 << 16))
                return
            time.sleep(0.2)
        self.stop()
        raise RuntimeError(f"The S3 server did not start:\n{log_path.read_text('utf-8')[-3000:]}")

    def stop(self):
        self._process.kill()
        self._process.wait()

    def client_for(self, endpoint):
        import botocore.session
        from botocore.config import Config
        from botocore.handlers import add_expect_header

        config = Config(signature_version="s3v4", retries={"total_max_attempts": 1}, proxies={})
        keys = {"aws_access_key_id": ACCESS_KEY, "aws_secret_access_key": SECRET_KEY}
        session = botocore.session.Session()
        # With the header `Expect`, older releases of botocore hang in the request after an empty upload.
        session.unregister("before-call.s3", add_expect_header)
        return session.create_client("s3", "us-east-1", endpoint_url=endpoint, config=config, **keys)

    def put(self, key, content):
        """`key` may also be a whole URL."""
        self.client.put_object(Bucket=BUCKET, Key=_key_of(key), Body=content)

    def delete(self, key):
        self.client.delete_object(Bucket=BUCKET, Key=_key_of(key))

    def upload(self, folder):
        """Copy a folder to a new place in the bucket, and return the URL of that place."""
        url = f"s3://{BUCKET}/{next(self._upload_numbers)}"
        for path in sorted(Path(folder).rglob("*")):
            if path.is_file():
                self.put(f"{url}/{path.relative_to(folder).as_posix()}", path.read_bytes())
        return url

    def signed_url(self, key):
        client = self.client_for(self.proxy.endpoint)
        return client.generate_presigned_url("get_object", {"Bucket": BUCKET, "Key": _key_of(key)})


@dataclass
class _Fault:
    kind: str
    times: float
    matching: str
    method: str


class Proxy(ThreadingHTTPServer):
    """`requests` has the method, the path and the bytes sent of each request that was answered in full."""

    request_queue_size = 512

    def __init__(self, server_port, address=LOOPBACK):
        """A test that makes network namespaces may give the address of one of its own interfaces."""
        super().__init__((address, 0), _Handler)
        self.upstream_port = server_port
        self.endpoint = f"http://{address}:{self.server_port}"
        self._lock = threading.Lock()
        self.reset()

    def reset(self):
        self.delay = 0  # seconds, for each request
        self.requests = []
        self.faults_done = 0
        self._faults = []

    def fail(self, kind, times=float("inf"), matching="", method="GET"):
        """Spoil the next requests whose path has the text `matching`.

        `kind` is throttle, error or deny, which are error replies. Or it is drop (no reply), cut (half a reply), or
        hang (no reply until the client gives up).
        """
        self._faults.append(_Fault(kind, times, matching, method))

    def bytes_sent(self, matching=""):
        return sum(size for _, path, size in self.requests if matching in path)

    def take_fault(self, method, path):
        with self._lock:
            for fault in self._faults:
                if fault.times > 0 and fault.matching in path and fault.method == method:
                    fault.times -= 1
                    self.faults_done += 1
                    return fault.kind
        return None

    def handle_error(self, request, client_address):
        """Clients hang up whenever a worker ends."""

    @contextmanager
    def running(self):
        threading.Thread(target=self.serve_forever, args=[0.05], daemon=True).start()
        with self:
            try:
                yield self
            finally:
                self.shutdown()


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def do_GET(self):
        time.sleep(self.server.delay)
        fault = self.server.take_fault(self.command, self.path)
        if fault in _ERRORS:
            status, code = _ERRORS[fault]
            body = f"<Error><Code>{code}</Code><Message>{code}</Message></Error>".encode()
            self._send_head(status, [("Content-Length", len(body))])
            self.wfile.write(b"" if self.command == "HEAD" else body)
            return
        if fault == "hang":
            self.rfile.read(1)
        if fault in ("hang", "drop"):
            self._hang_up()
            return
        try:
            self._forward(is_cut=fault == "cut")
        except (OSError, HTTPException):
            self._hang_up()

    do_HEAD = do_GET

    def _forward(self, is_cut):
        with closing(HTTPConnection(LOOPBACK, self.server.upstream_port)) as upstream:
            upstream.request(self.command, self.path, headers=dict(self.headers))  # the signature covers `Host`
            reply = upstream.getresponse()
            body = reply.read()
        headers = [(name, value) for name, value in reply.getheaders() if name != "Transfer-Encoding"]
        if reply.getheader("Content-Length") is None:
            headers.append(("Content-Length", len(body)))
        self._send_head(reply.status, headers)
        if is_cut:
            self.wfile.write(body[: len(body) // 2])
            self._hang_up()
            return
        self.server.requests.append((self.command, self.path, len(body)))
        self.wfile.write(body)

    def _send_head(self, status, headers):
        self.send_response_only(status)
        for name, value in headers:
            self.send_header(name, value)
        self.end_headers()

    def _hang_up(self):
        self.close_connection = True
        with suppress(OSError):
            self.connection.shutdown(socket.SHUT_RDWR)  # closing is not enough, since a forked worker has a copy


@contextmanager
def running_s3(folder):
    """The server, with a proxy in its attribute `proxy`."""
    server = S3Server(folder)
    server.start()
    try:
        with Proxy(server.port).running() as server.proxy:
            yield server
    finally:
        server.stop()


def _key_of(key_or_url):
    return key_or_url.removeprefix(f"s3://{BUCKET}/")


def _free_ports(names):
    with ExitStack() as stack:
        return {name: stack.enter_context(socket.create_server((LOOPBACK, 0))).getsockname()[1] for name in names}
