"""The tuned numbers of a plant's diagnosers.

They were tuned on simulated runs, with other seeds than the benchmark's 2026. The five real runs
of ADAPT-Lite shaped them too, since the simulator's `adapt-lite.plant` is fitted to those. No
record says which run set which number, so each is given with its meaning alone.

Evidence and costs are in nats, and deviations are standard deviations.
"""

# Readings, averaged over each second

SETTLING_SECONDS = 2
"""The time after a command that is left out, for contacts, position sensors and surges."""
SETTLING_DELAYS = 1.5
"""How many times a load's delay and a position sensor's lag are left out besides."""
LEAP_NOISES = 5
"""The deviations of noise beyond which a reading has leapt, and may be a spike."""

# Calibration

CAUTION = 2.0
"""How much more an error of the model counts than noise: it lasts, and sensors share it."""
SLOW_LAG_SECONDS = 0.3
"""The time constant above which a sensor is slow."""
LAG_MARGIN = 1.3
"""How many times slower than described a slow sensor may be."""
SLOPE_STEP = 0.05
"""The share of a shift's unit over which its slope is measured."""
MOST_CALIBRATION = 5
"""The deviations from the file beyond which a fitted value is a fault, and no tolerance."""
RECALIBRATE_AT = 2.4
"""The multiple of the healthy start at which a run without suspects is calibrated again."""
UNSEEN_SECONDS = 6
"""The last seconds, which the second calibration leaves out since a fault may hide in them."""

# Detection, by Page's CUSUM test

TEST_SECONDS = 2
"""The least time between tests."""
TESTS_A_RUN = 120
"""The time so far, divided by this, also parts two tests, since each looks at the whole run."""
ALLOWANCE = 8.0
"""The evidence that a second must exceed to count, which is four deviations."""
MOST_EVIDENCE_A_SECOND = 30.0
"""The most that one second counts. It is below `ALARM`, so two seconds must."""
ALARM = 40.0
"""The summed evidence at which a cause becomes a suspect."""
QUIET_SECOND_COST = 0.3
"""The most that a second counts against a fault with a size, which may be intermittent."""
MOST_AGAINST_A_BREAK = 1e3
"""The most that a second counts against a break, which never lets up."""
ONSET_ALLOWANCE = 2.0
"""The evidence that a second must exceed to draw the onset of a fault with a size earlier."""
ONSET_TIE = 1
"""The evidence within which two onsets are equally likely."""
UNMOVED_SHARE = 0.15
"""A slow sensor's doubt at a break's onset, as a share of the largest effect on it."""
SHORTLIST = 8
"""The most suspects that one test passes on."""
SHORTLIST_SHARE = 0.3
"""The share of the best suspect's evidence that another needs."""

# Fitting causes to a run

TEMPERING = 8.0
"""The seconds that hold about one independent piece of evidence, since errors last."""
MODEL_ERROR = 0.06
"""The model's error, as a share of a fault's effect."""
ZERO_ERROR = 0.005
"""The model's error where a fault takes a reading to zero, as a share of that effect."""
MECHANICAL_ERROR = 0.25
"""The model's error for a speed or a flow, whose relation to current is known less well."""
FREE_SIZE_COST = 0.7
"""The cost of a size that is free for one second. Fitting noise gains 0.5."""
SIZE_PRECISION = 0.1
"""The prior precision of a shift's size, which keeps one that no sensor shows finite."""
KNOT_SECONDS = 40
"""The least time between the bends of a healthy drift."""
MOST_KNOTS = 12
"""The most bends in a healthy drift."""
DRIFT_OFFSET_SECONDS = 10.0
"""The deviation of a healthy drift's level, in seconds of its described rate."""
DRIFT_SLOPE = 1.5
"""The deviation of a healthy drift's slope, as a multiple of its described rate."""
DRIFT_BEND = 0.7
"""The deviation of each bend, as a multiple of the described rate."""
MOST_DRIFT = 3.5
"""The deviations at which a healthy drift is cut off, so that a fault cannot pass for one."""

# Stuck sensors

STUCK_EVIDENCE = 18.0
"""The evidence from a run of equal readings at which a sensor counts as stuck."""
HARMLESS_REPEATS = 4
"""The longest run of repeats that is not examined."""
MOST_CHANGES_TRUSTED = 20
"""The changes that a sensor's past counts as at most: its rate of change is not steady."""
QUIETEST_NOISE = 0.9
"""The least share of its described noise that a healthy sensor may have."""
AT_REST_DEVIATIONS = 3
"""The deviations from zero within which a sensor without power may rest."""

# Comparing explanations

FAULT_COST = 25.0
"""The cost of each fault, besides its prior."""
HOPELESS_COST = 300.0
"""How much more than the best a rival must cost, not to be tried again."""
REVIEW_SECONDS = 24
"""The longest time between two comparisons of the suspects with their rivals."""
LEAST_WEIGHT = 0.005
"""The weight below which a candidate is dropped, as a share of the best one's."""

# A fault's mode, from the course of its size

SHAPE_ERROR = 0.05
"""The share of its size by which any real fault departs from its shape."""
SHAPE_TEMPERING = 2.0
"""The seconds that hold one independent piece of evidence of a shape."""
PRECISE_SHARE = 0.25
"""The share of the usual precision from which a second's size is trusted."""
SIGNIFICANT_DEVIATIONS = 5
"""The deviations from zero from which a second's size is trusted, however imprecise."""
SIZE_COST = 2.0
"""The cost of a size that is fitted."""
WRONG_SIGN_COST = 50.0
"""The cost of a size whose sign the mode does not allow."""
SWITCH_COST = 2.0
"""The cost of each start and end of an intermittent fault."""
SECOND_ON_COST = 0.15
"""The cost of a second in which an intermittent fault shows."""
SECOND_OFF_COST = 0.05
"""The cost of a second in which an intermittent fault has let up."""
KNOWN_STATE_EVIDENCE = 2
"""The squared deviations of its level from which a second shows if such a fault is on."""

# What the competition's approaches share
#
# From here on, the numbers were set by reasoning, on simulated runs of `adapt-lite`, `adapt` and
# the example rover, and on the five real runs. The seeds were not recorded.

WINDOW_SECONDS = 3
"""The longest window."""
JUMP_VARIANCE = 4
"""The multiple of a reading's variance beyond which a second holds a jump."""
MOST_JUMPS_AWAITED = 4
"""The seconds of jumps in a row after which windows are judged all the same."""
MOVE_SECONDS = 4
"""The time over which a slow sensor's move is measured."""
LAGS_TO_SETTLE = 5
"""The time constants after a command before a sensor's reference is taken."""
REJUDGE_SECONDS = 10
"""The longest time between two judgements."""
ALIKE_DEVIATIONS = 3
"""The deviations within which two windows' levels are alike."""
STILL_EVIDENCE = 6.0
"""The evidence from repeats at which a sensor that is already blamed is called stuck."""
FROZEN_EVIDENCE = 22.0
"""The evidence from repeats that alone blames a sensor. The real stuck tachometer gives 56."""
FROZEN_NEAR_STEPS = 2
"""The quanta from its healthy level within which a repeated reading should flicker back to it."""
FROZEN_LEVEL_SHARE = 0.005
"""The share by which that level may have moved."""
FROZEN_QUIETEST_NOISE = 0.6
"""The least share of its described noise that a sensor has. Real runs have down to a half."""
ALARM_DEVIATIONS = 5
"""The deviations beyond which a reading is abnormal."""
NORMAL_DEVIATIONS = 2
"""The deviations within which a reading is clearly normal."""
SHARP_NOISES = 1.5
"""The multiple of its sensor's noise up to which a residual's doubt lets it be clearly normal."""
SHARP_SHARE = 0.004
"""The share of the reading by which that doubt may be larger still."""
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
SMALL_CHANGE_ERROR = 0.45
"""The model's greatest error in a small effect, as a share: three deviations of a resistance."""
READING_ERROR = 0.08
"""Its greatest error in a large effect, as a share of the new reading."""
CHANGE_ERROR = 0.025
"""The share of that effect by which the error may be larger still."""
SIZE_MARGIN = 1.5
"""The largest fault that is looked for, as a multiple of the largest that is simulated."""
SMALLEST_SIZE = 0.004
"""The smallest, as a share of that."""
SIZES_A_SIGN = 20
"""The sizes that are tried between the two."""
MOST_FAULTS = 4
"""The most faults that a search adds."""
MOST_DIAGNOSES = 200
"""The most combinations of rivals that are listed."""
FAULT_CHANCE = 0.3
"""The chance that a run has a fault."""
RIVAL_SHARE = 0.1
"""The share of the likeliest cause's probability that a rival needs."""
ON_SHARE = 0.6
"""The share of its peak above which a fault is on."""
OFF_SHARE = 0.2
"""The share of its peak below which it has let up."""
LEAST_SECONDS_OFF = 3
"""The seconds for which it must have let up to be intermittent."""

# Discrete values, for `consistency`, `wizards`, `lydia` and `bayesian`

ON_DEVIATIONS = 6
"""The deviations from its reading without power beyond which a sensor is on."""
OFF_DEVIATIONS = 4
"""The deviations from its reading without power within which a sensor is off."""
DEAD_ERROR = 0.02
"""The error of a reading without power, such as the ambient temperature, as a share of it."""
OFF_ERROR = 0.004
"""The error of a reading without power, as a share of that with power."""
CLEAR_POSITION_NOISE = 0.3
"""The deviation below which a position is clear."""

# `consistency`, `wizards` and `lydia`

HYDE_MISREAD = 0.003
"""The chance that a discrete value is wrong, such that two windows outweigh a fault."""
HYDE_STEPS = 4
"""The first windows of each state that the tracker is given."""
WIZARDS_MISREAD = 1e-7
"""The chance that a stable state's value is wrong, such that one outweighs a fault."""
STABLE_WINDOWS = 2
"""The windows after which a state is stable."""
INTERMITTENT_ODDS = 0.1
"""The most that an intermittent mode's chance may be, as a share of a steady one's."""
EQUAL_CHANCE = 1e-3
"""The chance of every fault, where the fewest are wanted."""
TRACKER_WIDTH = 16
"""The trajectories that the tracker keeps."""
TRACKER_DEPTH = 7000
"""How far behind the best one may fall, in thousandths of a power of ten."""
TRACKER_TRIALS = 120
"""The faults that it tries in a step."""
CLIMBS = 12
"""The random climbs of one search."""

# `hyde-s`

HYBRID_BEAM = 3
"""The candidates of each generation that are expanded."""

# `ngde` and `rodon`

SENSOR_ERROR_SHARE = 0.6
"""The share of the model's error that a reading's interval takes. The laws' intervals have more."""
WIDEST_VOLTAGE = 2
"""The bound on any voltage, as a multiple of the highest healthy one."""
WIDEST_CURRENT = 10
"""The bound on any current, as a multiple of the highest healthy one."""
POWERED_SHARE = 0.6
"""The share of its working voltage above which a component surely has power."""
UNPOWERED_SHARE = 0.3
"""The share below which it surely has none."""
SIZE_RANGES = (0, 0.5, 0.7, 0.85, 1)
"""Where a shift's sizes are cut into ranges, as shares of their number."""
MOST_SIZES_TRIED = 24
"""The most combinations of those ranges that are tried for one diagnosis."""
MOST_CHECKS = 250
"""The most consistency checks for one window."""
UNFIT_ODDS = 0.05
"""The odds of a diagnosis that no fault mode fits, against one that some does."""

# `fact`

OBSERVER_ERROR = 0.0015
"""The deviation of a healthy level from the observer's, as a share of it."""
COMMANDED_ERROR = 0.005
"""The error of its linear model, as a share of what commands have changed."""
OBSERVER_DRIFT = 0.5
"""The deviation of a healthy drift's rate, as a share of its described rate."""
RATE_MEMORY_SECONDS = 400
"""The time in which that rate changes by a deviation."""
OBSERVER_GATE = 2.5
"""The deviations beyond which a residual is not learned from, since a fault may be growing."""
JUMP_SHARE = 0.9
"""The share of a residual that comes within a second, if it is a jump."""
LEAST_SIZED_WINDOWS = 3
"""The windows that must show a fault before its size is given."""
FIT_TEMPERING = 1.5
"""How many times a difference between two fits' squares is discounted."""

# `goalart`

LOST_SHARE = 0.04
"""The share of its healthy level below which a flow is lost."""
BELYING_WEIGHT = 1.5
"""How many alarms a failure must account for, to outweigh a sensor that belies it."""

# `change`

CHANGE_SHARE = 0.03
"""The share of its reference by which a reading must move."""
CHANGE_DEVIATIONS = 6
"""The deviations by which it must also move."""

# `bayesian`

MISLEADING_CHANCE = 1e-6
"""The chance that a healthy sensor's evidence misleads."""
FAULTY_READS_ON = (0.5, 0.7)
"""The chances that a faulty sensor reads on, where the truth is off and where it is on."""
FAULTY_FREEZES = 0.3
"""The chance that a faulty sensor is seen to be frozen."""
FAULTY_LEVELS = (0.1, 0.4, 0.5)
"""The chances that a faulty sensor's level is normal, strays slightly, and strays far."""
MOVED_LEVELS = (0.02, 0.48, 0.5)
"""The same for a healthy sensor that a fault moves directly."""
SIDE_EFFECT_CHANCE = 0.4
"""The chance that a fault elsewhere moves it slightly."""
STRAY_DENSITY = 0.003
"""The likelihood of a large residual if the level strays. That of none, if it does not, is 1."""
LEAST_STRAY_DEVIATIONS = 4
"""The deviations below which that likelihood falls away."""
STRAY_FALL = 4
"""The power of the residual by which it does."""
FAINT_STRAY = 1e-4
"""The least that it falls to."""

# `sparse`

PENALTY = 5.0
"""The L1 penalty, in deviations of the residuals."""
BREAK_DISCOUNT = 0.95
"""A break's share of the penalty: of two causes that look alike, it is the one without a size."""
WHOLE_BREAK = 0.6
"""The amount of a break that rounds to 1."""
LINEAR_ERROR = 0.15
"""The deviation of the linear model's error, as a share of the model's greatest."""
LEAST_AMOUNT = 0.5
"""The deviations that a cause must explain, after the penalty, to be named."""
LEAST_SIGNATURE = 0.01
"""The deviations that a middling shift must move the readings by, to be looked for."""

# `statistical` and `rules`

HEALTHY_SAMPLES = 600
"""The healthy sample runs."""
SAMPLES_A_CAUSE = 40
"""The sample runs of each cause that has a size."""
SAMPLES_A_BREAK = 10
"""The sample runs of each cause that has none."""
LEAST_SAMPLE_SIZE = 0.7
"""The least share of a listed size that a sample has, which fills the gaps between the sizes."""
SAMPLE_SHOWS = 4
"""The deviations by which a sample's fault must move some reading."""
LIMIT_MARGIN = 1.5
"""The limit on T², as a multiple of its largest healthy value."""
LINEAR_DEVIATIONS = 5
"""The deviations beyond which a feature counts by its logarithm."""
SIZE_WEIGHT = 0.5
"""How much the size of a pattern counts, beside its direction."""
HIDDEN_UNITS = 300
"""The network's hidden units."""
UNIT_WIDTH = 0.5
"""The width of each."""
NETWORK_RIDGE = 0.01
"""The share by which their variances are raised when the output layer is fitted."""
NETWORK_TEMPERING = 4
"""How many times the output layer's scores are discounted."""
GRADE_EDGES = (-120, -25, -3, 3, 25, 120)
"""The deviations that part a feature's grades."""
RULES_A_SOLUTION = 24
"""The most rules that are learned for a cause in one direction."""
TIED_POINTS = 2
"""The points within which two solutions are tied."""
