"""An attribute's kind and options, as a knowledge file would state them."""

from typing import Any

from simlearn.cases.kinds import Attribute, Number, Partners
from simlearn_filters.knowledge import KIND_OPTIONS


def is_learned_ratio(attribute: Attribute) -> bool:
    """Whether it is a ratio by evolution's choice, and not by the knowledge's."""
    return isinstance(attribute, Number) and attribute.linear_below is not None


def stated_kind(attribute: Attribute, *, item_tree: bool = True) -> dict[str, Any]:
    """The keys under `[attributes.NAME]` that read a column as this attribute does."""
    if is_learned_ratio(attribute):
        return {"kind": attribute.kind}
    options = attribute.model_dump(mode="json", include=set(KIND_OPTIONS), exclude_defaults=True)
    if isinstance(attribute, Partners):  # even the usual `partners` tells it from a plain set
        options["partners"] = attribute.partners
        if item_tree:
            options |= attribute.items.model_dump(mode="json", include={"tree", "ancestors_match"})
    return {"kind": attribute.kind, **options}
