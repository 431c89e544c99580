import pytest

import clickrank
from clickrank.spark.session import has_java, start

MASTER = "local-cluster[2,1,1024]"


@pytest.fixture(scope="package")
def spark():
    """Two executors, each a JVM of its own, on loopback."""
    if not has_java():
        pytest.skip("Spark needs Java, and there is none on the PATH or in JAVA_HOME")
    session = start(MASTER)
    yield session
    session.stop()


@pytest.fixture(scope="package")
def shop():
    return clickrank.simulate(
        8000, seed=3, length=12, features=5, categorical=1, queries=2000, shuffled=0.1, pinned=(3,),
        grid={"desktop": 4, "phone": 2}, purchases=True, days=20,
    )  # fmt: skip


@pytest.fixture(scope="package")
def frame(spark, shop):
    """Skewed and empty partitions, with every list split between two of them."""
    rows = spark.createDataFrame(shop.table.to_arrow())
    return rows.repartition(6, rows["position"] > 1)


@pytest.fixture(scope="package")
def log(frame):
    return clickrank.read_log(frame)
