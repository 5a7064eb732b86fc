import pytest

SMALL = """
problem = "slicing"
step = "50 ms"

[slices.wide]
users = 4
deadline = "20 ms"
traffic = { model = "poisson", rate = "14 Mbit/s", size = "1500 B" }
profile = { file = "load.csv", time = "time", time_unit = "s", value = "load" }

[slices.quick]
users = 4
deadline = "5 ms"
traffic = { model = "poisson", rate = "6 Mbit/s", size = "200 B" }

[training]
steps = 400
seeds = 2

[evaluation]
episodes = 6
steps = 30
"""


@pytest.fixture
def small(tmp_path, clean_slate):
    """A quick scenario with one input file, in the working folder."""
    (tmp_path / "load.csv").write_text("time,load\n" + "".join(f"{600 * n},{3 + n % 20}\n" for n in range(270)))
    (tmp_path / "small.toml").write_text(SMALL)
    return "small.toml"
