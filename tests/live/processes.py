import socket
import subprocess
import time
from contextlib import contextmanager, suppress
from urllib.request import urlopen


@contextmanager
def serving(command, ready_path, port=0, **popen):
    """Start a server on a free loopback port, wait until it answers, and stop it afterwards."""
    with socket.create_server(("127.0.0.1", port)) as probe:
        port = probe.getsockname()[1]
    command = [*command, "--host", "127.0.0.1", "--port", str(port)]
    with subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL, **popen) as process:
        process.port = port
        process.url = f"http://127.0.0.1:{port}"
        try:
            _wait_for(process, ready_path)
            yield process
        finally:
            process.kill()


def _wait_for(process, path):
    deadline = time.monotonic() + 120
    while time.monotonic() < deadline and process.poll() is None:
        with suppress(OSError), urlopen(process.url + path, timeout=5):
            return
        time.sleep(0.1)
    raise RuntimeError(f"this server did not start: {process.args}")
