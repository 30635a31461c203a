"""Which rows are alike? Each prior is a frozen value that the predictors and the encoder take."""

from fewlabel.priors._base import Prior
from fewlabel.priors._clusters import Clusters
from fewlabel.priors._distance import Gaussian, Laplace, Linear, Matern
from fewlabel.priors._neighbors import Neighbors
from fewlabel.priors._relevance import Relevance
from fewlabel.priors._trees import Trees

__all__ = ["Clusters", "Gaussian", "Laplace", "Linear", "Matern", "Neighbors", "Prior", "Relevance", "Trees"]
