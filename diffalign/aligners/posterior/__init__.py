"""The posterior aligner: match probabilities from belief propagation on one likelihood.

`likelihood` defines the terms and fits their parameters by EM. `propagation` passes messages along
the cascade and across the network, over the (case, vertex) states that `search` lists. `sampling`
corrects the marginals on short cycles, and `ranking` averages them over the hypotheses. The tuned
constants are in `aligners.tuning`.

Contact timestamps and unions of cascades run on a second engine, `links`, with the terms in
`contacts`. `dispatch` chooses between the two.
"""

from diffalign.aligners.posterior.cost import forecast
from diffalign.aligners.posterior.dispatch import solve

__all__ = ["forecast", "solve"]
