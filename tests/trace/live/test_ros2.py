import json
import os
import subprocess
import sys
from pathlib import Path

import pytest

from stethos.trace.live import ros2 as dds
from tests.trace.live import flight

pytest.importorskip("cyclonedds")
LOOPBACK = {"CYCLONEDDS_URI": dds._LOOPBACK, "ROS_LOCALHOST_ONLY": "1"}


@pytest.mark.parametrize(("domain", "reliability"), [(87, "reliable"), (88, "best-effort")])
def test_a_dds_peer_is_judged_as_a_csv_is_and_hears_the_diagnostics(write, domain, reliability):
    spec = write("flight.stx", flight.SPEC.replace("/state.", "/state.point."))
    address = f"ros2:{domain}"
    options = ["--time", "stamp", "--time-unit", "s", "--publish", address]
    command = flight.stethos("monitor", spec, address, *options, **LOOPBACK)
    try:
        peer = subprocess.run(
            [sys.executable, Path(__file__).with_name("peer.py"), str(domain), reliability],
            input=flight.CSV.partition("\n")[2],
            env=os.environ | LOOPBACK,
            stdout=subprocess.PIPE,
            text=True,
            timeout=20,
        )
    finally:
        command.terminate()
        out, err = command.communicate()
        print(err)
    assert flight.printed_letters(out) == flight.from_csv(write)
    levels = json.loads(peer.stdout)
    assert ["stethos: ceiling", 0] in levels
    assert ["stethos: ceiling", 2] in levels


def test_a_bad_domain_is_named(cli, write):
    ran = cli("monitor", write("flight.stx", flight.SPEC), "ros2:robot")
    assert ran.status == 2
    assert "ros2:DOMAIN" in ran.err
