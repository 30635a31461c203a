"""`docs/api.md` lists every public name. `python tests/test_api.py` renews the signatures in it."""

import inspect
import re
from functools import reduce
from pathlib import Path

import fewlabel

ROOT = Path(__file__).parent.parent
PAGE = ROOT / "docs" / "api.md"
# An item of a list. A method is indented under its class, and starts with a dot.
ENTRY = re.compile(r"^( *- `)([\w.]+)(\([^`]*\))?`", re.MULTILINE)


def public_names():
    for name in fewlabel.__all__:
        thing = getattr(fewlabel, name)
        yield from (f"{name}.{own}" for own in thing.__all__) if inspect.ismodule(thing) else [name]


def find(name):
    return reduce(getattr, name.split("."), fewlabel)


def own_members(name):
    """What scikit-learn adds is left to its manual."""
    classes = [cls for cls in getattr(find(name), "__mro__", ()) if cls.__module__.startswith("fewlabel")]
    members = {member for cls in classes for member, value in vars(cls).items() if inspect.isfunction(value)}
    return {f"{name}.{member}" for member in members if not member.startswith("_")}


def signature(name):
    thing = find(name)
    if name in ("InputError", "priors.Prior") or inspect.isabstract(thing):
        return ""
    parameters = inspect.signature(thing).parameters.values()
    plain = [one.replace(annotation=one.empty) for one in parameters if one.name != "self"]
    return str(inspect.Signature(plain)).replace("'", '"')


def renewed(text):
    """The text with today's signatures, and the names that it lists."""
    names, owner = [], ""

    def renew(entry):
        nonlocal owner
        start, name = entry[1], entry[2]
        owner = owner if name.startswith(".") else name
        names.append(owner + name if name.startswith(".") else name)
        return f"{start}{name}{signature(names[-1])}`"

    return ENTRY.sub(renew, text), names


def test_every_public_name_and_method_is_listed_once():
    public = set(public_names())
    listed = renewed(PAGE.read_text("utf-8"))[1]
    assert set(listed) == public.union(*map(own_members, public))
    assert len(listed) == len(set(listed))


def test_the_signatures_are_current():
    text = PAGE.read_text("utf-8")
    assert text == renewed(text)[0], "Run python tests/test_api.py"


def test_every_fitted_attribute_is_named():
    sources = "".join(path.read_text("utf-8") for path in (ROOT / "src/fewlabel/_estimators").glob("*.py"))
    attributes = set(re.findall(r"(?:self\.|def )([a-z]\w*_)\b", sources))
    assert attributes - set(re.findall(r"`(\w+_)`", PAGE.read_text("utf-8"))) == set()


if __name__ == "__main__":
    PAGE.write_text(renewed(PAGE.read_text("utf-8"))[0], "utf-8")
