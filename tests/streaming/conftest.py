import numpy as np
import pytest

import clickrank


@pytest.fixture(scope="session")
def shop():
    """Two grids, repeated queries, a shuffled slice, an ad, purchases and times: 60,000 rows."""
    return clickrank.simulate(
        5000,
        seed=3,
        length=12,
        features=4,
        categorical=1,
        queries=300,
        shuffled=0.1,
        pinned=(3,),
        grid={"desktop": 4, "phone": 2},
        purchases=True,
        days=20,
    )


@pytest.fixture
def write_files(tmp_path):
    """Cut a table into files at places that fall within lists."""

    def write(table, count=4, suffix="parquet", name="log"):
        folder = tmp_path / name
        folder.mkdir()
        edges = np.linspace(0, table.height, count + 1).astype(int) + np.r_[0, np.full(count - 1, 5), 0]
        for day in range(count):
            part, path = table[edges[day] : edges[day + 1]], folder / f"day{day}.{suffix}"
            {"parquet": part.write_parquet, "csv": part.write_csv, "jsonl": part.write_ndjson}[suffix](path)
        return folder

    return write
