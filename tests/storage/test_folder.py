import stat
from contextlib import closing

from app.settings import Settings
from app.storage import folder
from app.storage.migrate import open_database


def test_a_data_folder_that_others_could_read_is_made_private(tmp_path):
    tmp_path.chmod(0o755)
    folder.prepare(Settings(data_dir=tmp_path))
    assert stat.S_IMODE(tmp_path.stat().st_mode) == 0o700


def test_a_folder_with_other_files_is_left_as_it_is_and_what_is_put_there_is_private(tmp_path):
    tmp_path.chmod(0o755)
    (tmp_path / "notes.txt").touch()
    with closing(open_database(Settings(data_dir=tmp_path))) as database:
        database.require_room()
        added = list(tmp_path.glob("ensembled.*"))
        assert len(added) == 5
        assert not any(path.stat().st_mode & 0o077 for path in added)
    assert stat.S_IMODE(tmp_path.stat().st_mode) == 0o755


def test_scratch_left_by_a_crash_is_swept_and_scratch_in_use_is_not(tmp_path):
    settings = Settings(data_dir=tmp_path, orphan_seconds=0)
    folder.prepare(settings)
    (settings.scratch_dir / "crashed").mkdir()
    (settings.scratch_dir / "crashed/upload").touch()
    with folder.scratch(settings) as in_use:
        folder.sweep_scratch(settings)
        assert list(settings.scratch_dir.iterdir()) == [in_use]
    assert not in_use.exists()


def test_a_secret_is_written_once_and_kept(tmp_path):
    path = tmp_path / "new/key"
    assert folder.write_once(path, b"first")
    assert not folder.write_once(path, b"second")
    assert [file.read_bytes() for file in path.parent.iterdir()] == [b"first"]
    assert stat.S_IMODE(path.stat().st_mode) == 0o600
