"""`ensembled serve`, on a free loopback port."""

from collections.abc import Sequence
from pathlib import Path
from typing import Self

import httpx

from tests.harness.processes import ENSEMBLED, Process


class Server:
    """`settings` are those of `app.settings`, and may be changed between starts.

    `client` sends the API key if there is one. It follows the service to its new port on a restart.
    """

    process: Process

    def __init__(
        self,
        folder: Path,
        arguments: Sequence[str] = (),
        program: Sequence[str] = ENSEMBLED,
        start_as: type[Process] = Process,
        **settings: object,
    ) -> None:
        self.settings = {"data_dir": folder / "data", **settings}
        self.data_dir = Path(str(self.settings["data_dir"]))
        key = settings.get("api_key")
        headers = {"Authorization": f"Bearer {key}"} if key else {}
        self.client = httpx.Client(headers=headers, timeout=180, trust_env=False)
        self.url = ""
        self._command = [*program, "serve", "--port", "0", *arguments]
        self._start_as = start_as
        self._log = folder / "serve.log"

    @property
    def log(self) -> str:
        """Of every start so far."""
        return self._log.read_text(errors="replace")

    def spawn(self) -> Self:
        self.process = self._start_as(self._command, self.settings, self._log)
        return self

    def wait_until_listening(self) -> Self:
        self.client.base_url = self.url = self.process.said(r"Serving at (http://[\d.:]+)")[1]
        return self

    def wait_until_ready(self) -> Self:
        self.wait_until_listening()
        self.process.wait_until(self.is_ready)
        return self

    def is_ready(self) -> bool:
        try:
            return self.client.get("/readyz").status_code == 200
        except httpx.TransportError:
            return False

    def start(self) -> Self:
        return self.spawn().wait_until_ready()

    def stop(self) -> int:
        """SIGTERM. Gives the exit code."""
        return self.process.stop()

    def kill(self) -> None:
        """SIGKILL to every one of its processes."""
        self.process.kill()

    def restart(self) -> Self:
        """As after a crash."""
        self.kill()
        return self.start()

    def close(self) -> None:
        self.client.close()
        self.kill()
