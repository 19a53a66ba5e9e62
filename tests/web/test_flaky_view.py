"""Flake rates, quarantines and what a suite left out, in a browser."""

import json

from tests.support.admin import connect, new_token
from tests.support.played_suite import PlayedSuite
from tests.web.browser import run_in_browser

MARKUP = "<img src=x onerror=alert(1)>"


def test_flaky_tests_are_rated_quarantined_and_shown_in_their_runs(cluster, play, repository):
    played = PlayedSuite(cluster, play, repository)
    played.run({"t.py::shaky": "flaky", "t.py::sum[a b]": "passed", "t.py::spared": "passed"})
    played.quarantine("t.py::spared", reason=MARKUP)
    played.change()
    broken = {"status": "failed", "message": "assert 3 == 2", "output": "said " + MARKUP, "file": "t.py"}
    spared = {"status": "quarantined", "message": "lost a race", "quarantine": played.in_force()[0]}
    run = played.run({"t.py::shaky": "passed", "t.py::sum[a b]": broken, "t.py::spared": spared})
    untested = {"tests": ["unit: t.py::gated"], "test_count": 3, "files": ["forgotten_test.py"]}
    connect(cluster).execute("UPDATE runs SET untested = %s WHERE id = %s", [json.dumps(untested), run])
    run_in_browser("flaky", cluster, run=run, markup=MARKUP, viewer=new_token(cluster, "reader"))
