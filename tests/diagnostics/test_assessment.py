"""`check` says what its parts found, and resumes."""

import tomllib
from dataclasses import replace

import numpy as np
import pytest
from _faults import MODEL, faulty, fitted

import iohmm_evac as ie
from iohmm_evac.common.warnings import Doubt
from iohmm_evac.diagnostics import rivals
from iohmm_evac.workflows import validate

QUICK = {"replications": 40, "workers": 1}


@pytest.fixture(scope="module")
def right():
    tables = (faulty(people=150, seed=seed) for seed in range(5))
    return [ie.check(ie.fit(table, MODEL), table, group="county", **QUICK) for table in tables]


@pytest.fixture(scope="module")
def sound(right):
    return next(found for found in right if found.verdict == "sound")


def test_a_right_model_usually_passes(right, sound):
    assert sum(found.verdict == "sound" for found in right) >= 4 and sound.doubted == []
    coverage = sound.study.table["coverage"].mean()
    assert f"{coverage:.1%} of the time, in 40 data sets" in sound.believed[-1]


def test_peers_come_with_their_caveat():
    fit = ie.fit(table := faulty("peers", people=600), MODEL)
    found = ie.check(fit, table, group="county", whatif={"add": {"x": 0.3}}, **QUICK)
    assert found.verdict == "caution" and "Report the mended value" in found.doubted[0]
    assert "shock" in " ".join(found.not_tested) and "the mended fit" in found.next_steps[0]


def test_a_fault_that_moves_no_claim_is_a_note():
    table = faulty(people=300).assign(wait=np.random.default_rng(1).gamma(4, size=6_000))
    model = MODEL.replace(emissions={"y": "gaussian", "wait": "gaussian"})
    found = ie.check(fitted(table, model), table, replications=2, workers=1)
    assert found.verdict == "sound" and found.residuals.checks["flagged"].any()
    assert any("for wait" in note and "moves no claim" in note for note in found.notes)


def test_a_parameter_on_a_boundary_is_a_note():
    table = faulty(people=200)
    table["seen"] = table["z"] * (np.random.default_rng(1).random(len(table)) < 0.9)
    model = MODEL.replace(known="state", emissions={"y": "gaussian", "seen": "bernoulli"})
    table["state"] = np.where(table["z"], "on", "off")
    found = ie.check(fitted(table, model), table, replications=2, workers=1)
    assert found.verdict == "sound" and any("p[seen,off]" in note for note in found.notes)


def test_what_was_not_run_is_not_believed():
    found = ie.check(fitted(table := faulty(people=60)), table, replications=3, workers=1)
    untested = " ".join(found.not_tested)
    assert all(text in untested for text in ("too few starts", "no group", "3 finished"))
    assert not any(word in " ".join(found.believed) for word in ("search", "group", "sample"))


@pytest.mark.parametrize(
    ("warning", "verdict"), [("lone_start: alone.", "unsound"), ("outlier: far.", "sound")]
)
def test_the_fits_warnings_count(sound, warning, verdict):
    assert (
        replace(sound, fit=replace(sound.fit, warnings=(Doubt(*warning.split(": ")),))).verdict
        == verdict
    )


@pytest.mark.full
def test_states_that_cannot_be_told_apart_fail():
    table = faulty(people=60)
    found = ie.check(
        ie.fit(table, MODEL.replace(states=3, start={})), table, replications=2, workers=1
    )
    assert found.verdict == "unsound" and any("cannot tell" in text for text in found.doubted)


def test_an_interrupted_run_resumes_and_gives_the_same_page(run, tmp_path, monkeypatch):
    faulty("curvature", people=200).to_csv("data.csv", index=False)
    ie.save_fit(fitted("data.csv"), "fit")
    line, real = (
        "check --fit fit --input data.csv --replications 6 --workers 1",
        validate._replication,
    )
    calls, stop = [], 4

    def counted(*arguments):
        if len(calls) == stop:
            raise KeyboardInterrupt
        calls.append(1)
        return real(*arguments)

    monkeypatch.setattr(validate, "_replication", counted)
    assert run(f"{line} --output a.html")[0] == 130 and not (tmp_path / "a.html").exists()
    assert run(f"{line} --output a.html --seed 1")[0] == 130  # which needs other replications
    stop = None
    with monkeypatch.context() as patch:
        patch.delattr(rivals, "_aligned_fit")  # every rival is on the disk by now
        status, out, _ = run(f"{line} --output a.html")
    assert (status, len(calls)) == (0, 6) and "Report the mended value" in out
    assert run(f"{line} --output b.html")[0] == 0 and len(calls) == 12
    assert (tmp_path / "a.html").read_bytes() == (tmp_path / "b.html").read_bytes()
    assert sorted(path.name for path in tmp_path.iterdir()) == [
        "a.html",
        "b.html",
        "data.csv",
        "fit",
    ]


def test_an_output_that_is_no_page_is_refused_at_once(sound):
    with pytest.raises(ie.InputError, match=r"ends in \.html"):
        ie.check(sound.fit, "no such file.csv", output="report.pdf")


def test_validate_says_what_it_assumes(sound, tmp_path):
    ie.save_study(sound.study, tmp_path)
    assert "assumes that the model is right" in repr(ie.load_study(tmp_path))


def test_a_rival_gives_up_a_stationary_start_if_it_must():
    table = faulty("a large trait", people=1_000)
    fit = fitted(table, MODEL.replace(initial={"stationary": True}))
    mended = ie.check(fit, table, replications=2, workers=1).mended.model
    assert mended.random and not mended.stationary


def test_a_pass_on_three_clusters_is_not_believed():
    table = faulty("curvature", people=45)
    found = ie.check(fitted(table, cluster="county"), table, replications=2, workers=1)
    assert "With 3 clusters the tests have little power" in " ".join(found.not_tested)


def test_a_failed_study_is_a_note_and_leaves_the_verdict(sound):
    rows = sound.study.estimates
    name = rows["name"][0]
    missing = rows.assign(ci_lower=rows["ci_lower"].mask(rows["name"] == name, 99))
    found = replace(sound, study=replace(sound.study, estimates=missing))
    assert found.verdict == "sound" and "sample is large enough" not in " ".join(found.believed)
    assert any(f"miss too often for {name}" in note for note in found.notes)


@pytest.mark.parametrize("fault", ["dwell", "heterogeneity"])
def test_a_stand_in_quotes_no_shift(fault):
    found = ie.diagnose_specification(fitted(table := faulty(fault)), table).findings[0]
    assert found.check == fault and not found.shifts and found.size.startswith("Only a fit")


@pytest.mark.parametrize("fault", ["curvature", "time", "candidates"])
def test_a_quoted_shift_is_that_of_the_printed_lines(fault):
    table = faulty(fault).eval("other = other + x + 3")
    fit = fitted(table)
    found = ie.diagnose_specification(fit, table, candidates=["other"] * (fault == "candidates"))
    finding = next(own for own in found.findings if own.check == fault)
    content = MODEL.to_dict()
    for key, keys in tomllib.loads(finding.lines[0]).items():
        content[key] = content.get(key, {}) | keys
    before, after = (
        own.summary().set_index("name") for own in (fit, fitted(table, ie.Model(**content)))
    )
    real = ((after["estimate"] - before["estimate"]) / before["se"])[list(finding.shifts)]
    assert len(real) > 4 and real.to_dict() == pytest.approx(finding.shifts, abs=0.1)


def test_filled_rows_are_not_counted_as_observed():
    table = faulty(people=20)
    fit = ie.fit(table.query("t != 3"), MODEL.replace(gaps="fill"), starts=1)
    assert f"{len(table):,} rows in 20 sequences; {len(table) - 20:,} of the rows are" in repr(fit)
