"""Layers import downward, blocks stay inside the core, and no page needs a later one."""

import ast
import json
import re
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
LAYERS = ["common", "data", "records", "parallel", "kernels", "families", "model", "likelihood"]
LAYERS += ["estimation", "prediction", "simulation", "diagnostics", "storage", "report"]
LAYERS += ["workflows", "cli", "testing"]
MODULES = {
    f"{path.parent.name}.{path.stem}": ast.parse(path.read_text(encoding="utf-8"))
    for path in ROOT.glob("iohmm_evac/*/*.py")
}


def imports(tree, layer=""):
    """The full name of everything that some code imports."""
    for node in ast.walk(tree):
        if isinstance(node, ast.Import | ast.ImportFrom):
            level, module = getattr(node, "level", 0), getattr(node, "module", None)
            prefix = ["iohmm_evac", layer][: 3 - level] if level else []
            yield from (".".join(filter(None, [*prefix, module, a.name])) for a in node.names)


def own_imports(tree, layer=""):
    """The package's modules that some code imports, as `layer.module`."""
    names = (name.split(".") for name in imports(tree, layer))
    return {".".join(name[1:3]) for name in names if name[0] == "iohmm_evac"}


def importers(*targets):
    return {
        name
        for name, tree in MODULES.items()
        if own_imports(tree, name.split(".")[0]) & set(targets)
    }


def modules(layer, names):
    found = {f"{layer}.{name}" for name in names.split()}
    assert found <= set(MODULES)
    return found


def test_every_folder_is_a_layer():
    assert {name.split(".")[0] for name in MODULES} == set(LAYERS)


@pytest.mark.parametrize("layer", LAYERS)
def test_a_layer_imports_only_from_below(layer):
    allowed = {*LAYERS[: LAYERS.index(layer) + 1], "_lazy", "_typing", "__version__"}
    for name in (name for name in MODULES if name.startswith(f"{layer}.")):
        for top, *rest in (full.split(".") for full in imports(MODULES[name], layer)):
            assert top not in ("nbdev", "fastcore", "IPython"), name
            assert top != "iohmm_evac" or (rest or ["workflows"])[0] in allowed, (name, rest)


def test_only_the_likelihoods_own_modules_touch_blocks():
    inside = modules("likelihood", "blocks e_step information likelihood posterior adaptive")
    assert importers("likelihood.blocks") - inside == {"estimation.data_checks"}  # for the scalings
    for name in MODULES.keys() - inside:
        used = {node.attr for node in ast.walk(MODULES[name]) if isinstance(node, ast.Attribute)}
        assert not used & {"blocks", "executor", "factors", "cache"} or name in (
            "model.model_frame",  # which keeps its own checks in the panel's cache
        ), name


def test_compiled_code_is_in_kernels_and_is_called_by_the_core_alone():
    kernels = {name for name in MODULES if name.startswith("kernels.")}
    for name in MODULES.keys() - kernels:
        for imported in imports(MODULES[name], name.split(".")[0]):
            assert not imported.startswith("numba") and not imported.endswith(".compiled"), name
    callers = {name.split(".")[0] for name in importers(*kernels)}
    assert callers == {"kernels", "model", "likelihood"}


def test_standard_units_stop_at_the_diagnostics():
    users = importers(*modules("likelihood", "constraints likelihood"))
    users |= importers(*modules("estimation", "em starting_values multistart"))
    above = {name for name in users if name.split(".")[0] not in ("likelihood", "estimation")}
    assert {name for name in above if not name.startswith("diagnostics.")} == {"workflows.validate"}


def test_every_folder_of_tests_is_a_layer():
    folders = {path.parent.name for path in ROOT.glob("tests/**/test_*.py")}
    assert folders - {"project"} <= set(LAYERS)


def test_every_notebook_is_on_the_site_and_needs_no_later_page():
    pages = re.findall(
        r"nbs/(\S+)\.ipynb\n", (ROOT / "_quarto.yml").read_text().split("sidebar:")[1]
    )
    notebooks = {path.relative_to(ROOT / "nbs").as_posix() for path in ROOT.glob("nbs/**/*.ipynb")}
    assert notebooks == {f"{page}.ipynb" for page in pages}
    internals, needs = pages[pages.index("tour") :], {}
    for i, page in enumerate(internals):
        cells = json.loads((ROOT / f"nbs/{page}.ipynb").read_text(encoding="utf-8"))["cells"]
        code = ["".join(cell["source"]) for cell in cells if cell["cell_type"] == "code"]
        shown = "\n".join(cell for cell in code if "#| echo: false" not in cell)
        used = own_imports(ast.parse(re.sub(r"if TYPE_CHECKING:\n.*", "", shown)))
        after = {name.replace("/", ".") for name in internals[i + 1 :]}
        if later := used & after - {"testing.examples"}:
            needs[page] = later
    assert needs == {}
