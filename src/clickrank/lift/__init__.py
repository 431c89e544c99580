"""The lift of an order over production's, predicted from a log. It takes scores, never a model.

Only the result is imported here, since loading a model needs it. The work is in `judge`.
"""

from clickrank.lift.result import Evaluation, Lift

__all__ = ["Evaluation", "Lift"]
