"""Two hosts on one Linux machine. Each is a network namespace, and one private cable joins them."""

import os
import shutil
import signal
import socket
import subprocess
import sys
import threading
import uuid
from contextlib import ExitStack, contextmanager, suppress

import pytest

from tests.helpers import ROOT

CABLE = "cable"  # the name of the network interface, on both hosts
_SEND_A_LISTENER = """
import socket, sys
listener = socket.create_server(("127.0.0.1", int(sys.argv[1])))
socket.send_fds(socket.socket(fileno=0), [b"."], [listener.fileno()])
"""


def _ip(*arguments):
    return subprocess.run(["ip", *arguments], check=True, capture_output=True, text=True).stdout


class Host:
    """It has no route to anything but the other host."""

    def __init__(self, name, address, cleanup):
        self.name = name
        self.address = address
        self._cleanup = cleanup

    def _python(self, *arguments):
        return ["ip", "netns", "exec", self.name, sys.executable, *map(str, arguments)]

    def start(self, *arguments, folder, log, env):
        """Run Python on this host, in a session of its own. Paddle's launcher logs the environment, so it is small."""
        inherited = {key: os.environ[key] for key in ("PATH", "HOME", "LD_LIBRARY_PATH") if key in os.environ}
        with log.open("wb") as output:
            process = subprocess.Popen(
                self._python(*arguments),
                cwd=folder,
                env=inherited | {"PYTHONPATH": str(ROOT)} | env,
                stdout=output,
                stderr=subprocess.STDOUT,
                start_new_session=True,
            )
        self._cleanup.callback(process.wait)
        self._cleanup.callback(self.kill)
        return process

    def kill(self):
        """As if its power failed. Only `start` puts processes into this namespace, so they are all ours."""
        for pid in _ip("netns", "pids", self.name).split():
            with suppress(ProcessLookupError):
                os.kill(int(pid), signal.SIGKILL)

    def forward_loopback_port(self, port):
        """Let this host reach a server that listens on the tests' own loopback address, under the same address."""
        ours, theirs = socket.socketpair()
        with ours, theirs:
            subprocess.run(self._python("-c", _SEND_A_LISTENER, port), stdin=theirs, check=True)
            _, (descriptor,), _, _ = socket.recv_fds(ours, 1, 1)
        listener = self._cleanup.enter_context(socket.socket(fileno=descriptor))
        self._cleanup.callback(listener.shutdown, socket.SHUT_RDWR)  # this ends the thread's `accept`
        threading.Thread(target=_forward_connections, args=(listener, port), daemon=True).start()


def _forward_connections(listener, port):
    with suppress(OSError):
        while True:
            client, _ = listener.accept()
            threading.Thread(target=_forward_one, args=(client, port), daemon=True).start()


def _forward_one(client, port):
    with client, socket.create_connection(("127.0.0.1", port)) as server:
        replies = threading.Thread(target=_copy, args=(server, client), daemon=True)
        replies.start()
        _copy(client, server)
        replies.join()


def _copy(source, target):
    with suppress(OSError):
        while data := source.recv(1 << 16):
            target.sendall(data)
    with suppress(OSError):
        target.shutdown(socket.SHUT_WR)


@contextmanager
def two_hosts():
    """Afterward, the hosts and all their processes are gone. The machine's own network is never changed."""
    if sys.platform != "linux" or shutil.which("ip") is None:
        pytest.skip("network namespaces need Linux and the program `ip`, from iproute2")
    with ExitStack() as cleanup:
        prefix = f"ppdata-test-{uuid.uuid4().hex[:8]}"
        hosts = [Host(f"{prefix}-{number}", f"10.0.0.{number}", cleanup) for number in (1, 2)]
        try:
            for host in hosts:
                _ip("netns", "add", host.name)
                cleanup.callback(_ip, "netns", "delete", host.name)
            other_end = ["peer", "name", CABLE, "netns", hosts[1].name]
            _ip("-netns", hosts[0].name, "link", "add", "name", CABLE, "type", "veth", *other_end)
        except subprocess.CalledProcessError as error:
            pytest.skip(f"this user cannot make and join network namespaces: {error.stderr.strip()}")
        for host in hosts:
            _ip("-netns", host.name, "address", "add", f"{host.address}/24", "dev", CABLE)
            _ip("-netns", host.name, "link", "set", CABLE, "up")
            _ip("-netns", host.name, "link", "set", "lo", "up")
        yield hosts
