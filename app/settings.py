"""Every setting and limit. Each is read from the variable `ENSEMBLED_` + its name in capitals."""

import os
import re
from pathlib import Path
from typing import Any, Literal, Self

from dask.system import CPU_COUNT
from pydantic import ByteSize, Field, FilePath, SecretStr, field_validator, model_validator
from pydantic_settings import BaseSettings, SettingsConfigDict

from app.machine import memory_limit

MIB = 1 << 20
GIB = 1 << 30
MEMORY_LIMIT = memory_limit()
MIN_KEY_LENGTH = 8
_MAKE_A_KEY = "`openssl rand -hex 24` makes one."
_DATABASE_URL = r"postgres(ql)?(\+psycopg)?://|sqlite:///[^:]"


def _user_data_folder() -> Path:
    return Path(os.environ.get("XDG_DATA_HOME") or Path.home() / ".local/share") / "ensembled"


def _key_from_file(earlier: dict[str, Any]) -> SecretStr | None:
    file = earlier.get("api_key_file")
    return None if file is None else SecretStr(file.read_text().strip())


class Settings(BaseSettings):
    model_config = SettingsConfigDict(
        env_prefix="ENSEMBLED_",
        env_ignore_empty=True,
        frozen=True,
        hide_input_in_errors=True,
        use_attribute_docstrings=True,
    )

    data_dir: Path = Field(default_factory=_user_data_folder)
    """Holds the SQLite database and temporary files."""
    database_url: SecretStr | None = None
    """A `postgresql://` URL. Without one, SQLite in the data folder."""
    database_password_file: FilePath | None = None
    """A file with the password, to keep it out of the URL."""
    scheduler: str | None = None
    """The `HOST:PORT` of a cluster's scheduler. Without one, the service runs its own."""
    tls_dir: Path | None = None
    """The cluster's certificates. Without it, `tls` in the data folder."""
    root_path: str = ""
    """The path prefix that a proxy serves the service under, and takes off each request."""
    threads: int = Field(CPU_COUNT, ge=1, le=1024)
    """Threads for a job on one worker, for a large batch of predictions, and to read a file."""

    api_key_file: FilePath | None = None
    """A file with the API key, for when the key itself is not set."""
    api_key: SecretStr | None = Field(default_factory=_key_from_file)
    """Allows everything. Without it, only callers on this machine are answered."""
    predict_key: SecretStr | None = None
    """Allows predictions and nothing else."""

    max_upload_bytes: ByteSize = Field(ByteSize(2 * GIB), gt=0)
    """The size of an uploaded file, also after decompression."""
    max_columns: int = Field(20_000, gt=0)
    """Columns in a table."""
    max_classes: int = Field(1_000, ge=2, le=65_535)
    """Classes in a target."""
    max_predict_rows: int = Field(1_000_000, gt=0)
    """Rows in one prediction request."""
    max_predict_bytes: ByteSize = Field(ByteSize(256 * MIB), gt=0)
    """The size of one prediction request, also after decompression."""
    max_explain_seconds: float = Field(30, gt=0)
    """The estimated time to explain the rows of one prediction request."""
    max_members: int = Field(100_000, gt=0)
    """Members that one job fits, nested ones included."""
    max_nesting: int = Field(4, gt=0)
    """The depth of learners inside learners."""
    max_queued_jobs: int = Field(1_000, gt=0)
    """Jobs that wait for a worker."""
    max_job_bytes: ByteSize = Field(ByteSize(MEMORY_LIMIT * 3 // 4), gt=0)
    """Memory for the jobs on one worker, together."""
    model_cache_bytes: ByteSize = Field(ByteSize(min(2 * GIB, MEMORY_LIMIT // 8)), gt=0)
    """Memory for loaded models in each API process."""
    request_memory_bytes: ByteSize = Field(ByteSize(min(1280 * MIB, MEMORY_LIMIT // 3)), gt=0)
    """Memory for the bodies, tables and replies of all requests in each API process, together."""

    jobs_per_worker: int = Field(3, ge=1, le=32)
    """Jobs that run at once on a worker. As many small ones again may run beside them."""
    worker_niceness: int = Field(10, ge=0, le=19)
    """How far workers give way to other processes, so that training does not slow predictions."""
    lease_seconds: float = Field(15, ge=1)
    """How long a job's worker may be silent before the job starts again elsewhere."""
    orphan_seconds: float = Field(600, ge=0)
    """How long a half-written value or file may lie untouched before it is swept."""

    log_level: Literal["debug", "info", "warning", "error"] = "info"
    """At `debug`, successful predictions and health checks are logged too."""
    log_format: Literal["auto", "json", "text"] = "auto"
    """`auto` is text on a terminal, and JSON lines anywhere else."""

    @field_validator("data_dir", "tls_dir")
    @classmethod
    def _absolute(cls, path: Path | None) -> Path | None:
        return path and path.expanduser().absolute()

    @field_validator("database_url")
    @classmethod
    def _known_database(cls, url: SecretStr | None) -> SecretStr | None:
        if url and not re.match(_DATABASE_URL, url.get_secret_value()):
            raise ValueError("expected postgresql://USER:PASSWORD@HOST/NAME or sqlite:///FILE")
        return url

    @field_validator("root_path")
    @classmethod
    def _plain_path(cls, path: str) -> str:
        if not re.fullmatch(r"(/[\w.~-]+)*/?", path, re.ASCII):
            raise ValueError("expected a path such as /ensembled")
        return path.rstrip("/")

    @field_validator("api_key", "predict_key")
    @classmethod
    def _long_enough(cls, key: SecretStr | None) -> SecretStr | None:
        if key is None:
            return None
        text = key.get_secret_value().strip()
        if len(text) < MIN_KEY_LENGTH:
            raise ValueError(f"a key needs at least {MIN_KEY_LENGTH} characters. {_MAKE_A_KEY}")
        return SecretStr(text)

    @model_validator(mode="after")
    def _keys_are_sound(self) -> Self:
        # Any other empty variable means its default. This one is a secret that failed to arrive.
        for name in ("ENSEMBLED_API_KEY", "ENSEMBLED_API_KEY_FILE"):
            if self.api_key is None and os.environ.get(name) == "":
                raise ValueError(f"{name} is empty. Unset it to run with no key. {_MAKE_A_KEY}")
        if self.predict_key is not None and self.predict_key == self.api_key:
            raise ValueError(
                "the predict key must differ from the API key, which allows everything"
            )
        return self

    @property
    def scratch_dir(self) -> Path:
        """For temporary files. It is private, and on disk where `/tmp` may be memory."""
        return self.data_dir / "ensembled.tmp"

    @property
    def certificates_dir(self) -> Path:
        return self.tls_dir or self.data_dir / "tls"
