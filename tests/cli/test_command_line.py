"""Exit codes, messages and streams. The commands' ordinary use is in test_documents.py."""

import re
import subprocess
import sys
import tomllib
import warnings
from pathlib import Path

import pytest
from _panels import SURVEY, survey

from iohmm_evac.common.files import write_toml


def test_help_loads_nothing_heavy():
    code = "from iohmm_evac.cli.main import main; main(['fit', '--help'])"
    result = subprocess.run(
        [sys.executable, "-X", "importtime", "-c", code], capture_output=True, text=True
    )
    loaded = {line.split("|")[-1].strip() for line in result.stderr.splitlines()}
    assert "--input" in result.stdout and "argparse" in loaded
    assert not loaded & {"numba", "pandas", "matplotlib", "numpy"}


def test_a_terminal_gets_one_bar_at_a_time_and_keeps_none(run, monkeypatch):
    monkeypatch.setattr(sys.stderr, "isatty", lambda: True)
    survey().to_csv("a.csv", index=False)
    write_toml({"states": 2, "id": "id", "emissions": {"net_pay": "gaussian"}}, Path("m.toml"))
    for line, title in {
        "fit --output fit": "Start 10 of 10",
        "select --states 1,2": "Models",
    }.items():
        status, out, err = run(f"{line} --input a.csv --model m.toml")
        assert status == 0 and title in err and title not in out
        assert "\x1b[A" not in err  # which moves up from one bar to another
        assert not err.rstrip("\r").rpartition("\r")[2].strip()


def test_one_warning_can_be_silenced(run):
    table = survey().eval("town = id % 5")
    table.loc[0, "net_pay"] = 1e4
    table.to_csv("a.csv", index=False)
    write_toml({"states": 1, "id": "id", "emissions": {"net_pay": "gaussian"}}, Path("m.toml"))
    fit = "fit --input a.csv --model m.toml --cluster town --output fit"

    def heard(line):
        with warnings.catch_warnings(action="always"):
            return re.findall(r"^warning: (\w+):", run(line)[2], re.M)

    for line in (fit, "report fit-summary --fit fit"):
        assert sorted(heard(line)) == ["few_clusters", "outlier"]
        assert heard(f"{line} --silence few_clusters") == ["outlier"]
        assert heard(f"{line} --silence few_clusters --silence outlier") == []
    status, _, err = run(f"{fit} --silence few_cluster")
    assert status == 2 and "Did you mean 'few_clusters'?" in err


def test_the_demo_writes_its_files(run):
    status, out, err = run("demo --households 300")
    assert status == 0 and "accuracy" in out and max(map(len, out.splitlines())) < 80
    assert "\r" not in err and "iterations" not in err  # no bar, since this is no terminal
    assert len(list(Path("output").glob("*.png"))) == 3
    recovery = tomllib.loads(Path("output/fit/recovery.toml").read_text())
    assert list(recovery["transition_rmse"]) == ["alpha", "beta"]
    assert list(recovery["emission_rmse"]) == [
        "p_departure",
        "mu_displacement",
        "sigma_displacement",
        "lambda_comm",
    ]

    assert run("simulate --households 300 --seed 1 --output other.parquet")[0] == 0
    status, _, err = run("diagnose recovery --fit output/fit --truth other.parquet")
    assert status == 2 and "other.parquet is from another simulation" in err
    assert tomllib.loads(Path("output/fit/recovery.toml").read_text()) == recovery


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("fit --input none.csv --model m.toml --output fit", "none.csv: no such file"),
        ("fit --input a.csv --output fit", "--model"),
        ("fit --input a.csv --model typo.toml --output fit", "typo.toml: unknown key"),
        ("fit --input a.csv --model name.toml --output fit", "unknown parameter"),
        ("fit --input negative.csv --model m.toml --output fit", "column 'calls', row 2"),
        ("fit --input a.csv --model m.toml --output a.csv/fit", "a.csv is a file"),
        ("fit --input a.csv --model m.toml --starts 0 --output fit", "starts must be"),
        ("fit --input a.csv --model m.toml --se sandwhich --output fit", "Did you mean 'sandwich'"),
        ("fit --input a.csv", "required: --output"),
        ("decode --fit fit --input a.csv --output a.csv", "is an input"),
        ("decode --fit . --input a.csv --output b.csv", "has no fit.toml"),
        ("forecast --fit fit --input a.csv --output b.csv", "nothing to forecast"),
        ("bootstrap --fit fit --input other.csv", "other.csv is not the data of this fit"),
        ("whatif --fit fit --input a.csv --shift agee=1 --output w", "Did you mean 'age'"),
        ("whatif --fit fit --input a.csv --set region=moon --output w", "'moon'"),
        ("whatif --fit fit --input occupancy.csv --set age=40 --output .", "would overwrite"),
        (
            f"decode --fit fit --input a.csv --method sample --draws {10**13} --output b.csv",
            "memory",
        ),
        ("validate --output study", "either --scenario"),
        ("validate --scenario baseline --cluster conty --output study", "conty"),
        ("diagnose recovery --fit fit --truth a.csv", "not a simulation bundle"),
        ("report ll-trace --fit fit --output a.gif", ".png"),
        ("simulate --scenario typo.toml --output a.parquet", "typo.toml: unknown table"),
    ],
)
def test_bad_input_gets_one_message_and_changes_nothing(run, line, message):
    survey(10).to_csv("a.csv", index=False)
    survey(10).to_csv("occupancy.csv", index=False)
    survey(10, seed=1).to_csv("other.csv", index=False)
    survey(10).assign(calls=-1).to_csv("negative.csv", index=False)
    write_toml(SURVEY.to_dict(), "m.toml")
    write_toml(SURVEY.to_dict() | {"transition": {}}, "typo.toml")
    write_toml(SURVEY.to_dict() | {"fixed": {"mu[pay,S1]": 0}}, "name.toml")
    assert run("fit --input a.csv --model m.toml --starts 1 --output fit")[0] == 0

    def files():
        return {path: path.read_bytes() for path in Path().rglob("*") if path.is_file()}

    before, (status, out, err) = files(), run(line)
    assert (status, out) == (2, "") and err.count("\n") == 1 and message in err
    assert files() == before


@pytest.mark.filterwarnings("always::iohmm_evac.FitWarning")
def test_easy_misreadings_are_pointed_out(run):
    table = survey(60)
    table.astype({"id": float}).to_parquet("a.parquet")
    table.assign(net_pay=float("nan")).to_csv("future.csv", index=False)
    small = {"states": ["high", "low"], "id": "id", "time": "wave"}
    small["emissions"] = {"net_pay": {"family": "gaussian", "inputs": ["region"]}}
    write_toml(small, "small.toml")
    write_toml(small | {"transitions": {"inputs": ["age"]}}, "large.toml")
    for name in ("small", "large"):
        out = run(f"fit --input a.parquet --model {name}.toml --se sandwich --output {name}")[1]
        assert "rising order of 'net_pay'" in out

    _, out, err = run("compare --fit small --fit large")
    assert "Wald" in out and out.count("on 2 df") == 2 and "survey_design" in err
    assert (
        "no_history: 60 of 60" in run("forecast --fit large --input future.csv --output f.csv")[2]
    )
    level = table["region"].iloc[0]
    err = run(f"whatif --fit large --input a.parquet --set region={level} --output w")[2]
    assert "no_change" in err
    assert f"age = {table['age'].mean():.4g}" in run("report transitions --fit large")[1]
    assert run("report sequence --fit large --input a.parquet --id 3 --output s.png")[0] == 0


def test_a_command_that_draws_nothing_does_not_load_matplotlib():
    code = "import sys, iohmm_evac.cli.commands; sys.exit('matplotlib' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0
