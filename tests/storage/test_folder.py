import stat
import time

from app.settings import Settings
from app.storage import folder


def test_a_data_folder_that_others_could_read_is_made_private(tmp_path):
    tmp_path.chmod(0o755)
    folder.prepare(Settings(data_dir=tmp_path))
    assert stat.S_IMODE(tmp_path.stat().st_mode) == 0o700


def test_scratch_left_by_a_crash_is_swept_and_scratch_in_use_is_not(tmp_path):
    settings = Settings(data_dir=tmp_path)
    folder.prepare(settings)
    (settings.scratch_dir / "crashed").mkdir()
    (settings.scratch_dir / "crashed/upload").touch()
    with folder.scratch(settings) as in_use:
        folder.sweep_scratch(settings, older_than=time.time() + 60)
        assert list(settings.scratch_dir.iterdir()) == [in_use]
    assert not in_use.exists()


def test_a_secret_is_written_once_and_kept(tmp_path):
    path = tmp_path / "new/key"
    assert folder.write_once(path, b"first")
    assert not folder.write_once(path, b"second")
    assert [file.read_bytes() for file in path.parent.iterdir()] == [b"first"]
    assert stat.S_IMODE(path.stat().st_mode) == 0o600
