"""The tuned numbers that several of a plant's diagnosers share. The others stand beside their use.

All were tuned on simulated runs, with other seeds than the benchmark's 2026: the default's by their
scores, and the competition's by reasoning. The five real runs of ADAPT-Lite shaped them too, since
the simulator's `adapt-lite.plant` is fitted to those. No record says which run set which number.

Evidence and costs are in nats, and deviations are standard deviations.
"""

SLOW_LAG_SECONDS = 0.3
"""The time constant above which a sensor is slow."""
TEMPERING = 8.0
"""The seconds that hold about one independent piece of evidence, since errors last."""
SIZE_PRECISION = 0.1
"""The prior precision of a shift's size, which keeps one that no sensor shows finite."""
HARMLESS_REPEATS = 4
"""The longest run of repeats that is not examined."""
LEAST_WEIGHT = 0.005
"""The weight below which a candidate is dropped, as a share of the best one's."""
WINDOW_SECONDS = 3
"""The longest window."""
LAGS_TO_SETTLE = 5
"""The time constants after a command before a sensor's reference is taken."""
REJUDGE_SECONDS = 10
"""The longest time between two judgements."""
ALARM_DEVIATIONS = 5
"""The deviations beyond which a reading is abnormal."""
NORMAL_DEVIATIONS = 2
"""The deviations within which a reading is clearly normal."""
SLIGHT_SHARE = 0.1
"""The share of a reading by which a fault elsewhere may move it, through the supply's voltage."""
LEVEL_ERROR = 0.002
"""The deviation of a healthy level, as a share of it. In the real runs it is up to 0.3%."""
DRIFT_SHARE = 0.35
"""The deviation of a healthy drift, as a share of its described rate. Real runs reach 1."""
LIVE_NOISES = 10
"""The multiple of its noise above which a sensor is zeroed by scaling."""
MOST_SCALING = 0.5
"""The most that it is scaled by, as a share."""
TOLERANCE_DEVIATIONS = 3
"""The deviations of a parameter that its interval spans on each side."""
SIZES_A_SIGN = 20
"""The sizes that are tried, for each sign of a shift."""
MOST_FAULTS = 4
"""The most faults that a search adds."""
MOST_DIAGNOSES = 200
"""The most combinations of rivals that are listed."""
FAULT_CHANCE = 0.3
"""The chance that a run has a fault."""
RIVAL_SHARE = 0.1
"""The share of the likeliest cause's probability that a rival needs."""
MOST_CHECKS = 250
"""The most consistency checks for one window."""
