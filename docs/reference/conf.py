"""Sphinx's settings for `make docs`."""

from typing import Any

project = "bufferkdtree"
extensions = ["sphinx.ext.autodoc", "sphinx.ext.napoleon"]
default_role = "code"
html_theme = "furo"
html_title = "bufferkdtree for Python"
add_module_names = False
autodoc_member_order = "groupwise"
autodoc_typehints = "none"
autodoc_inherit_docstrings = False
autodoc_default_options = {
    "members": True,
    "imported-members": True,
    "inherited-members": "BaseException, tuple",
    # `__all__` leaves out the names that a star import should not bring.
    "ignore-module-all": True,
}


def setup(app: Any) -> None:
    app.connect("autodoc-skip-member", skip_scikit_learns)


def skip_scikit_learns(app: Any, what: str, name: str, member: Any, *rest: Any) -> bool | None:
    """The estimators inherit methods whose docstrings link into scikit-learn's own manual."""
    return True if (getattr(member, "__module__", None) or "").startswith("sklearn") else None
