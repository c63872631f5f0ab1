"""Learned detectors with default options, beside scikit-learn's PCA and isolation forest.

The peers' limits are the 99th percentile of the last fifth of the healthy rows, which they are not
fitted to. The arguments choose among the parts.
"""

import sys
import tempfile
from hashlib import sha256
from pathlib import Path

import numpy as np
import pandas as pd
from measuring import DATA, STETHOS, cpu_seconds, process_costs, report
from sklearn.decomposition import PCA
from sklearn.ensemble import IsolationForest
from sklearn.preprocessing import StandardScaler

import stethos

ONSET = 160  # of the fault in a Tennessee Eastman test run
SKAB_TRAINING_ROWS = 400


def ours(healthy):
    monitor = stethos.learn(healthy).product.monitor

    def alarms(frame):
        """For each row, that of its step."""
        result = monitor.run(frame)
        is_alarm = result["normal"].verdicts == 0
        if "datetime" not in frame:
            return is_alarm
        times = pd.to_datetime(frame.datetime)
        seconds = (times - times.iloc[0]).dt.total_seconds().to_numpy()
        return is_alarm[np.ceil(seconds / float(monitor.program.period)).astype(int)]

    return alarms


def peer(fit):
    """A detector from `fit`, which takes scaled rows and gives functions that score rows."""

    def learn(healthy):
        columns = healthy[0].select_dtypes("number").columns.drop("time", errors="ignore")
        rows = np.concatenate([frame[columns].to_numpy() for frame in healthy])
        seen, unseen = np.split(rows, [len(rows) * 4 // 5])
        scale = StandardScaler().fit(seen).transform
        scores = fit(scale(seen))
        limits = [np.quantile(score(scale(unseen)), 1 - 0.01 / len(scores)) for score in scores]

        def alarms(frame):
            scaled = scale(frame[columns].to_numpy())
            pairs = zip(scores, limits, strict=True)
            return np.any([score(scaled) > limit for score, limit in pairs], axis=0)

        return alarms

    return learn


def pca(rows):
    """Hotelling's T² and the squared error Q, with 90% of the variance kept."""
    model = PCA(0.9).fit(rows)
    return [
        lambda x: (model.transform(x) ** 2 / model.explained_variance_).sum(axis=1),
        lambda x: ((x - model.inverse_transform(model.transform(x))) ** 2).sum(axis=1),
    ]


def forest(rows):
    model = IsolationForest(random_state=0).fit(rows)
    return [lambda x: -model.score_samples(x)]


DETECTORS = {"Stethos": ours, "PCA": peer(pca), "isolation forest": peer(forest)}


def targets(name, **bounds):
    return bounds if name == "Stethos" else {}


def tennessee(folder):
    def files(kind):
        paths = sorted((DATA / "process" / "tennessee").glob(f"{kind}-*.csv"))
        return {path.stem.removeprefix(f"{kind}-"): path for path in paths}

    healthy = [pd.read_csv(path) for path in files("healthy").values()]
    tests = {fault: pd.read_csv(path) for fault, path in files("test").items()}
    for name, learn in DETECTORS.items():
        alarms = np.array(list(map(learn(healthy), tests.values())))
        faulty, sound = 100 * alarms[:, ONSET:].mean(), 100 * alarms[:, :ONSET].mean()
        report(f"Tennessee Eastman, {name}: faulty rows", faulty, "%", **targets(name, least=77))
        report("  healthy rows", sound, "%", **targets(name, most=1))

    detector = folder / "tennessee.stx"
    monitor = stethos.learn(healthy, detector, faults=files("train")).product.monitor
    answers = {f: monitor.definitions(frame, monitor.run(frame)) for f, frame in tests.items()}
    for name, least in (("likeliest", 80), ("fault", 0)):
        right = np.mean([own[name][ONSET:] == fault for fault, own in answers.items()])
        report(f"  faulty rows on which `{name}` is right", 100 * right, "%", least=least)
    runs = sum(first_candidate(detector, path) == fault for fault, path in files("test").items())
    report(f"  runs with the right fault first, of {len(tests)}", runs, "", least=10)

    strange = 0
    for fault, path in files("test").items():
        others = {name: own for name, own in files("train").items() if name != fault}
        stethos.learn(healthy, detector, faults=others)
        strange += first_candidate(detector, path) == "unknown"
    report('  runs called "unknown" when their fault was not learned', strange, "")


def first_candidate(detector, log):
    candidates = stethos.diagnose(detector, log).to_json()["candidates"]
    return next(iter(candidates[0]["faults"])) if candidates else None


def skab(_):
    frames = [pd.read_csv(path, sep=";") for path in sorted(DATA.glob("process/skab/*.csv"))]
    truth = np.concatenate([frame.anomaly[SKAB_TRAINING_ROWS:] > 0 for frame in frames])
    frames = [frame.drop(columns=["anomaly", "changepoint"]) for frame in frames]
    for name, learn in DETECTORS.items():
        alarms = np.concatenate(
            [learn([own[:SKAB_TRAINING_ROWS]])(own[SKAB_TRAINING_ROWS:]) for own in frames]
        )
        f1 = 2 * (alarms & truth).sum() / (alarms.sum() + truth.sum())
        report(f"SKAB, {name}: F1", f1, "", **targets(name, least=0.841))
        report("  false alarms", 100 * alarms[~truth].mean(), "%", **targets(name, most=8.7))


def telemetry(_):
    """Event F1 on each set, apart for the third of its cases whose names hash lowest."""
    for folder in sorted((DATA / "telemetry").iterdir()):
        cases = sorted(folder.iterdir(), key=lambda case: sha256(case.name.encode()).digest())
        third = len(cases) // 3
        for part, chosen in (("set aside", cases[:third]), ("the rest", cases[third:])):
            for name, learn in (("Stethos", ours), ("range check", in_range)) if chosen else ():
                tally = sum(tally_of(learn, case) for case in chosen)
                report(f"{folder.name}, {part}, {name}: event F1", event_f1(*tally), "")


def in_range(healthy):
    """An alarm where a signal, commands aside, leaves its healthy range by a tenth of it."""
    seen = healthy[0].iloc[:, 1:].filter(regex="^(?!cmd)")
    middle, reach = (seen.max() + seen.min()) / 2, 0.6 * (seen.max() - seen.min())
    return lambda frame: ((frame[seen.columns] - middle).abs() > reach).any(axis=1).to_numpy()


def tally_of(learn, case):
    """Events, those found, false alarms (30 rows apart), healthy rows and those flagged."""
    alarms = learn([pd.read_parquet(case / "healthy.parquet")])(
        pd.read_parquet(case / "test.parquet")
    )
    events = [
        range(a, b + 1) for a, b in pd.read_csv(case / "events.csv")[["first", "last"]].values
    ]
    is_healthy = ~np.isin(np.arange(len(alarms)), np.concatenate(events))
    rows = np.flatnonzero(alarms)
    bursts = np.cumsum(np.diff(rows, prepend=-np.inf) > 30)
    false = len(set(bursts) - set(bursts[~is_healthy[rows]]))
    found = sum(alarms[event.start : event.stop].any() for event in events)
    return np.array([len(events), found, false, is_healthy.sum(), alarms[is_healthy].sum()])


def event_f1(events, found, false, healthy, flagged):
    """Precision is discounted by the healthy rows that were flagged."""
    precision = found / max(1, found + false) * (1 - flagged / healthy)
    return 2 / (1 / precision + events / found) if found else 0.0


def vibration(folder):
    records = {path.stem: path for path in sorted(DATA.glob("vibration/train/*.parquet"))}
    detector = stethos.learn(records.pop("healthy"), folder / "bearing.stx", faults=records).path
    tests = {path.stem: first_candidate(detector, path) for path in DATA.glob("vibration/test/*")}
    right = sum(answer == (None if name == "healthy" else name) for name, answer in tests.items())
    report(f"Bearing records that are named rightly, of {len(tests)}", right, "", least=10)


def flights(folder):
    detector = folder / "motors.stx"
    stethos.learn(DATA / "flights" / "copter-4.1-a.bin", detector, signals="RCOU.C*")
    for flight in ("b", "c"):
        found = stethos.diagnose(detector, DATA / "flights" / f"copter-4.1-{flight}.bin").to_json()
        details = found["details"]
        share = 100 * details["alarms"] / details["steps"]
        report(f"copter-4.1-{flight}: steps flagged", share, "%")
    print(f"  it points at {details['signals'][0]['signal']}")


def size(folder):
    generator = np.random.default_rng(0)
    causes = generator.normal(size=(1_000_000, 8))
    rows = causes @ generator.normal(size=(8, 50)) + 0.1 * generator.normal(size=(len(causes), 50))
    frame = pd.DataFrame(rows.round(4), columns=[f"s{k}" for k in range(50)])
    log, detector = folder / "large.csv", folder / "large.stx"
    frame.to_csv(log, index=False)
    (cost,) = process_costs([STETHOS, "learn", log, "-o", detector], rounds=1)
    report("A million rows of 50 signals: learning from the CSV", cost.seconds, "s", most=30)
    report("  memory", cost.megabytes, "MB", most=1000)
    for name, learn in DETECTORS.items():
        detect = learn([frame[:20_000]])
        (seconds,) = cpu_seconds(lambda detect=detect: detect(frame), rounds=2)
        report(f"  {name} runs", len(frame) / seconds, "rows/s", **targets(name, least=100_000))


if __name__ == "__main__":
    parts = {part.__name__: part for part in (telemetry, tennessee, skab, vibration, flights, size)}
    with tempfile.TemporaryDirectory() as scratch:
        for chosen in sys.argv[1:] or parts:
            parts[chosen](Path(scratch))
