"""The model file: a NumPy archive of plain arrays, one of which is JSON. Nothing in it is ever executed."""

import json
import zipfile
import zlib
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from io import BytesIO
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from clickrank.errors import InputError
from clickrank.files import replacing

FORMAT_VERSION = 1
HEADER = "clickrank"
LARGEST_CONTENT = 8 * 2**30  # bytes, unpacked

Arrays = Mapping[str, NDArray[Any]]


def within(folder: str, arrays: Arrays) -> dict[str, NDArray[Any]]:
    return {f"{folder}/{name}": array for name, array in arrays.items()}


def part(folder: str, arrays: Arrays) -> dict[str, NDArray[Any]]:
    """Undo `within`."""
    return {name.partition("/")[2]: array for name, array in arrays.items() if name.startswith(f"{folder}/")}


def write(path: str | Path, header: Mapping[str, Any], arrays: Arrays) -> None:
    text = json.dumps({"format": FORMAT_VERSION, **header}, ensure_ascii=False)
    with replacing(path) as scratch, zipfile.ZipFile(scratch, "w") as archive:
        for name, array in {HEADER: np.frombuffer(text.encode(), np.uint8), **arrays}.items():
            np.save(content := BytesIO(), array, allow_pickle=False)
            data = content.getvalue()
            # Packing weights and hashes would take much time to save little.
            shrinks = len(zlib.compress(sample := data[-(2**16) :], 1)) < len(sample) * 2 / 3
            method = zipfile.ZIP_DEFLATED if shrinks else zipfile.ZIP_STORED
            archive.writestr(zipfile.ZipInfo(f"{name}.npy"), data, method, compresslevel=1)


@contextmanager
def reading(path: str | Path) -> Iterator[tuple[dict[str, Any], Arrays]]:
    """Yield the header and the arrays. Whatever the block fails to find in them is reported as damage."""
    try:
        with zipfile.ZipFile(path) as archive:
            if sum(entry.file_size for entry in archive.infolist()) > LARGEST_CONTENT:
                raise InputError(f"It unpacks to more than {LARGEST_CONTENT // 2**30} GiB, which no model does.")
            # Reading an entry to its end is what checks its checksum.
            arrays = {name.removesuffix(".npy"): np.load(BytesIO(archive.read(name))) for name in archive.namelist()}
        header = json.loads(arrays.pop(HEADER).tobytes())
        if header["format"] > FORMAT_VERSION:
            raise InputError(f"It has format {header['format']}, from a later clickrank. Upgrade clickrank to open it.")
        yield header, arrays
    except InputError as error:
        raise InputError(f"Cannot load {path}. {error}") from error
    except (FileNotFoundError, IsADirectoryError, PermissionError) as error:
        raise InputError(f"Cannot load {path}: {error.strerror}.") from error
    except (
        zipfile.BadZipFile,
        zlib.error,
        EOFError,
        OSError,
        RuntimeError,
        LookupError,
        TypeError,
        ValueError,
    ) as error:
        raise InputError(
            f"Cannot load {path}: it is damaged, or is not a clickrank model. Restore it from a copy or fit it again."
        ) from error
