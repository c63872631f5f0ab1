"""The settings of learned detectors. One set serves all data.

Those marked "tried" were chosen on two thirds of the labelled telemetry and web metrics, on
Tennessee Eastman's 11 test runs and on 16 of SKAB's files, from a range in which the scores hardly
moved.
"""

from fractions import Fraction

# Symptoms.

TREND_STEPS = 20
"""The time constant of a signal's running mean. Tried from 5 to 100."""
SLOW_TREND_STEPS = 100
"""That of a second one, for a signal with few others. It sees a share of time that has changed."""
OFFSET_STEPS = 10
"""The time constant that tells a lasting offset from noise. Tried from 2 to 40."""
JUMP_STEPS = 5
"""The time constant over which errors of prediction are averaged. Tried from 5 to 30."""
SWING_STEPS = (64, 256, 1024)
"""The windows over which a signal may have to keep moving. The first was tried from 16 to 128."""
FROZEN_STEPS = 12
FROZEN_FACTOR = 5
"""A signal is frozen after that many equal readings, or this many times the most in health."""

SHAPE_POINTS = 16
SHAPE_STRIDE = 4
"""A window's shape is this many means, each of that many steps. Tried 16 to 128 steps in all."""
SHAPES = 128
SHIFT_STEPS = 5
BASELINE_STEPS = 21
"""A shift is the median of those last steps, less that of these before. Tried from 3 to 11."""
FEW_SIGNALS = 4
"""With more signals than this, they check each other, and have no shifts, shapes or spectra."""

FAST_PERIOD = Fraction(1, 500)
SPECTRUM_STEPS = 512
BANDS = 32
"""A signal that is sampled this fast has the power of these bands, over that window."""

# Limits.

FOLDS = 5
"""The rows are cut into this many blocks, and each is judged by a fit to the others."""
PEAK_BLOCKS = 10
"""The scatter of the peaks of this many blocks tells how much higher a peak may come."""
LIMITS_A_SIGNAL = 6
"""About how many of a signal's limits can be passed independently."""
QUIET_LOGS = 5
"""By default, limits are set for one false incident in this many times the healthy rows."""
LEAST_MARGIN = 0.15
"""The share of a symptom's healthy range that is always allowed beyond it. Tried 0.03 to 0.25."""
DRIFT_MARGIN = 2.0
"""A symptom that only wanders is allowed this many more ranges. Tried from 1 to 5."""
QUIET_SHARE = 0.2
"""A signal has gone quiet below this share of its least healthy swing. Tried 0.1 to 0.6."""
ACCURACY = 1e-3
"""Few sensors, and few loggers' digits, are good to a smaller share of their reading."""

# Incidents.

STRETCH_STEPS = 100
STRETCH_SECONDS = 60
"""A stretch has at least this many steps, and this many seconds."""
CONFIRMING_STEPS = 10
"""A filtered score counts half until it has lasted this long. Tried from 5 to 20."""
RELEASE = 0.5
CALM_STEPS = 2
CALM_SECONDS = 1
"""An incident ends once its score has stayed under that for this many steps and seconds. Tried."""
STRETCHES_TO_ACCEPT = 3
"""A signal's own change is its new normal after this many stretches. Tried from 2 to 8."""
STRETCHES_TO_ACCEPT_RELATION = 10
"""A broken relation is seldom a mere change of operating point, so it takes longer."""

# Relations.

DRIFT_STEPS = 1
"""A drifting signal enters relations by its distance from its own mean over this long."""
DRIFT_LAG = 0.05
DRIFT_CORRELATION = 0.4
"""A signal drifts if it stays this correlated with itself for that share of the rows. Tried."""
COMPANION_SHARE = 0.98
"""Signals drift together, and keep their levels, if they explain this much of each other."""
NOISE_ALLOWANCE = 0.2
"""How much of the rows' own covariance a lasting offset is allowed. Tried from 0 to 0.3."""
RIDGE = 1e-4
"""The least share of a signal's variance that is taken to be its own noise."""
SWITCHED_SHARE = 0.9
"""Switches that the learner found enter relations if they explain this much of some signal."""
DRIVEN_SHARE = 0.3
LAG_STEPS = (3, 10, 30, 100, 300)
"""An input drives a signal if it, its square and its means over these times explain this much."""
RESPONSE_SHARE = 0.9
"""A signal lags behind its drivers if one running mean of them explains this much of it."""
LAGS_TO_SETTLE = 5
CURVED_GAIN = 0.5
"""A product of signals enters if it leaves at most this share of a signal's held-out error."""
MAX_CURVES = 16

# Named faults.

CLASS_SHRINKAGE = 0.005
"""How far the faults' shared covariance is drawn towards its diagonal. Tried 0.001 to 0.2."""
CHANCE_ERRORS = 2.0
"""So many standard errors of a fault's difference from health are put down to chance. Tried."""
FAULT_MEMORY_STEPS = 15
"""The time constant over which the evidence for each fault is gathered. Tried 15 and 50."""
EVIDENCE_STEPS = 100
"""Evidence alone raises an incident only if its mean over this long is strong too. Tried."""
LEAST_EVIDENCE = 1.0
BAND_SHIFT = 0.5
"""The variance that the logarithm of a band's power may have with the load: a factor of two.

It was tried from 0 to 2 on the bearing records at another load, which are therefore no fair test.
"""
STRANGE_QUANTILE = 0.9
STRANGE_MARGIN = 1.5
"""A row is unlike a fault if it is this much further from it than most held-out rows. Tried."""

# The recordings.

MOST_WILD_SHARE = 0.005
WILD_RANGES = 2.0
"""A sample is wild if it lies this many ranges outside the range of all but that share."""
MARKER_RANGES = 20.0
"""A wild sample stands for no reading if it is 0, or this many ranges outside."""
MAX_MARKERS = 8
LEAST_ROWS = 50
LEAST_FAULT_ROWS = 30
ROWS_A_SIGNAL = 5
"""With fewer healthy rows than this for each signal, only the most telling enter relations."""
MAX_RELATED = 100
MAX_SIGNALS = 1000
MAX_FAULTS = 64
MAX_STATES = 16
"""A column of text with more values than this is no mode."""
MAX_CELLS = 4_000_000
"""Of a longer log, evenly spaced pieces are kept, and those with a signal's extremes."""
PIECE_ROWS = 2048
ROWS_TO_COMPARE = 20_000
"""About this many evenly spaced rows tell which columns explain which."""
LEAST_KNOWN_SHARE = 0.7
"""A signal that is unknown more often would leave every relation unknown too."""
PACE_STEPS = 20
MOST_EMPTY_STEPS = 8
"""Nothing is all clear while over this many of those steps have no row. Half the rate gives 10."""
PAUSE_STEPS = 5
LEAST_PAUSES = 3
PAUSE_MARGIN = 2
"""Over 5 steps with no row are a pause. If health has 3, one may last twice as long as any."""
FLIGHT_PERIOD = Fraction(1, 10)
"""The shortest step for a log whose topics each have their own rate."""
