"""What each plain guide says of its results, checked in the folder where its samples ran."""

import tomllib
from pathlib import Path

import numpy as np
import pandas as pd
from pytest import approx

import iohmm_evac as ie


def toml(path):
    return tomllib.loads(Path(path).read_text("utf-8"))


def estimates(folder):
    return ie.load_fit(folder).summary().set_index("name")


def how_to(page, printed):
    assert f"has {pd.read_csv('wages.csv')['nr'].nunique()} men's" in page
    plain, robust = estimates("fit"), estimates("robust")

    assert "name them from the lowest up" in page
    assert plain["estimate"]["mu[lwage,low]"] < plain["estimate"]["mu[lwage,high]"]

    assert "The estimates do not change" in page
    assert robust["estimate"].tolist() == approx(plain["estimate"].tolist())
    assert robust["se"]["mu[lwage,low]"] > plain["se"]["mu[lwage,low]"]

    assert "wages differ in lasting ways, which two states cannot describe" in page
    assert "Sequences differ in lwage" in printed and "does not describe lwage" in printed


def clinic(page, printed):
    fit = ie.load_fit("fit")
    table = estimates("fit")
    rates = ie.rates(fit, at={"smokes": 0}).set_index(["from", "to"])
    stays = ie.sojourn(fit, at={"smokes": 0}).set_index("state")
    later = ie.transition_probabilities(fit, at={"smokes": 1}, horizon=5).set_index(["from", "to"])
    for said, truth, row in [
        ("| 2 |", np.log(2), table.loc["beta[well->ill,smokes]"]),
        ("| 0.1 |", 0.1, table.loc["p[grade=high,well]"]),
        ("| 0.3 a year |", 0.3, rates.loc["ill", "dead"]),
        ("| 3.3 years |", 1 / 0.3, stays.loc["ill"]),
        ("= 0.12$ |", np.exp(-5 * 0.43), later.loc["well", "well"]),
    ]:
        assert said in page and row["estimate"] == approx(truth, abs=3 * row["se"])

    assert "they have no interval and are not counted" in page
    assert np.isnan(table["ci_lower"]["p[grade=high,dead]"]) and fit.n_parameters == 4 + 2


def believing(page, printed):
    found = toml("fit/specification.toml")

    assert "`time` and `candidates` object too, but not once peers are allowed for" in page
    assert found["flagged"] == ["peers", "curvature", "time", "candidates"]
    assert found["remaining"] == ["peers", "curvature"]

    assert "moves the slopes of `hazard` by about five standard errors" in page
    for move in "AW->PR", "PR->ER":
        assert abs(found["peers"]["shifts"][f"beta[{move},hazard]"]) == approx(5, abs=1)

    assert "It moves no estimate by half a standard error" in page
    assert max(map(abs, found["curvature"]["shifts"].values())) < 0.5

    assert "move about 60% more households" in page
    left = pd.read_csv("earlier/sensitivity.csv").query("label == 'left'").set_index("model")
    assert round(left["difference"]["flagged"] / left["difference"]["fitted"], 1) == 1.6

    assert "no row allows for the curvature, and that in a few rows an order comes" in page
    warned = " ".join(toml("earlier/whatif.toml")["warnings"])
    assert "no row allows for curvature" in warned and "meets values of 'hazard'" in warned


def command_line(page, printed):
    assert "find that men differ in lasting ways, and give the lines" in page
    assert toml("fit/specification.toml")["remaining"][0] == "heterogeneity"
    assert '[random] outputs = ["lwage"]' in printed

    assert "This prints two tests" in page
    assert "likelihood ratio: chi-square" in printed and "Wald, with the larger fit's" in printed

    assert "no union member in the data has as little, or as much, schooling" in page
    wages = pd.read_csv("wages.csv")
    members = wages.query("union == 1")["educ"]
    assert wages["educ"].min() < members.min() and members.max() < wages["educ"].max()
    assert "'union' meets values of 'educ'" in toml("everyone-joins/whatif.toml")["warnings"][0]

    assert "no verdict under 30 replications" in page and "No verdict" in printed
    assert "passed" not in toml("study/study.toml")


CLAIMS = {"how-to": how_to, "clinic": clinic, "believing": believing, "command-line": command_line}
