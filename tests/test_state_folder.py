import gc
import os
import stat
from pathlib import Path

import pytest

from stream_app import Reprise
from stream_app.backtest import backtest
from stream_app.engine.models import blobs
from stream_app.errors import DiskError
from stream_app.settings.loading import load_topology
from stream_app.state_folder import LOCKING_SECONDS, StateFolder
from tests import commands


def small(folder):
    return {"memory.resident_megabytes": 0.01, "worker.state_dir": str(folder)}


def filled(folder):
    reprise = Reprise("static", small(folder))
    for start in range(0, 1000, 100):
        reprise.process({"id": row, "features": {"x": row}} for row in range(start, start + 100))
    return reprise


def files_in(folder):
    return [path for path in folder.rglob("*") if path.is_file()]


def test_the_files_are_private_and_go_with_their_object(tmp_path):
    reprise = filled(tmp_path / "state")
    assert len(files_in(tmp_path)) > 10
    assert {stat.S_IMODE(path.stat().st_mode) for path in tmp_path.rglob("*")} == {0o600, 0o700}
    del reprise
    gc.collect()
    assert files_in(tmp_path) == []


def test_ranges_of_more_files_than_are_opened_at_once_come_in_order(tmp_path):
    folder, names = StateFolder(tmp_path), [str(number) for number in range(300) for _ in range(2)]
    for name in names:
        folder.write(name, f"<{name:>3}>".encode())
    before = len(list(Path("/dev/fd").iterdir()))
    assert folder.read_ranges(names, [1, 4] * 300, [3, 1] * 300) == "".join(f"{n:>3}>" for n in range(300)).encode()
    assert len(list(Path("/dev/fd").iterdir())) <= before


def test_what_is_saved_needs_no_file(tmp_path):
    with filled(tmp_path) as reprise:
        saved = reprise.save()
    assert files_in(tmp_path) == []
    loaded = Reprise.load(saved, tmp_path)
    loaded.process({"id": row, "label": row % 2} for row in range(1000))
    assert loaded.statistics()["labels"]["joined"] == 1000


def test_a_backtest_removes_its_files(tmp_path):
    rows = [{"x": row, "label": row % 2} for row in range(40_000)]
    backtest(rows, load_topology("static", small(tmp_path)), label_delay=30_000)
    assert (tmp_path / "temporary").exists()
    assert files_in(tmp_path) == []


def test_a_model_that_is_idle_on_disk_can_be_read_after_the_last_row(tmp_path, monkeypatch):
    monkeypatch.setattr(blobs, "RAM_BYTES", 0)
    rows = [{"model": "ab"[row >= 10], "x": row / 3, "label": row % 2} for row in range(40)]
    settings = {"models.max_in_memory": 1, "worker.state_dir": tmp_path / "state"}
    options = [commands.write_csv(tmp_path / "rows.csv", rows), "--topology", "static"]
    options += [f"--set={key}={value}" for key, value in settings.items()]
    topology = load_topology("static", {key: str(value) for key, value in settings.items()})
    assert backtest(rows, topology).summary["features"] == {"number": 1}
    assert 'x = "number"' in commands.reprise("init", *options).out
    assert files_in(tmp_path / "state") == []
    saving = ["--save", tmp_path / "a.model", "--save-model", "a"]
    assert commands.reprise("backtest", *options, "--out", tmp_path / "out", *saving).status == 0
    gc.collect()
    assert files_in(tmp_path / "state") == []


def test_the_files_of_a_killed_process_go_and_those_of_a_live_one_stay(tmp_path):
    live, left = filled(tmp_path), tmp_path / "temporary" / "left"
    left.mkdir()
    for folder in left.parent.iterdir():
        os.utime(folder, (0, folder.stat().st_mtime - 2 * LOCKING_SECONDS))
    filled(tmp_path)
    assert not left.exists()
    assert not live.learn(0, "a").dead_letters
    assert live.statistics()["labels"]["joined"] == 1


def test_a_folder_that_cannot_be_written_is_named(tmp_path):
    (tmp_path / "file").touch()
    with pytest.raises(DiskError, match=r"file/temporary.*worker\.state_dir"):
        filled(tmp_path / "file")
