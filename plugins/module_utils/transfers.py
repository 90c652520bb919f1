"""The two ends of one transfer between probes: RDMA writes by perftest's ib_write_bw, or TCP streams."""

from __future__ import annotations

import re
import selectors
import socket
import subprocess
import threading
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import Any

PERFTEST = "ib_write_bw"
# The longest that a transfer takes to start, and to end.
PATIENCE = 60
# How long a rate is measured for.
SECONDS = 2
STREAMS = 4
# Several packets at any MTU, and enough to fill a link.
MESSAGE_BYTES = 65536
_CHECK_MESSAGES = 8
_SLOW_START_SECONDS = 0.5
_BUFFER_BYTES = 1 << 20
# The first two columns of perftest's result: the size of a message, and how many were completed.
_RESULT = re.compile(rf"^\s*{MESSAGE_BYTES}\s+([0-9]+)\s", re.MULTILINE)
_LISTENING = "0A"


class TransferError(Exception):
    pass


def listen(address: str, port: int = 0) -> socket.socket:
    return socket.create_server((address, port), family=socket.AF_INET6 if ":" in address else socket.AF_INET)


def connect(source: str, address: str, port: int) -> socket.socket:
    return socket.create_connection((address, port), PATIENCE, (source, 0))


@contextmanager
def rdma_server(end: dict[str, Any], is_timed: bool) -> Iterator[int]:
    """Yields the port of a server that is listening. `end` has the `address`, `device`, `port` and `gid_index`."""
    with listen(end["address"]) as spare:
        port = spare.getsockname()[1]
    with subprocess.Popen(
        _perftest(end, port, is_timed), stdin=subprocess.DEVNULL, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE
    ) as server:
        try:
            deadline = time.monotonic() + PATIENCE
            # It takes the first connection for its client's, so trying one would not do.
            while not _is_listening(port):
                if server.poll() is not None:
                    raise TransferError(_complaint(server.communicate()[1]))
                if time.monotonic() > deadline:
                    raise TransferError(f"{PERFTEST} did not start within {PATIENCE} s")
                time.sleep(0.02)
            yield port
        finally:
            server.kill()


def write_over_rdma(end: dict[str, Any], address: str, port: int, is_timed: bool) -> float | None:
    """Returns the rate in Mbit/s, if it is timed."""
    # Only later releases of perftest have the option, so it is given where nothing else would work.
    source = [] if _is_routed_from(end["address"], address) else [f"--bind_source_ip={end['address']}"]
    command = [*_perftest(end, port, is_timed), *source, address]
    try:
        done = subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True, timeout=PATIENCE, check=False)
    except subprocess.TimeoutExpired:
        raise TransferError(f"{PERFTEST} did not finish within {PATIENCE} s") from None
    result = _RESULT.search(done.stdout.decode(errors="replace"))
    if done.returncode or not result:
        raise TransferError(_complaint(done.stderr))
    if not int(result[1]):
        raise TransferError(f"no write was completed within {SECONDS} s")
    # Its own figure is 0 whenever a busy machine keeps it from measuring the processor's clock.
    return _megabits(int(result[1]) * MESSAGE_BYTES, SECONDS) if is_timed else None


def receive_streams(listener: socket.socket) -> float:
    """Returns the rate in Mbit/s at which `send_streams` delivers."""
    listener.settimeout(PATIENCE)
    with ExitStack() as stack:
        selector = stack.enter_context(selectors.DefaultSelector())
        streams = [stack.enter_context(listener.accept()[0]) for _stream in range(STREAMS)]
        for stream in streams:
            selector.register(stream, selectors.EVENT_READ, stream)
        _drain(selector, _SLOW_START_SECONDS)
        return _drain(selector, SECONDS)


@contextmanager
def send_streams(source: str, address: str, port: int) -> Iterator[None]:
    """Sends as fast as it can until the block ends."""

    def send(stream: socket.socket) -> None:
        zeros = bytes(_BUFFER_BYTES)
        # The receiver ends it.
        with suppress(OSError):
            while True:
                stream.sendall(zeros)

    def stop(stream: socket.socket, sender: threading.Thread) -> None:
        with suppress(OSError):
            stream.shutdown(socket.SHUT_RDWR)
        sender.join()

    with ExitStack() as stack:
        # All connect first, since a full link drops the packets that open a connection.
        streams = [stack.enter_context(connect(source, address, port)) for _one in range(STREAMS)]
        for stream in streams:
            sender = threading.Thread(target=send, args=(stream,), daemon=True)
            sender.start()
            stack.callback(stop, stream, sender)
        yield


def _drain(selector: selectors.BaseSelector, seconds: float) -> float:
    buffer, total, start = bytearray(_BUFFER_BYTES), 0, time.monotonic()
    while (left := start + seconds - time.monotonic()) > 0:
        for key, _events in selector.select(left):
            # With this flag the kernel counts the bytes, and does not copy them.
            size = key.data.recv_into(buffer, 0, socket.MSG_TRUNC)
            if not size:
                raise TransferError("the sender has stopped")
            total += size
    return _megabits(total, time.monotonic() - start)


def _megabits(size: int, seconds: float) -> float:
    return round(size * 8 / seconds / 1e6, 2)


def _perftest(end: dict[str, Any], port: int, is_timed: bool) -> list[str]:
    return [
        *(PERFTEST, f"--ib-dev={end['device']}", f"--ib-port={end['port']}", f"--gid-index={end['gid_index']}"),
        *(f"--port={port}", f"--size={MESSAGE_BYTES}", "--CPU-freq"),
        *([f"--duration={SECONDS}", "--margin=0"] if is_timed else [f"--iters={_CHECK_MESSAGES}"]),
        *(["--ipv6", "--ipv6-addr"] if ":" in end["address"] else []),
    ]


def _is_routed_from(source: str, address: str) -> bool:
    """Returns whether a socket that is not bound would send from `source`. With the chained plugin sbr, it does not."""
    family = socket.AF_INET6 if ":" in address else socket.AF_INET
    with socket.socket(family, socket.SOCK_DGRAM) as unbound:
        # That only looks the route up.
        return not unbound.connect_ex((address, 1)) and unbound.getsockname()[0] == source


def _is_listening(port: int) -> bool:
    for table in Path("/proc/thread-self/net").glob("tcp*"):
        rows = (line.split() for line in table.read_text().splitlines())
        if any(row[1].endswith(f":{port:04X}") and row[3] == _LISTENING for row in rows):
            return True
    return False


def _complaint(errors: bytes) -> str:
    return f"{PERFTEST}: {' '.join(errors.decode(errors='replace').split())[:200] or 'it gave no result'}"
