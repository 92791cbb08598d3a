"""Does a language model's knowledge help a surrogate, or would any code for the text do?

Every way of giving the text trains the same small backbone on the same budget. It is then tested on problems and
wordings like those of training, and on wordings, a pair of terms and a mix of walls that training lacks.
"""

from pdetext_lib.studies.knowledge.arms import ARMS, CONTROLS, compare, reading_outcomes
from pdetext_lib.studies.knowledge.cases import TESTS, make_cases
from pdetext_lib.studies.knowledge.verdicts import published, ratios, summarise

__all__ = ["ARMS", "CONTROLS", "TESTS", "compare", "make_cases", "published", "ratios", "reading_outcomes", "summarise"]
