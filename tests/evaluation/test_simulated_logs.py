import stethos
from stethos.evaluation.recorded import recorded
from stethos.system.registry import load_system


def test_a_models_log_names_its_true_faults(tmp_path):
    model = load_system("examples/wheels/wheels.mpl")
    logs = stethos.simulate(model, tmp_path, count=4, seed=1).telemetry
    assert any(logs.values())
    for path, injected in logs.items():
        run = recorded(model, path)
        assert [fault[1:3] for fault in run.faults] == [fault[1:3] for fault in injected]
        if injected:
            onset = run.faults[0].time / (1000 if run.time_unit == "ms" else 1)
            assert abs(onset - injected[0].time) < 1e-6
