"""Which rows are alike? Each prior is a frozen value that the predictors and the encoder take."""

from fewlabel.priors._base import Prior
from fewlabel.priors._clusters import Clusters
from fewlabel.priors._combined import Convolution, Mixture
from fewlabel.priors._contents import Embeddings, Ngrams
from fewlabel.priors._distance import Gaussian, Laplace, Linear, Matern
from fewlabel.priors._few_columns import FewColumns
from fewlabel.priors._foreign import Custom, Encoded, Teacher
from fewlabel.priors._neighbors import Neighbors
from fewlabel.priors._relevance import Relevance
from fewlabel.priors._trees import Trees
from fewlabel.priors._views import Views

__all__ = [
    "Clusters",
    "Convolution",
    "Custom",
    "Embeddings",
    "Encoded",
    "FewColumns",
    "Gaussian",
    "Laplace",
    "Linear",
    "Matern",
    "Mixture",
    "Neighbors",
    "Ngrams",
    "Prior",
    "Relevance",
    "Teacher",
    "Trees",
    "Views",
]
