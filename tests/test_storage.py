import multiprocessing
import os
from pathlib import Path

import pytest

from fairpipe.storage import atomic_file, atomic_folder, cache_folder, write_text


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


def mode(path):
    return path.stat().st_mode & 0o777


def is_private(path, top):
    return any(not mode(part) & 0o077 for part in (path, *path.parents) if top in part.parents)


@pytest.mark.parametrize("permissions", [0o600, 0o664])
def test_a_replaced_file_keeps_its_permissions_and_is_private_on_the_way(tmp_path, permissions):
    write_text(path := tmp_path / "a.csv", "old")
    (plain := tmp_path / "plain").touch()
    assert mode(path) == mode(plain)
    path.chmod(permissions)
    with atomic_file(path) as scratch:
        scratch.write_text("new")
        assert is_private(scratch, tmp_path)
    assert (path.read_text(), mode(path)) == ("new", permissions)


def test_a_replaced_folder_and_its_files_keep_their_permissions(folder):
    folder.chmod(0o750)
    (folder / "old").chmod(0o600)
    with atomic_folder(folder) as scratch:
        write_text(scratch / "old", "new")
        write_text(scratch / "added", "new")
        assert is_private(scratch / "old", folder.parent)
    assert (mode(folder), mode(folder / "old"), mode(folder / "added")) == (0o750, 0o600, 0o600)


def die_while_writing(path):
    def doomed():
        with atomic_file(path) as scratch:
            scratch.write_text("half")
            os._exit(1)

    child = multiprocessing.get_context("fork").Process(target=doomed)
    child.start()
    child.join()


def test_a_finished_write_removes_what_a_killed_one_left(tmp_path):
    die_while_writing(tmp_path / "a-1.txt")
    write_text(tmp_path / "b.txt", "other")
    assert len(list(tmp_path.glob(".partial-*"))) == 1
    write_text(tmp_path / "a-1.txt", "whole")
    assert sorted(path.name for path in tmp_path.iterdir()) == ["a-1.txt", "b.txt"]


def test_the_work_of_a_live_writer_or_of_another_host_is_left_alone(tmp_path, monkeypatch):
    with monkeypatch.context() as elsewhere:
        elsewhere.setattr("platform.node", lambda: "another host")
        die_while_writing(tmp_path / "a.txt")
    with atomic_file(tmp_path / "a.txt") as scratch:
        scratch.write_text("slow")
        write_text(tmp_path / "a.txt", "quick")
    assert (tmp_path / "a.txt").read_text() == "slow"
    assert len(list(tmp_path.glob(".partial-*"))) == 1


def test_a_file_may_have_the_longest_name_that_the_system_allows(tmp_path):
    write_text(path := tmp_path / ("a" * os.pathconf(tmp_path, "PC_NAME_MAX")), "whole")
    assert path.read_text() == "whole"


def test_a_relative_cache_starts_from_the_real_checkout_in_a_queued_experiment(
    monkeypatch, tmp_path
):
    monkeypatch.setenv("DVC_ROOT", str(tmp_path))
    monkeypatch.setenv("FAIRPIPE_CACHE", "cache")
    assert cache_folder("runs") == tmp_path.resolve() / "cache/runs"
