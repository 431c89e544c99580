import json

import pytest

from clickrank.errors import InputError

pytest.importorskip("orjson")
pytest.importorskip("pydantic")

from clickrank.serve.journal import Journal


def list_ids(path):
    return [json.loads(line)["list_id"] for line in path.read_text().splitlines()]


@pytest.mark.parametrize("whole", [[], ["a"]])
@pytest.mark.parametrize("torn", ['{"li', '{"list_id":"' + "x" * 200_000], ids=["short", "long"])
def test_a_line_that_a_crash_cut_short_is_removed(tmp_path, whole, torn):
    path = tmp_path / "log.jsonl"
    path.write_text("".join(f'{{"list_id":"{name}"}}\n' for name in whole) + torn)
    Journal(path).append([{"list_id": "b"}])
    assert list_ids(path) == [*whole, "b"]


def test_another_file_is_left_alone(tmp_path):
    (tmp_path / "mine.jsonl").write_text('{"price": 1}')
    with pytest.raises(InputError, match="not a server's log"):
        Journal(tmp_path / "mine.jsonl")
    assert (tmp_path / "mine.jsonl").read_text() == '{"price": 1}'
    with pytest.raises(InputError, match="JSON Lines"):
        Journal(tmp_path / "log.csv")


def test_the_file_may_be_moved_and_writing_may_fail_for_a_while(tmp_path):
    (tmp_path / "today").mkdir()
    journal = Journal(tmp_path / "today" / "log.jsonl")
    assert journal.append([{"list_id": "a"}])
    (tmp_path / "today").rename(tmp_path / "yesterday")
    assert not journal.append([{"list_id": "b"}])
    (tmp_path / "today").mkdir()
    assert journal.append([{"list_id": "c"}])
    assert [list_ids(tmp_path / day / "log.jsonl") for day in ("yesterday", "today")] == [["a"], ["c"]]
