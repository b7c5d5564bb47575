"""Fill the templates. Everything that comes from the user's data is escaped on the way."""

from functools import cache
from importlib import resources
from typing import Any

import jinja2
from markupsafe import Markup

from interplay._render import wording
from interplay._render.figures import text
from interplay._render.figures.palette import THEME
from interplay._version import __version__


def fill(template: str, **values: Any) -> str:
    """Render a template. One that extends ``base.html`` gives a page that loads nothing else."""
    return _templates().get_template(template).render(values)


def framed(page: str) -> str:
    """Put a page in a frame of its own, so that its styles and scripts and a notebook's stay apart."""
    return fill("notebook.html", page=page)


@cache
def _static(name: str) -> Markup:
    return Markup((resources.files("interplay._render.pages") / "static" / name).read_text(encoding="utf-8"))


@cache
def _templates() -> jinja2.Environment:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("interplay._render.pages"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=True,
    )
    environment.globals.update(static=_static, theme=THEME, version=__version__, wording=wording)
    environment.filters.update(
        amount=wording.amount,
        clipped=text.clipped,
        counted=wording.counted,
        explained=wording.explained,
        number=wording.number,
        percent=wording.percent,
        q=wording.plain_q,
        strength=wording.strength,
    )
    return environment
