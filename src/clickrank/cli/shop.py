"""The simulated shop of the demo."""

from collections.abc import Mapping

from clickrank.metrics import ndcg
from clickrank.model import Model
from clickrank.simulation import Simulation, simulate

STORY = (
    "A simulated shop shows 24 products a search, 4 to a row on desktop and 2 on phones. Shoppers skip rows and tire. "
    "Its ranker is mediocre, but knows some things that the log does not. One search in ten is shuffled."
)
NUMERIC = (
    "text_match",
    "title_match",
    "photo_score",
    "review_score",
    "seller_score",
    "delivery_speed",
    "discount",
    "freshness",
    "popularity",
    "stock_level",
)
FEATURES = {f"f{number}": name for number, name in enumerate(NUMERIC)} | {"c0": "department"}
NEW_SEARCHES = 3_000


def simulate_shop(seed: int) -> Simulation:
    return simulate(
        lists=20_000,
        seed=seed,
        length=24,
        grid={"desktop": 4, "phone": 2},
        users="row-skipping",
        purchases=True,
        shuffled=0.1,
        hidden=0.1,
        features=len(NUMERIC),
        categorical=1,
    )


def true_ndcg(shop: Simulation, models: Mapping[str, Model]) -> dict[str, float]:
    """NDCG@10 of production and of each model, on the true chance of a purchase in searches that the log lacks."""
    new = shop.unseen(NEW_SEARCHES).rename(FEATURES)
    scores = {"production": new["production"].to_numpy()} | {name: own.predict(new) for name, own in models.items()}
    return {name: float(ndcg(new["purchase_chance"], own, new["list_id"])) for name, own in scores.items()}
