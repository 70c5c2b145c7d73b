import os
import signal
import socket
import subprocess
import time
from contextlib import contextmanager, suppress
from urllib.request import urlopen


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]


def serving(command, ready_path, port=None, **popen):
    """Start a server on a free loopback port, wait until it answers, and stop it afterwards."""
    port = port or free_port()
    return running([*command, "--host", "127.0.0.1", "--port", str(port)], ready_path, port, **popen)


@contextmanager
def running(command, ready_path, port, **popen):
    quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
    with subprocess.Popen(command, start_new_session=True, **quiet | popen) as process:
        process.port = port
        process.url = f"http://127.0.0.1:{port}"
        try:
            _wait_for(process, ready_path)
            yield process
        finally:
            with suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)  # with the processes that it has started


def _wait_for(process, path):
    deadline = time.monotonic() + 120
    while time.monotonic() < deadline and process.poll() is None:
        with suppress(OSError), urlopen(process.url + path, timeout=5):
            return
        time.sleep(0.1)
    raise RuntimeError(f"this server did not start: {process.args}")
