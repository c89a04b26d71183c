import psutil
import pytest
from pydantic import ValidationError

from app.machine import memory_limit
from app.settings import Settings

SERVICE = "0::/system.slice/ensembled.service"


@pytest.mark.parametrize(
    ("membership", "files", "expected"),
    [
        (SERVICE, {"system.slice/ensembled.service/memory.max": 5000}, 5000),
        (SERVICE, {"system.slice/ensembled.service/memory.max": "max"}, None),
        (SERVICE, {"system.slice/memory.high": 4000, "memory.max": 9000}, 4000),
        (SERVICE, {"system.slice/another.service/memory.max": 5000}, None),
        ("0::/", {"memory.max": 7000, "memory.low": 100}, 7000),
        ("0::/", {"memory.low": 100}, None),
        ("5:cpu:/a\n4:memory:/docker/a", {"memory/memory.limit_in_bytes": 3000}, 3000),
        ("4:memory:/a", {"memory/a/memory.soft_limit_in_bytes": 3000}, None),
        ("4:memory:/a", {"memory/a/memory.limit_in_bytes": 2**63 - 4096}, None),
    ],
)
def test_the_memory_limit_is_the_tightest_real_one(tmp_path, membership, files, expected):
    texts = {f"sys/fs/cgroup/{name}": value for name, value in files.items()}
    for name, value in (texts | {"proc/self/cgroup": membership}).items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(f"{value}\n")
    assert memory_limit(tmp_path) == (expected or psutil.virtual_memory().total)


@pytest.mark.parametrize(
    ("name", "value", "words"),
    [
        ("API_KEY", "", "ENSEMBLED_API_KEY is empty"),
        ("API_KEY_FILE", "", "ENSEMBLED_API_KEY_FILE is empty"),
        ("API_KEY", "k", "at least 8 characters"),
        ("API_KEY", " " * 20, "at least 8 characters"),
        ("PREDICT_KEY", "k", "at least 8 characters"),
        ("ROOT_PATH", "https://example.com/ml", "a path such as"),
    ],
)
def test_an_unsafe_value_is_refused(monkeypatch, name, value, words):
    monkeypatch.setenv(f"ENSEMBLED_{name}", value)
    with pytest.raises(ValidationError, match=words):
        Settings()


def test_a_key_in_a_file_is_checked_too_and_stands_in_for_an_empty_one(monkeypatch, tmp_path):
    monkeypatch.setenv("ENSEMBLED_API_KEY", "")
    file = tmp_path / "key"
    file.write_text("long enough\n")
    assert Settings(api_key_file=file).api_key.get_secret_value() == "long enough"
    file.write_text("\n")
    with pytest.raises(ValidationError, match="at least 8 characters"):
        Settings(api_key_file=file)
