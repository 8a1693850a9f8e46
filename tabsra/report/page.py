"""Evidence as HTML, for WeasyPrint or for a browser."""

import json
import re
from collections.abc import Callable, Mapping
from typing import Any

from jinja2 import TemplateError

from tabsra.core.errors import InputError
from tabsra.report.environment import environment

_CONTROL = re.compile(r"[\x00-\x08\x0b\x0c\x0e-\x1f\x7f-\x9f\ufeff\ufffe\uffff]")


def filler(facts: dict[str, Any], own: Mapping[str, str], logo: str) -> Callable[..., str]:
    """Return a function that fills the document's template, given the layout's variables."""
    jinja = environment(own)
    template = jinja.get_template(f"{facts['kind']}.html.j2")
    shared = {"words": f"objectives/{facts['objective']}", "amounts": "parts/amounts"}

    def fill(**layout: Any) -> str:
        try:
            modules: dict[str, Any] = {}
            for key, name in shared.items():  # each sees those before it
                modules[key] = jinja.get_template(f"{name}.html.j2").make_module(facts | modules)
            return _CONTROL.sub(" ", template.render(facts, logo=logo, **modules, **layout))
        except TemplateError as error:
            if own:
                raise InputError(
                    f"A template under `card.templates` fails for the objective "
                    f"{facts['objective']!r}: {error}"
                ) from error
            raise

    return fill


def page_of(evidence: str) -> str:
    """Render a document as one web page, which loads nothing else."""
    return filler(json.loads(evidence), {}, "")(squeeze=0, page_one_only=False)
