import io
import random

import pytest
import sqlalchemy as sa

from app.errors import NotFound, Unavailable
from app.storage import blobs
from app.storage.tables import chunks, datasets

CHUNK = 16


@pytest.fixture(autouse=True)
def small_chunks(monkeypatch):
    monkeypatch.setattr(blobs, "CHUNK_BYTES", CHUNK)


def n_chunks(database):
    with database.read() as connection:
        return connection.scalar(sa.select(sa.func.count()).select_from(chunks))


def publish(database, blob_id):
    row = {"id": "d", "name": "d", "n_rows": 1, "size_bytes": 1, "profile": {}}
    with database.write() as connection:
        connection.execute(sa.insert(datasets), row | {"blob_id": blob_id})


def test_a_value_of_any_length_comes_back_as_it_was(database):
    for size in (0, 1, CHUNK - 1, CHUNK, CHUNK + 1, 20 * CHUNK):
        value = random.Random(size).randbytes(size)
        assert blobs.read(database, blobs.write(database, value)) == value


def test_a_value_written_in_pieces_comes_back_whole(database):
    chance = random.Random(0)
    pieces = [chance.randbytes(chance.choice([0, 1, CHUNK, 3 * CHUNK + 2])) for _ in range(30)]
    with blobs.writing(database) as file:
        file.writelines(pieces)
    assert blobs.read(database, file.blob_id) == b"".join(pieces)
    assert file.size == sum(map(len, pieces))


def test_a_reader_seeks_and_reads_like_a_file(database):
    chance = random.Random(0)
    value = chance.randbytes(10 * CHUNK + 5)
    file = io.BytesIO(value)
    reader = blobs.Fetcher(database).open(blobs.write(database, value), len(value))
    for _ in range(100):
        place = chance.choice([(chance.randrange(200), 0), (3, 1), (-chance.randrange(100), 2)])
        size = chance.choice([-1, 0, 1, CHUNK, chance.randrange(100)])
        assert reader.seek(*place) == file.seek(*place)
        assert reader.read(size) == file.read(size)
        assert reader.tell() == file.tell()


@pytest.mark.parametrize("position", [0, 2, 3])
@pytest.mark.parametrize(
    ("harm", "words"),
    [(sa.delete(chunks), "is missing"), (sa.update(chunks).values(data=b"x"), "checksum")],
    ids=["missing", "changed"],
)
def test_damage_is_reported_and_never_read(database, harm, words, position):
    blob_id = blobs.write(database, bytes(4 * CHUNK))
    with database.write() as connection:
        connection.execute(harm.where(chunks.c.position == position))
    with pytest.raises(Unavailable, match=f"chunk {position} .* {words}"):
        blobs.read(database, blob_id)


def test_a_value_deleted_while_it_is_read_is_gone_and_not_damaged(database):
    blob_id = blobs.write(database, bytes(20 * CHUNK))
    reader = blobs.Fetcher(database).open(blob_id, 20 * CHUNK)
    reader.read(CHUNK)
    blobs.discard(database, blob_id)
    with pytest.raises(NotFound):
        reader.read(CHUNK)
    assert n_chunks(database) == 0


def test_a_write_that_breaks_off_leaves_nothing(database):
    def break_off():
        with blobs.writing(database) as file:
            file.write(bytes(9 * CHUNK))
            raise OSError

    with pytest.raises(OSError):
        break_off()
    assert n_chunks(database) == 0


def test_the_sweep_frees_old_orphans_and_nothing_else(database):
    kept, orphan = blobs.write(database, b"kept"), blobs.write(database, bytes(3 * CHUNK))
    publish(database, kept)
    with database.write() as connection:
        connection.execute(sa.insert(chunks).values(("half deleted", 5, 0, b"")))
    blobs.sweep(database, orphan_seconds=600)
    assert n_chunks(database) == 4
    blobs.sweep(database, orphan_seconds=-1)
    blobs.discard(database, kept)
    assert n_chunks(database) == 1
    assert blobs.read(database, kept) == b"kept"
    with pytest.raises(NotFound):
        blobs.read(database, orphan)


def test_a_value_that_was_swept_cannot_be_published(database):
    blob_id = blobs.write(database, b"slow")
    blobs.sweep(database, orphan_seconds=-1)
    with pytest.raises(sa.exc.IntegrityError):
        publish(database, blob_id)
