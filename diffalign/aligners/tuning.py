"""Every constant of the aligners that was chosen by measurement. Each has one meaning."""

import math

# posterior: likelihood

# Upper bounds on s and s·q_e. At 1, a single wrong belief would give the truth zero weight.
MAX_S = 0.999
MAX_SQ = 0.995
# One minus the floor on the delay density, which allows for erroneous onset dates.
ONSET_RELIABILITY = 0.995
# (time bins, maximum directed edges), in order of preference. Dated cascades skip the first.
TIME_BIN_LIMITS = ((39, 40_000), (15, 5_000_000), (7, math.inf))
# The delay dispersion that represents the paper's discrete generations.
MIN_DISPERSION = 0.1
# Generations count as dispersed above this.
MAX_DISCRETE_DISPERSION = 0.3
# The log likelihood penalty for dispersed generations, and for censoring.
TIMING_PENALTY = 2.0
# Two numeric values are near within this many standard deviations of the network's values.
NEAR_MATCH_TOLERANCE = 0.125
# The number of quantile levels of edge weight.
WEIGHT_LEVELS = 16
# Added to each degree in the null model, since missing edges can reach an isolated vertex.
DEGREE_SMOOTHING = 0.05
# The limit on predicted links, and the minimum ratio of a link's odds to the network's density.
PREDICTED_LINKS_PER_EDGE = 1.0
MIN_LINK_LIFT = 2.0
# At least this share of the missing edges is not predicted.
MIN_UNPREDICTED_SHARE = 0.1
# A common neighbour counts in link prediction up to this degree.
MAX_COMMON_NEIGHBOUR_DEGREE = 256
# The members of a group up to this size are paired even with no common neighbour.
MAX_GROUP_SIZE = 32

# posterior: hypotheses

# (prior mean of s, prior mass). The default s has the mass that these and UNRELATED_PRIOR leave.
LOWER_S_PRIOR = ((0.6, 0.15), (0.2, 0.06), (0.01, 0.02))
# An s is ruled out above this divergence from the fitted one, summed over the listed cases.
MAX_S_DIVERGENCE = 18.0
UNRELATED_PRIOR = 0.01
# The factor on the masses of LOWER_S_PRIOR if the caller gave s.
GIVEN_S_DOUBT = 0.1
# The prior (near, mismatch) shares of an attribute's values: by default, and if they are noisy.
EXACT_ATTRIBUTE_ERRORS = (0.002, 0.005)
NOISY_ATTRIBUTE_ERRORS = (0.4, 0.1)
# The prior odds of noisy attributes, and of useless ones.
UNRELIABLE_ATTRIBUTE_PRIOR = 0.005
# Both are tried despite a significant solution if an attribute's share of equal values is lower.
SUSPECT_RELIABILITY = 0.96
# This many attributes are dropped in turn. With more, one cannot hide the truth.
MAX_DROPPED_ATTRIBUTES = 6
# A hypothesis is not searched if its log weight is this far below the best.
NEGLIGIBLE_LOG_ODDS = 6.0
# It identifies nobody if a case has more look-alikes than both of these.
MAX_LOOKUP_CANDIDATES = 50
MAX_RIVAL_NEIGHBOURS = 5

# posterior: sampling

# A solution is sampled above this weight, and up to this many cases plus squared child counts.
MIN_SAMPLED_WEIGHT = 0.05
MAX_SAMPLING_WORK = 20_000
# A network that is not clustered is sampled above this share of pairs that are edges.
MIN_SAMPLED_DENSITY = 0.04
CHAIN_COUNT = 32
# The burn-in runs ANNEALING_SWEEPS at each of these powers of the likelihood.
ANNEALING_POWERS = (0.4, 0.6, 0.8, 1.0)
ANNEALING_SWEEPS = 5
SWEEP_COUNT = 20
MAX_BLOCK_SIZE = 4
MIN_CANDIDATE_SCORE = 0.005

# posterior: expectation–maximisation

# The prior strength of an initial value, in edges, if the caller gave it and if it was estimated.
GIVEN_PSEUDOCOUNT = 200.0
ESTIMATED_PSEUDOCOUNT = 10.0
# The prior share of the cases that are absent from the network.
INITIAL_ABSENT_SHARE = 0.005
# Upper bounds on the initial s and q. Nearer to 1, EM expects too few failures to lower them.
MAX_INITIAL_S = 0.97
MAX_INITIAL_Q = 0.9
# Unreported cases are modelled once s has fallen this far below its initial value.
UNREPORTED_TRIGGER = 0.05
# A fitted unreported share below this is set to 0.
MIN_UNREPORTED_SHARE = 0.01
# Inner EM steps for the mixture weights, per M-step.
MIXTURE_EM_STEPS = 4
# Iterations between M-steps for q and the delay.
TRANSMISSION_REFIT_INTERVAL = 3
# The M-step is skipped above this overload.
MAX_OVERLOAD = 0.16

# posterior: cavity fields

# Added to P(an edge is not a tree edge), which bounds the occupancy odds.
EDGE_SMOOTHING = 0.015
# A state below this belief contributes no occupancy odds.
MIN_OCCUPANT_BELIEF = 2e-4
# The cases counted as possibly unlisted, per unit of excess occupancy.
OVERLOAD_WEIGHT = 3.0
# Bounds on the step size, which is 1 − damping. Both must be powers of 1/2.
MAX_STEP = 1 / 2
MIN_STEP = 1 / 8
# Iterations between doublings of the step size.
STEP_INCREASE_INTERVAL = 3

# posterior: beam

# A state is pruned below this fraction of its case's largest belief.
BEAM_THRESHOLD = 1e-3
# The beam width, as a multiple of the state budget.
BEAM_WIDTH_FACTOR = 3
# The state budget of a round of seeding: a constant, plus a number per case.
BASE_STATE_BUDGET = 45_000
STATES_PER_CASE = 3
# A case whose states total less than this belief gets no new states.
MIN_CASE_BELIEF = 1e-3
# The factor by which a state's peak belief decays per iteration.
PEAK_BELIEF_DECAY = 0.5
# While the beam grows, a new state above this estimated belief is expanded before it is evaluated.
EAGER_EXPANSION_BELIEF = 0.1
# The beam is growing while more than this share of the listed belief is on the frontier.
MIN_FRONTIER_SHARE = 0.02
# A state has a predecessor if all but this share of its belief arrives by one edge.
PREDECESSOR_TOLERANCE = 0.015
# Added to the vacant degree that divides a state's belief among its proposals.
VACANT_DEGREE_SMOOTHING = 0.015

# posterior: dense cases

# The slots that all dense cases may use in one iteration.
MAX_DENSE_SLOTS = 1e7
# The search starts dense if this many times its slots fit in MAX_DENSE_SLOTS.
DENSE_START_FACTOR = 10
# A dense case retains the states above this belief.
MIN_DENSE_BELIEF = 1e-3
# If its largest belief is below FLAT_BELIEF, it retains those above this ratio to the largest.
FLAT_BELIEF = 0.02
FLAT_RETENTION_RATIO = 0.8
# A case stays dense while more than this much of its belief is pooled.
MAX_POOLED_BELIEF = 0.15
# A case is unresolved if P(unlisted) + P(its parent edge is missing) exceeds this.
UNRESOLVED_BELIEF = 0.15
# By shape alone, a pruned search makes unresolved cases dense only below this share of the cases.
MAX_UNRESOLVED_SHARE = 1 / 3
# A dense search keeps evaluating every pair while the mean largest belief is below this.
RESOLVED_MEAN_BELIEF = 0.5

# posterior: seeding

# A seed's state is not listed below this fraction of the typical weight.
SEED_THRESHOLD = 0.03
# A vertex is proposed to seeds if its jump weight exceeds this.
MIN_SEED_VACANCY = 0.015
# The cost model: states generated per seed state, and vertices scanned for the cost of one state.
STATES_PER_SEED_STATE = 30.0
SCANNED_VERTICES_PER_STATE = 100.0
# Descendants beyond this number do not raise a seed's priority.
MAX_SEED_DESCENDANTS = 1000
# The share of the state budget for the initial seeds.
INITIAL_SEED_SHARE = 0.3
# Attempts at initial seeding, and iterations with a full beam in each, if dense is unaffordable.
MAX_SEEDING_ATTEMPTS = 2
MAX_FULL_BEAM_ITERATIONS = 3
# An attempt is abandoned below this log evidence, or if it falls after this many iterations.
ABANDON_LOG_EVIDENCE = -10.0
MIN_GROWTH_ITERATIONS = 6
# Iterations between global searches for unresolved cases, once the beam has stopped growing.
GLOBAL_SEARCH_INTERVAL = 3
# A case may be a seed again once this share of the cases has been newly assigned.
SEED_RETRY_SHARE = 0.06

# posterior: convergence

# The iteration limit, in addition to the cascade's height.
MAX_ITERATIONS = 40
# The beliefs have converged below this smoothed residual, relative to their sum.
CONVERGENCE_TOLERANCE = 0.02
# The occupancy constraint counts as satisfied below this overload.
OVERLOAD_TOLERANCE = 0.04
# The overload has stalled after this many iterations with no new minimum.
MAX_STALLED_ITERATIONS = 12
# A global search has failed unless this share of the cases was assigned since the last one.
MIN_PROGRESS_SHARE = 0.02
# Global searches stop after this many consecutive failures.
MAX_FAILED_SEARCHES = 2
# A dense search stops below this mean largest belief. The bound ramps up over the first iterations.
MIN_MEAN_BELIEF = 0.1
MEAN_BELIEF_RAMP_ITERATIONS = 4
# The final beliefs are means over the last 1 / AVERAGING_FRACTION of the iterations, up to a limit.
AVERAGING_FRACTION = 3
MAX_AVERAGING_WINDOW = 12

# posterior: restarts

# A solution is significant above this log likelihood ratio against the null model.
MIN_LOG_EVIDENCE = 10.0
# A note on a failure counts a significant fit as close above this s.
MIN_CLOSE_FIT_S = 0.97
# A single tree is searched again in one component if this share of it lies in the others.
MAX_SPLIT_SHARE = 0.06
# The maximum number of alternative solutions.
MAX_ALTERNATIVES = 2
# An alternative's confident cases relative to the best solution's: at the start, and at the end.
MIN_ALTERNATIVE_INITIAL_RATIO = 0.25
MIN_ALTERNATIVE_FINAL_RATIO = 0.65

# posterior: source search

# A network counts as clustered above this coefficient.
MIN_CLUSTERING = 0.02
# The source search runs on networks of up to this many directed edges.
MAX_SOURCE_EDGES = 200_000
# Its budget per depth, in edges. Each edge costs 1 + cases / SOURCE_CASES_PER_WORK_UNIT.
SOURCE_WORK_BUDGET = 200_000
SOURCE_CASES_PER_WORK_UNIT = 30.0
# The maximum number of sources kept.
MAX_SOURCES = 8
# At least this many candidates are retained after each depth.
MIN_RETAINED_SOURCES = 48
# A depth is evaluated only if its budget covers this many candidates.
MIN_COMPARED_SOURCES = 16
# A candidate source's probability is negligible below this.
SOURCE_THRESHOLD = 1e-3
# The sources kept must have this total probability.
MIN_SOURCE_PROBABILITY = 0.3
# The value of s at which sources are compared.
SOURCE_S = 0.998
# A vertex is a state of a time bin's cases above this arrival probability.
MIN_ARRIVAL_PROBABILITY = 2e-3
# The weight of the degree prior in the arrival prior from a source.
SOURCE_PRIOR_SMOOTHING = 0.015

# posterior: links: unions of cascades, and contact timestamps

# Iterations of belief propagation on the links, at most.
MAX_LINK_ITERATIONS = 30
# Convergence is tested only after this many.
MIN_LINK_ITERATIONS = 6
# The loop has converged when the largest beliefs change by less than this on average.
LINK_TOLERANCE = 0.01
# The final beliefs are means over this many iterations.
LINK_AVERAGING_WINDOW = 3
# Iterations between updates of the state list and the transmission parameters.
LINK_REFIT_INTERVAL = 2
# The weight of the new occupancy odds in each geometric update, which is 1 − damping.
ODDS_STEP = 0.5
# Added to 1 − belief, which bounds the occupancy odds.
ODDS_SMOOTHING = 1e-3
# A state is pruned below this belief.
MIN_LINK_BELIEF = 1e-6
# The beam width in slots: a constant, plus a number per case.
BASE_SLOT_BUDGET = 100_000
SLOTS_PER_CASE = 500
# A state proposes its neighbours above this belief, and a proposal is listed above this estimate.
MIN_PROPOSER_BELIEF = 1e-3
MIN_PROPOSAL_BELIEF = 1e-4
# A proposal competes for the beam with this fraction of its estimate.
PROPOSAL_DISCOUNT = 0.3
# A union starts with every state if its cases times the network's directed edges are below this.
MAX_UNION_SLOTS = 4e6
# The initial share of cases that are absent from the network.
INITIAL_ABSENT_CASE_SHARE = 0.01
# The share of edges that never transmit: its initial value, and its lower bound.
INITIAL_INACTIVE_SHARE = 0.2
MIN_INACTIVE_SHARE = 0.03
# The initial share of links whose contacts do not explain the onset.
INITIAL_UNTIMED_SHARE = 0.05
# The mean of its prior.
PRIOR_UNTIMED_SHARE = 0.01
# The share of links that screening takes to be missing or untimed.
SCREENING_MISS_SHARE = 0.2
# Screening lists the states above this belief.
MIN_SCREENED_BELIEF = 3e-4
# The gamma shape of the lag in screening.
SCREENING_LAG_SHAPE = 3.0
# The log likelihood that a free clock offset must gain over an offset of 0.
OFFSET_PENALTY = 6.0
# A neighbour's state is ignored in the escape terms below these occupancy odds.
MIN_NEIGHBOUR_ODDS = 3e-3
# The M-steps that refit the hazard, which costs several evaluations of the escape terms.
INFECTIOUSNESS_UPDATES = (1, 2, 4, 8)
# A timing is worth a full search above this screening contrast.
PROMISING_CONTRAST = 10.0
# It needs no other test if it beats every surrogate by this many of their standard deviations,
# plus this contrast.
DECISIVE_SPREADS = 4.0
DECISIVE_CONTRAST = 20.0
# Timestamps are not used if they leave more than this share of the links unexplained.
MAX_UNTIMED_SHARE = 0.7
# Iterations on a surrogate. Its log likelihood is subtracted with this margin per √links.
SURROGATE_ITERATIONS = 6
SURROGATE_MARGIN = 2.5
# A union starts from the states above this attribute weight.
MIN_MATCHING_WEIGHT = 0.3
# With timestamps, a case's attribute matches are listed if they are about this few.
MAX_LOOKUP_MATCHES = 20
# s and the attributes' reliability keep their initial values for this many iterations, or four
# times as many while the mean Σ belief² is below CONFIDENT_SHARE.
LINK_WARM_UP_ITERATIONS = 4
CONFIDENT_SHARE = 0.5
# The beam is widened to keep this share of the belief.
KEPT_BELIEF = 0.98
# A fit that screening leaves undecided is rejected below this s.
MIN_UNDECIDED_S = 0.5
# A union is searched again on the vacant vertices for this many iterations, and the result counts
# above this share of the first solution's evidence.
ALTERNATIVE_ITERATIONS = 10
MIN_ALTERNATIVE_EVIDENCE_SHARE = 0.3

# posterior: hubs

# A hub has at least this many children, and at most MAX_HUB_STATES vertices have as many edges.
MIN_HUB_CHILDREN = 100
MAX_HUB_STATES = 128
# A child with at most this many matching neighbours is always listed.
MAX_LISTED_MATCHES = 32
# The states for the other children's subtrees, per edge of the hub.
STATES_PER_HUB_EDGE = 16
# The descendants that count towards the cost of listing a child.
MAX_COSTED_DESCENDANTS = 10
# The standard deviation of log(a hub's children / its degree) about log q.
HUB_LOG_TRANSMISSION_SD = 0.3
# A hub keeps the vertices above this ratio to its largest prior.
MIN_HUB_PRIOR_RATIO = 1e-3
# Its children can outweigh the prior, so it keeps at least this many above NEGLIGIBLE_HUB_PRIOR.
MIN_HUB_STATES = 4
NEGLIGIBLE_HUB_PRIOR = 1e-30
# A hub's odds of a missing edge may exceed the other cases' by these factors, with these priors.
HUB_MISSING_ODDS_PRIOR = ((1, 1.0), (4, 0.03), (16, 0.03), (64, 0.01))
# Pruning takes about this factor from a listed subtree's weight on the hub's edges, and none from
# its unlisted weight. Uncorrected, a few hundred subtrees make the hub look absent.
HUB_PRUNING_CORRECTION = 1.2

# posterior: screening of contact timestamps

# Bounds on the contacts visited: by one pass that compares timings, by the pass that lists states,
# and by one scan over offsets.
MAX_COMPARISON_WORK = 5e5
MAX_LISTING_WORK = 1e7
MAX_SCAN_WORK = 6e6
# A pass needs this many cases to be worth running, or all of them.
MIN_SCREENED_CASES = 12
# A scan over offsets uses at most this many cases.
MAX_SCANNED_CASES = 60
# The ratio of successive lags tried, the offsets tried per window, and the whole days tried.
LAG_RATIO = 3.0
OFFSETS_PER_WINDOW = 5
MAX_DAY_OFFSETS = 400
# The surrogate offsets that a timing must beat.
SURROGATE_COUNT = 8
# The shifts and the onsets that are compared to match a surrogate's rhythm.
RHYTHM_SHIFTS = 300
MAX_RHYTHM_ONSETS = 200

# posterior: the contact term

# Bounds on one contact's hazard and on the lag's gamma shape, and the presymptomatic shares tried.
MAX_HAZARD = 3.0
LAG_SHAPE_BOUNDS = (1.0, 30.0)
PRESYMPTOMATIC_GRID = (0.02, 0.5, 1.0)
# With fewer contacts than this, every M-step refits the hazard.
CHEAP_CONTACT_COUNT = 50_000
# The M-step ignores arcs and states below these beliefs.
MIN_ARC_BELIEF = 0.01
MIN_STATE_BELIEF = 0.05
# An unlisted case's weight is a mean over this many vertices for each of this many similar cases.
PROBES_PER_CASE = 3
POOLED_CASES = 15

# upper bound: these set how fast the chain mixes, and not its stationary distribution

# A seed moves a case next to a relative, to a vertex with no case, or else to any vertex.
RELATIVE_SEED_PROBABILITY = 0.7
VACANT_SEED_PROBABILITY = 0.2
# The probability of the choice that keeps more tree edges, when a pair may join a move.
GREEDY_PROBABILITY = 0.9
MAX_SWAPS = 32
# A move is abandoned once the number of tree edges on network edges has changed by this much.
MAX_EDGE_CHANGE = 2

# finite-size: the test and its thresholds

# The factor in each criterion's threshold, fitted on simulations. See `thresholds`.
THRESHOLD_FACTORS = {1: 3, 2: 4, 4: 1.8}
# The thresholds use at least this value of lam.
MIN_THRESHOLD_DEGREE = 2.0
# A ratio must be this many times the sum of the same subtree's other ratios at the same network
# vertex. Neighbours with similar trees are the main source of wrong matches.
COMPETITOR_MARGIN = 10.0
# A candidate must be linked to this fraction of as many children as the best competitor is.
MIN_RELATIVE_SUPPORT = 0.7
# The thresholds rise by these steps while more than this fraction of the candidates conflict.
MAX_CONFLICT_FRACTION = 0.1
LOG_THRESHOLD_INCREMENTS = {1: math.log(2.5), 2: math.log(2.5), 4: math.log(1.5)}
# The floor on the weight of an unmatched child or neighbour, so that no ratio is 0 at s = 1.
MIN_UNMATCHED_WEIGHT = 1e-6
# A generation counts as truncated if it is this many standard deviations below its expected size.
SHORTFALL_DEVIATIONS = 2.0

# finite-size: the pruned search

SHORTLIST_LENGTH = 24
# A shortlist's test stops two levels below the depth at which a subtree has this many vertices.
SHORTLIST_WIDTH = 50
# The shortlists' budget in kernel steps, and its split over the rounds.
SHORTLIST_STEPS_PER_EDGE = 25_000
MIN_SHORTLIST_STEPS = 2e9
ROUND_BUDGET_FRACTIONS = (0.1, 0.3, 0.6)
# A seed that needs more than this fraction of the budget is used only if there is no other.
MAX_SEED_BUDGET_FRACTION = 0.1
# The search stops after this many pairs. Only a flood of wrong matches reaches it.
MAX_PAIRS_PER_VERTEX = 20
BASE_PAIR_LIMIT = 100_000
# A pair is expanded if the derivative of the test's log ratio by the pair's own is above this.
MIN_INFLUENCE = 0.03
EXTRA_REFINEMENT_ITERATIONS = 3
# From this many children × neighbours, a pair's ratio comes from child counts and degrees alone.
MIN_HUB_CELLS = 400

# criteria: the choice of search

# The dense search runs if its forecast is below this or below the pruned one's, and it fits.
ALWAYS_DENSE_SECONDS = 0.5
DENSE_BYTES_PER_EDGE = 1000
MIN_DENSE_BYTES = 2e8
# published tests every edge at once if probing would lead to more than this fraction of them.
MAX_PROBED_FRACTION = 0.5
# From this many children, the closed form for a star is faster than the kernel.
MIN_CLOSED_FORM_CHILDREN = 7

# criteria: batch sizes, which affect only time and memory

LINKS_PER_JOB = 2_000_000
SUPPORT_LINKS_PER_BATCH = 1_000_000
REFINED_PAIRS_PER_JOB = 300_000
WALK_STEPS_PER_JOB = 4e7
MIN_WALK_STEPS_PER_JOB = 4e5
JOBS_PER_THREAD = 2
ROWS_PER_BATCH = 100
MIN_BATCH_BYTES = 3e7
MAX_BATCH_BYTES = 1e9
PUBLISHED_SECONDS_PER_JOB = 0.15
BFS_VERTICES_PER_BATCH = 400_000

# criteria: limits

# A seed whose rows of ratios need more memory than this gets no shortlist.
MAX_SEED_BYTES = 3e9
MAX_EXPLAIN_SECONDS = 30

# criteria: forecasts

# finite-size, in seconds on two cores.
WALK_SECONDS_PER_STEP = 2e-10
FINITE_SIZE_SECONDS_PER_LINK = 1.5e-8
SECONDS_PER_REFINED_PAIR = 1e-6
WORKSPACE_BYTES_PER_CELL = 320
# About how many vertices of a subtree the pruned search visits before a test is decided.
MAX_VISITED_VERTICES = 50
# published, in seconds on one core.
TABLE_SECONDS_PER_STEP = 2.5e-10
BFS_SECONDS_PER_VISIT = 4e-8
PUBLISHED_SECONDS_PER_TEST = 2e-8
PUBLISHED_SECONDS_PER_LINK = 2.5e-8
BFS_SAMPLE_SIZE = 30_000
# The measured rate at which unrelated trees pass a threshold T, as a fraction of Markov's 1/T.
FINITE_SIZE_PASS_RATE = 0.3
PUBLISHED_PASS_RATE = 0.45
