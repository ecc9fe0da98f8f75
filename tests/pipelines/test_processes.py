import select
import socket
import subprocess
import sys

import pytest

from fmixbert.core.errors import InputError
from fmixbert.pipelines import processes

COMMAND = """
import pathlib, sys
from fmixbert.pipelines import processes

processes.start_fork_server = lambda: False
command = ["sh", "-ec", "", sys.argv[1], "--function_to_execute", "none", "--executor_input", "{}"]
processes.Tasks({}, pathlib.Path.cwd()).run(command)
"""
TASK = """
import socket, time
with socket.create_connection({address}):
    time.sleep(600)
"""


def test_a_killed_command_takes_its_task_along(tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as server:
        server.settimeout(300)
        task = TASK.format(address=server.getsockname())
        with subprocess.Popen([sys.executable, "-c", COMMAND, task], cwd=tmp_path) as command:
            try:
                connection, _ = server.accept()
                assert not select.select([connection], [], [], 0.2)[0]
            finally:
                command.kill()
    with connection:
        connection.settimeout(60)
        assert connection.recv(1) == b""  # The task's end closed it.


def test_windows_is_refused_in_one_sentence(monkeypatch):
    monkeypatch.setattr(processes.platform, "system", lambda: "Windows")
    with pytest.raises(InputError, match="under WSL"):
        processes.start_fork_server.__wrapped__()
