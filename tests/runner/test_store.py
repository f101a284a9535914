"""Stores that are old, new, full, locked or damaged."""

import errno
import json
import os
import shutil
import sqlite3
import tempfile
from contextlib import closing, contextmanager
from dataclasses import asdict
from pathlib import Path

import pytest
from runner.harness import job_rows, measured, small_run, stored_cells

from robench import UsageError
from robench.runner.jobs import Finished
from robench.runner.store import FILE_NAME, FORMAT_VERSION, Store

FIXTURES = Path(__file__).with_name("fixtures")


def execute(store, script):
    store.mkdir(exist_ok=True)
    with closing(sqlite3.connect(store / FILE_NAME)) as db:
        db.executescript(script)


@pytest.mark.parametrize("version", range(1, FORMAT_VERSION + 1))
def test_a_store_of_each_format_version_opens_whole(store, version):
    execute(store, (FIXTURES / f"store-{version}.sql").read_text())
    expected = json.loads((FIXTURES / f"store-{version}.json").read_text())
    with Store(store) as opened:
        cells = opened.cells()
        found = {"cells": list(map(asdict, cells)), "choices": opened.choices(cells[0].protocol.data_digest)}
    assert json.loads(json.dumps(found)) == expected
    assert {cell.status for cell in cells} == {"done", "failed"}


def test_a_newer_format_is_refused_by_name(store):
    small_run(store, splits=1)
    execute(store, "UPDATE format SET version = 99")
    with pytest.raises(UsageError, match="format version 99"):
        small_run(store)


@pytest.mark.parametrize(
    "damage",
    [
        lambda content: b"not a database " * 100,
        lambda content: content[: len(content) // 2],
        lambda content: content.replace(b'"clean_accuracy":0.', b'"clean_accuracy":1.'),
        lambda content: content.replace(b'"clean_accuracy"', b'"clean_\xff\xfecuracy"'),
    ],
)
def test_a_damaged_store_is_named_and_left_alone(store, damage):
    small_run(store, splits=1)
    file = store / FILE_NAME
    file.write_bytes(damaged := damage(file.read_bytes()))
    with pytest.raises(UsageError, match=f"{FILE_NAME} is damaged"):
        small_run(store, splits=1)
    assert file.read_bytes() == damaged


def test_another_programs_database_is_left_alone(store):
    execute(store, "CREATE TABLE accounts (name TEXT)")
    before = (store / FILE_NAME).read_bytes()
    with pytest.raises(UsageError, match="not a robench store"):
        small_run(store)
    assert (store / FILE_NAME).read_bytes() == before


def test_damaged_weights_are_set_aside_and_fitted_again(tmp_path, store, caplog):
    small_run(store, splits=1)
    [file] = store.glob("weights/*")
    good = file.read_bytes()
    file.write_bytes(bad := good[:-4] + b"oops")
    results = small_run(store, "rdga", splits=1)
    assert measured(results.cells) == measured(small_run(tmp_path / "fresh", "rdga", splits=1).cells)
    assert "is damaged" in caplog.text
    assert (file.read_bytes(), file.with_suffix(".damaged").read_bytes()) == (good, bad)


def test_a_disk_too_full_for_weights_loses_nothing(store, monkeypatch):
    def no_space(descriptor):
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    first = small_run(store, splits=1)
    before = job_rows(store), sorted(store.rglob("*"))
    with monkeypatch.context() as patch:
        patch.setattr(os, "fsync", no_space)
        with pytest.raises(UsageError, match=r"Cannot write to the store .*No space left"):
            small_run(store)
    assert (job_rows(store), sorted(store.rglob("*"))) == before
    assert small_run(store).cells[0].results[0] == first.cells[0].results[0]


def test_a_disk_too_full_for_a_record_loses_nothing(store):
    cells = small_run(store, splits=1).cells
    with Store(store) as opened:
        opened._db.execute("PRAGMA max_page_count = 1")  # SQLite's own way to be out of space
        with pytest.raises(UsageError, match="disk is full"):
            opened.add(Finished("large", {"text": "x" * 100_000}))
    assert stored_cells(store) == cells


@contextmanager
def read_only_copy(store):
    """Root may write anywhere, so it acts as an ordinary user meanwhile, in a folder that one can enter."""
    user = os.geteuid()
    with tempfile.TemporaryDirectory() as folder:
        shutil.copytree(store, folder, dirs_exist_ok=True)
        for path in (Path(folder), *Path(folder).rglob("*")):
            path.chmod(0o555)
        os.seteuid(user or 65534)
        try:
            yield Path(folder)
        finally:
            os.seteuid(user)


def test_a_read_only_store_answers_what_it_has_and_refuses_more(store):
    [cell] = small_run(store, splits=1).cells
    with read_only_copy(store) as copy, Store(copy, create=True) as opened:
        assert opened.cells() == [cell]
        [(header, keys)] = opened.entries()
        assert opened.add_cell(header, keys, (0, 0)) == header  # as a stored run does
        for weights in (None, b"weights"):
            with pytest.raises(UsageError, match="Cannot write to the store"):
                opened.add(Finished("new", {}, weights))
        with pytest.raises(UsageError, match=r"Cannot open the store .*Permission denied"):
            Store(copy / "inner", create=True)


def test_a_file_is_not_a_store(store):
    store.write_text("notes")
    with pytest.raises(UsageError, match="is a file"):
        small_run(store)
    assert store.read_text() == "notes"
