import pytest
import tomli_w

import bandwise

NAMES = ["<script>", "=1+1", "a_b&c%", "$x$"]


@pytest.fixture(scope="session")
def awkward_names():
    return NAMES


@pytest.fixture(scope="session")
def awkward_run(tmp_path_factory):
    """A slicing comparison whose slices are named as markup, a formula, LaTeX and mathematics."""
    folder = tmp_path_factory.mktemp("awkward")
    each = {"users": 2, "deadline": "10 ms", "traffic": {"model": "poisson", "rate": "2 Mbit/s", "size": "500 B"}}
    (folder / "cell.toml").write_text(tomli_w.dumps({"step": "50 ms", "slices": dict.fromkeys(NAMES, each)}))
    return bandwise.compare(folder / "cell.toml", ["equal", "proportional"], episodes=3, steps=6, out=folder / "run")
