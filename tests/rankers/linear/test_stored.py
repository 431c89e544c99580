import numpy as np
import pytest

import clickrank


@pytest.mark.parametrize(
    ("ranker", "options"), [("logistic", {}), ("ftrl", {"crosses": "all"}), ("ffm", {"epochs": 1})]
)
def test_damaged_arrays_are_refused(ranker, options):
    log = clickrank.simulate(200, seed=1, length=5, features=2, categorical=1).log
    scorer = clickrank.fit(log, ranker=ranker, debias="none", **options).scorer
    arrays = scorer.to_arrays()
    for name, array in arrays.items():
        damages = [{key: kept for key, kept in arrays.items() if key != name}, arrays | {name: array[None]}]
        if array.dtype.kind in "if":
            damages.append(arrays | {name: np.full_like(array, -7 if array.dtype.kind == "i" else np.inf)})
        for damaged in damages:
            with pytest.raises(clickrank.InputError, match="damaged"):
                type(scorer).from_arrays(damaged)
