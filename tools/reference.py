"""The Python reference, as Markdown made from the public names' NumPy-style docstrings."""

import inspect
import re
from collections.abc import Iterable, Iterator
from typing import Any

import docstring_parser

import iohmm_evac as ie
from iohmm_evac import diagnostics, report


def public() -> dict[str, Any]:
    """Each public function and class by its name, and then the classes of their results."""
    found = {name: getattr(m, name) for m in (ie, diagnostics, report) for name in m.__all__}
    for function in filter(inspect.isfunction, list(found.values())):
        result = function.__globals__.get(function.__annotations__["return"])
        if getattr(result, "__module__", "").startswith("iohmm_evac"):
            found[result.__name__] = result
    return found


def methods(kind: type) -> dict[str, Any]:
    names = (name for name in getattr(kind, "_public", vars(kind)) if not name.startswith("_"))
    found = {name: getattr(kind, name, None) for name in names}
    return {name: own for name, own in found.items() if callable(own)}


def parsed(thing: Any) -> docstring_parser.Docstring:
    return docstring_parser.parse(inspect.getdoc(thing), docstring_parser.Style.NUMPYDOC)


def anchor(name: str) -> str:
    """`fit` and `Fit` must not share one."""
    return f"class-{name}" if name[0].isupper() else name


def _call(name: str, thing: Any) -> str:
    arguments = inspect.signature(thing).parameters.values()
    bare = [own.replace(annotation=own.empty) for own in arguments if own.name != "self"]
    return f"::: signature\n```python\n{name}{inspect.Signature(bare)}\n```\n:::"


def _prose(text: str) -> str:
    """One line, with dictionaries and strings as code, which keeps their quotes straight."""
    return re.sub(r'`(.*?)`|(\{.*?\}|".*?")', r"`\1\2`", text.replace("\n", " "))


def _type(text: str | None) -> str:
    def link(word: re.Match[str]) -> str:
        return f"[{word[0]}](#{anchor(word[0])})" if word[0] in public() else word[0]

    return re.sub(r"\b[A-Z]\w+", link, _prose((text or "").strip("{}")))


def _described(thing: Any) -> Iterator[str]:
    doc = parsed(thing)
    yield from filter(None, (doc.short_description, doc.long_description))
    for kind, title in {"param": "Arguments", "attribute": "Attributes"}.items():
        if listed := [own for own in doc.params if own.args[0] == kind]:
            yield f"**{title}**"
        for own in listed:
            names = ", ".join(f"`{name}`" for name in own.arg_name.split(", "))
            yield f"{names}{' · ' * bool(own.type_name)}{_type(own.type_name)}"
            yield ": " + _prose(own.description)
    if doc.returns:
        yield from ("**Result**", _type(doc.returns.type_name))
        yield ": " + _prose(doc.returns.description)
    if example := inspect.getdoc(thing).partition("Examples\n--------\n")[2]:
        lines = (
            own[4:] if own[:3] in (">>>", "...") else f"# {own}" for own in example.split("\n")
        )
        yield from ("**Example**", "```python\n{}\n```".format("\n".join(lines)))


def _entry(name: str, thing: Any, guide: str) -> Iterator[str]:
    yield f"## `{name}` {{#{anchor(name)}}}"
    if inspect.isfunction(thing) or thing is ie.Model:
        home = next(m for m in (ie, diagnostics, report) if name in m.__all__)
        yield _call(f"{home.__name__}.{name}", thing)
    yield from _described(thing)
    source = thing.__module__.removeprefix("iohmm_evac.").replace(".", "/")
    source = source.replace("recovery_plots", "reports")  # the one page not named as its module
    yield f"Read on: [how it is used](../{guide}), and [how it works](../{source}.ipynb)."
    for own, method in methods(thing).items() if inspect.isclass(thing) else ():
        yield f"### `{name}.{own}` {{#{name}-{own}}}"
        yield from (_call(f"{name}.{own}", method), *_described(method))


def reference(groups: dict[str, dict[str, str]]) -> str:
    """An index, and then every entry. Each group has its names by the page that teaches them."""
    things, index, entries = public(), ["| For | Names |", "|---|---|"], []

    def links(names: Iterable[str]) -> str:
        return ", ".join(f"[`{name}`](#{anchor(name)})" for name in names)

    for title, pages in groups.items():
        guides = {name: page for page, names in pages.items() for name in names.split()}
        index.append(f"| {title} | {links(guides)} |")
        entries.append(f"## {title}")
        for name, page in guides.items():
            entries += _entry(name, things.pop(name), page)
    if things:
        raise ValueError(f"no group has {', '.join(things)}")
    return "\n\n".join(["\n".join(index), *entries])
