"""Click logs with a known truth. `simulate` documents every option."""

from clickrank.simulation.relevance import RELEVANCE
from clickrank.simulation.settings import Settings
from clickrank.simulation.users import USERS
from clickrank.simulation.world import Simulation, simulate

__all__ = ["RELEVANCE", "USERS", "Settings", "Simulation", "simulate"]
