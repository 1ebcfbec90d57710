"""Names for the columns of tables that are put side by side."""

from collections import Counter
from collections.abc import Sequence


def distinct_names(tables: dict[str, Sequence[str]], added: Sequence[str]) -> list[str]:
    """`tables` maps a suffix to the columns that get it if they clash. `added` keep their names.

    Names that differ only in letter case clash too, because FITS and SQL do not tell them apart.
    """
    given = [(name, suffix) for suffix, names in tables.items() for name in names]
    uses = Counter(name.lower() for name in [*(name for name, _ in given), *added])
    taken = set(uses)
    distinct = []
    for name, suffix in given:
        if uses[name.lower()] > 1:
            while name.lower() in taken:
                name += suffix
            taken.add(name.lower())
        distinct.append(name)
    return distinct
