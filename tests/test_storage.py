from pathlib import Path

import pytest

from fairpipe.storage import atomic_folder, cache_folder


@pytest.fixture
def folder(tmp_path):
    (path := tmp_path / "model").mkdir()
    (path / "old").touch()
    return path


def everything_beside(folder):
    return sorted(path.name for path in folder.parent.rglob("*"))


def test_a_finished_folder_replaces_the_old_one(folder):
    with atomic_folder(folder) as scratch:
        (scratch / "new").touch()
    assert everything_beside(folder) == ["model", "new"]


def test_an_interrupt_between_the_renames_keeps_the_old_folder(folder, monkeypatch):
    rename = Path.rename

    def interrupted(source, target):
        if (source / "new").exists():
            raise KeyboardInterrupt
        return rename(source, target)

    monkeypatch.setattr(Path, "rename", interrupted)
    with pytest.raises(KeyboardInterrupt), atomic_folder(folder) as scratch:
        (scratch / "new").touch()
    assert everything_beside(folder) == ["model", "old"]


def test_a_relative_cache_starts_from_the_real_checkout_in_a_queued_experiment(
    monkeypatch, tmp_path
):
    monkeypatch.setenv("DVC_ROOT", str(tmp_path))
    monkeypatch.setenv("FAIRPIPE_CACHE", "cache")
    assert cache_folder("runs") == tmp_path.resolve() / "cache/runs"
