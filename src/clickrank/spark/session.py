"""Starting Spark, and having it read files."""

import os
import shutil
import sys
import warnings
from pathlib import Path
from typing import Any

from pyspark.sql import DataFrame, SparkSession

from clickrank.errors import InputError
from clickrank.log.formats.delimited import find_header
from clickrank.log.formats.packed import decoded
from clickrank.log.roles import option
from clickrank.log.sources import find_files
from clickrank.spark.jobs import explaining
from clickrank.streaming.sources import is_parquet

SETTINGS = {
    "spark.sql.session.timeZone": "UTC",
    "spark.sql.legacy.parquet.nanosAsLong": "true",
    "spark.ui.showConsoleProgress": "false",
    "spark.log.level": "FATAL",
}
ON_ONE_MACHINE = {
    "spark.driver.host": "127.0.0.1",
    "spark.driver.bindAddress": "127.0.0.1",
    "spark.ui.enabled": "false",
}


def has_java() -> bool:
    home = os.environ.get("JAVA_HOME")
    return shutil.which("java", path=str(Path(home, "bin")) if home else None) is not None


def start(master: str) -> SparkSession:
    """The session that is running, else a new one. A master on this machine is reached over loopback only."""
    if not isinstance(master, str) or not master:
        raise InputError(f"{option('spark')} takes a master, such as local[4] or spark://host:7077, not {master!r}.")
    if running := SparkSession.getActiveSession():
        if (its := running.conf.get("spark.master")) != master:
            raise InputError(f"Spark is already running on {its}, not {master}. Pass that, or stop the session first.")
        return running
    if not has_java():
        raise InputError("Spark needs Java 17 or later, and there is none on the PATH or in JAVA_HOME. Install a JDK.")
    warnings.filterwarnings("ignore", "PySpark does not yet fully support pandas")  # only Arrow batches are used
    settings = dict(SETTINGS)
    if master.startswith("local"):
        settings |= ON_ONE_MACHINE
        os.environ.setdefault("SPARK_LOCAL_IP", "127.0.0.1")
        os.environ.setdefault("PYSPARK_PYTHON", sys.executable)
    with explaining(f"Cannot start Spark on {master}"):
        return SparkSession.builder.master(master).appName("clickrank").config(map=dict(settings)).getOrCreate()


def read_files(master: str, source: Any, encoding: str | None, decimal: str | None) -> tuple[str, DataFrame]:
    """What to call the files, and their rows. Every executor must see them under the same path."""
    sources = source if isinstance(source, list | tuple) else [source]
    if not sources or not all(isinstance(one, str | os.PathLike) for one in sources):
        raise InputError(f"{option('spark')} is for files. For a table, pass a Spark frame and leave it out.")
    if encoding or decimal:
        raise InputError(
            f"Spark reads UTF-8 with decimal points, so {option('encoding' if encoding else 'decimal')} has no use."
        )
    paths = [os.fspath(one) for one in sources]
    name, kind, options = paths[0], "parquet", {"mergeSchema": "true"}
    if not any("://" in path for path in paths):
        name, files = find_files(paths)
        forms = {_form(path, own) for path, own in files.items()}
        if len(forms) > 1:
            raise InputError(
                f"The files of {name} differ in format or header, which Spark cannot read as one. Use Parquet."
            )
        kind, separator, _ = forms.pop()
        if kind == "csv":  # all as text, which the log's reader gives types to
            options = {"header": "true", "sep": separator, "escape": '"', "multiLine": "true"}
        options["mode"] = "FAILFAST"
        if len(paths) == 1 and (folder := Path(paths[0]).expanduser()).is_dir():
            options["basePath"] = f"file://{folder.resolve()}"
        paths = [f"file://{path.resolve()}" for path in files]
    session = start(master)
    with explaining(f"Spark cannot read {name}"):
        return name, session.read.format(kind).options(**options).load(paths)


def _form(path: Path, name: str) -> tuple[str, str, tuple[str, ...]]:
    """A file's format, and for CSV its separator and header."""
    if is_parquet(path, name):
        return "parquet", "", ()
    with path.open("rb") as stream:
        start = next(decoded(name, stream, None))
    if start.lstrip().startswith(b"{"):
        return "json", "", ()
    if not start.strip() or (header := find_header(start)).lines > 1:
        raise InputError(f"{name} does not start with a header, which Spark needs. Save it as Parquet.")
    return "csv", header.separator, tuple(header.names)
