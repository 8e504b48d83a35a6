"""The input of every aligner, and the cost that it forecasts before it starts."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from diffalign.aligners.inputs.observations import Observations
from diffalign.aligners.methods import DEFAULT_METHOD, Method
from diffalign.model.cascade import Cascade
from diffalign.model.network import Network
from diffalign.options import SolverOptions

MAX_SECONDS = 1800
MAX_BYTES = 8 * 2**30


@dataclass(frozen=True)
class Problem(SolverOptions):
    """A validated request. It inherits the options that `align` passes on unchanged.

    Attributes
    ----------
    cascade, network
        The two graphs.
    lam, s, q : float
        The model's parameters, given or estimated.
    aligner : Method
        The method's record.
    known : mapping of int to int
        Known matches, as cascade position → network position.
    threads : int
        The number of threads to use.
    estimated : tuple of str
        The names of the model's parameters that were estimated.
    observed : Observations
        The attributes, onsets, weights and contact times that the method uses.
    """

    cascade: Cascade
    network: Network
    lam: float
    s: float
    q: float
    aligner: Method = DEFAULT_METHOD
    known: Mapping[int, int] = field(default_factory=dict)
    threads: int = 1
    estimated: tuple[str, ...] = ()
    observed: Observations = field(default_factory=Observations)

    @property
    def method(self) -> str:
        """The name of `aligner`."""
        return self.aligner.name


@dataclass(frozen=True)
class Cost:
    """A forecast for two cores.

    Attributes
    ----------
    seconds, bytes : float
        The run time and the peak memory.
    search : str
        The search that would run.
    limiting_options : str
        What to reduce if the cost exceeds a limit. It completes the sentence "Lower …".
    """

    seconds: float
    bytes: float
    search: str
    limiting_options: str
