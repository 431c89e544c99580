import pytest

from clickrank import metrics
from clickrank.errors import InputError

CUTS = (5, 10, 15, 20, 30, 100, 200, 500, 1000)
AT_A_CUT = {"ndcg_cut": metrics.ndcg, "map_cut": metrics.average_precision, "P": metrics.precision}
MEASURES = {
    "map": (metrics.average_precision, None),
    "ndcg": (metrics.ndcg, None),
    "recip_rank": (metrics.reciprocal_rank, None),
    "set_P": (metrics.precision, None),
    "set_recall": (metrics.recall, None),
    **{f"{name}_{k}": (metric, k) for name, metric in {**AT_A_CUT, "recall": metrics.recall}.items() for k in CUTS},
}


@pytest.mark.parametrize(
    ("qrels", "results", "level", "output"),
    [
        ("qrels.test", "results.test", 1, "out.test.aq"),
        ("qrels.test", "results.trunc", 1, "out.test.aqc"),
        ("qrels.rel_level", "results.test", 2, "out.test.aql"),
    ],
)
def test_reproduces_trec_evals_expected_output(shared_data, qrels, results, level, output):
    folder = shared_data / "trec-eval"
    expected = {tuple(line.split()[:2]): line.split()[2] for line in (folder / output).read_text().splitlines()}
    run = metrics.read_trec(folder / qrels, folder / results, ties="trec_eval")
    for measure, (metric, k) in MEASURES.items():
        labels = run["labels"] if metric is metrics.ndcg else run["labels"] >= level
        result = metric(**run | {"labels": labels}, k=k)
        for topic, value in [*zip(result.lists, result.values, strict=True), ("all", float(result))]:
            assert value == pytest.approx(float(expected[measure, topic]), abs=5.1e-5), (measure, topic)


@pytest.fixture
def read(tmp_path):
    def from_text(qrels, run, **options):
        (tmp_path / "qrels").write_text(qrels)
        (tmp_path / "run").write_text(run)
        return metrics.read_trec(tmp_path / "qrels", tmp_path / "run", **options)

    return from_text


def test_tie_rules_and_topics_that_one_file_lacks(read):
    qrels = "# judged\n01 0 a 1\n01 0 b -2\n\n2 0 a 1\n"
    run = "01 Q0 a 1 0.5 x\n01 Q0 b 2 0.5 x\n3 Q0 a 1 1 x\n"
    assert metrics.reciprocal_rank(**read(qrels, run)).table().rows() == [("01", 0.75), ("2", 0), ("3", None)]
    assert metrics.reciprocal_rank(**read(qrels, run, ties="trec_eval")).values[0] == 0.5


@pytest.mark.parametrize(
    ("qrels", "run", "message"),
    [
        ("1 Q0 a 1 0.5 x", "1 0 a 1", "qrels, line 1: found 6 fields"),
        ("1 0 a 1", "1 Q0 a 1 0.5 x\n1 Q0 b", "run, line 2: found 3 fields"),
        ("1 0 a 1", "1 Q0 a 1 nan x", "score 'nan' is not a number"),
        ("1 0 a yes", "1 Q0 a 1 1 x", "grade 'yes' is not a number"),
        ("1 0 a 1", "1 Q0 a 1 2 x\n1 Q0 a 2 1 x", "line 2: topic 1 has a twice"),
        ("1 0 a 1", "2 Q0 a 1 2 x", "no topic in common"),
        ("", "1 Q0 a 1 2 x", "qrels is empty"),
    ],
)
def test_mistakes_are_named(read, qrels, run, message):
    with pytest.raises(InputError, match=message):
        read(qrels, run)


def test_a_missing_file_is_named(tmp_path):
    with pytest.raises(InputError, match=r"Cannot read .*nothing"):
        metrics.read_trec(tmp_path / "nothing", tmp_path / "nothing")
