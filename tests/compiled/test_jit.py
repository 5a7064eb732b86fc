import os
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import bandwise
from bandwise.compiled.jit import inline

KERNEL = """
from bandwise.compiled.jit import kernel
from bandwise.callee import factor

@kernel
def three():
    return factor()

@kernel
def scaled(x):
    return three() * x
"""
CALLEE = "from bandwise.compiled.jit import inline\n\n@inline\ndef factor():\n    return {}\n"
COMMAND = [sys.executable, "-B", "-c", "from bandwise.caller import scaled; print(scaled(2), scaled(0.5))"]


@pytest.fixture
def package(tmp_path):
    copy = tmp_path / "bandwise"
    for folder in ("core", "compiled"):
        shutil.copytree(Path(bandwise.__file__).parent / folder, copy / folder)
    (copy / "__init__.py").touch()
    (copy / "caller.py").write_text(KERNEL)
    (copy / "callee.py").write_text(CALLEE.format(3))
    return copy


def start(package, cache):
    environment = os.environ | {"BANDWISE_CACHE": str(cache)}
    return subprocess.Popen(COMMAND, cwd=package.parent, env=environment, text=True, stdout=-1, stderr=-1)


def test_processes_share_the_cache_and_a_change_in_another_file_renews_it(package, tmp_path):
    together = [start(package, tmp_path / "cache") for _ in range(2)]
    assert [process.communicate()[0] for process in together] == ["6 1.5\n"] * 2
    assert start(package, tmp_path / "cache").communicate() == ("6 1.5\n", "")
    (package / "callee.py").write_text(CALLEE.format(5))
    printed, notes = start(package, tmp_path / "cache").communicate()
    assert printed == "10 2.5\n"
    assert "Compiling" in notes


def test_kernels_run_where_no_cache_can_be_written(package, tmp_path):
    (tmp_path / "file").touch()
    assert start(package, tmp_path / "file" / "cache").communicate()[0] == "6 1.5\n"
    assert not list(package.rglob("*.nbi"))


@pytest.mark.parametrize(
    ("files", "damage"),
    [
        pytest.param("*scaled*.nbi", lambda old: old[: len(old) // 2], marks=pytest.mark.slow),
        pytest.param("*.2.nbc", lambda old: b"", marks=pytest.mark.slow),
        ("*scaled*.1.nbc", lambda old: old[:200] + bytes(800) + old[1000:]),
    ],
    ids=["short index", "empty data", "zeroed machine code"],
)
def test_a_damaged_cache_is_compiled_again_and_then_kept(package, tmp_path, files, damage):
    start(package, tmp_path / "cache").communicate()
    (path,) = (tmp_path / "cache").rglob(files)
    path.write_bytes(damage(path.read_bytes()))
    printed, notes = start(package, tmp_path / "cache").communicate()
    assert (printed, "Compiling" in notes) == ("6 1.5\n", True)
    assert start(package, tmp_path / "cache").communicate() == ("6 1.5\n", "")


def test_a_users_kernel_is_renewed_when_a_file_that_it_imports_changes(tmp_path):
    (tmp_path / "mine.py").write_text(KERNEL.replace("bandwise.callee", "callee") + "print(scaled(2))")
    for factor in (3, 5):
        (tmp_path / "callee.py").write_text(CALLEE.format(factor))
        environment = os.environ | {"BANDWISE_CACHE": str(tmp_path / "cache")}
        assert (
            int(subprocess.check_output([sys.executable, "-B", "mine.py"], cwd=tmp_path, env=environment)) == 2 * factor
        )


def test_only_a_constant_index_counts_from_the_end_in_a_part():
    @inline
    def corners(table, column):
        return table[-1, column] + table[0][-1] * table[0, column]

    assert corners(np.array([[1, 2], [30, 40]]), 0) == 32
    with pytest.raises(IndexError):
        corners(np.array([[1, 2], [30, 40]]), -1)
