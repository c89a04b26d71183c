"""A PostgreSQL server of the tests' own, on loopback."""

import os
import secrets
import shutil
import socket
import subprocess
import tempfile
from contextlib import suppress
from importlib.util import find_spec
from itertools import count
from pathlib import Path


def programs() -> Path | None:
    """The folder of the server's programs, if they and the driver are installed."""
    debian = sorted(Path("/usr/lib/postgresql").glob("*/bin/initdb"))
    found = shutil.which("initdb") or (debian[-1] if debian else None)
    return Path(found).resolve().parent if found and find_spec("psycopg") else None


def free_port() -> int:
    """Below the range that the system hands out, or another process might get it in a restart."""
    while True:
        address = "127.0.0.1", 20_000 + secrets.randbelow(12_000)
        with suppress(OSError), socket.create_server(address):
            return address[1]


class Postgres:
    def __init__(self, user: str = "ensembled", password: str = "password") -> None:
        self.port = free_port()
        self._user, self._password = user, password
        self._numbers = count(1)
        # The server refuses to run as root, and another user cannot enter pytest's folders.
        self._owner = "nobody" if os.geteuid() == 0 else None
        self.folder = Path(tempfile.mkdtemp(prefix="ensembled-postgres-"))
        (self.folder / "password").write_text(password)
        if self._owner:
            shutil.chown(self.folder, self._owner)
            shutil.chown(self.folder / "password", self._owner)
        options = "--pwfile=password --auth=scram-sha-256 --encoding=UTF8 --no-locale --no-sync"
        self.run("initdb", "-D", "data", "-U", user, *options.split())
        self.start()

    def run(self, program: str, *arguments: str) -> None:
        folder = programs()
        assert folder is not None
        done = subprocess.run(
            [folder / program, *arguments],
            cwd=self.folder,
            user=self._owner,
            capture_output=True,
            text=True,
        )
        assert done.returncode == 0, done.stdout + done.stderr

    def start(self) -> None:
        options = f"-p {self.port} -h 127.0.0.1 -k '' -c fsync=off -c max_connections=200"
        self.run("pg_ctl", "start", "-D", "data", "-l", "log", "-t", "300", "-o", options)

    def stop(self, mode: str = "fast") -> None:
        self.run("pg_ctl", "stop", "-D", "data", "-t", "300", "-m", mode)

    def url(self, database: str) -> str:
        return f"postgresql://{self._user}:{self._password}@127.0.0.1:{self.port}/{database}"

    def new_database(self, name: str | None = None, encoding: str = "UTF8") -> str:
        """Gives its URL."""
        name = name or f"test_{next(self._numbers)}"
        create = f"CREATE DATABASE {name} ENCODING '{encoding}' TEMPLATE template0"
        self.execute(self.url("postgres"), create)
        return self.url(name)

    def execute(self, url: str, statement: str) -> None:
        self.run("psql", "--no-psqlrc", "--command", statement, url)

    def close(self) -> None:
        if (self.folder / "data/postmaster.pid").exists():
            self.stop("immediate")
        shutil.rmtree(self.folder)
