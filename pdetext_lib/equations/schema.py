"""What a description can state: the families that a model or a reader knows, by name."""

from typing import Any

from pdetext_lib.equations.family import Family

Entry = Family
type Schema = dict[str, Family]


def schema_to_json(schema: Schema) -> dict[str, Any]:
    return {name: family.to_json() for name, family in schema.items()}


def schema_from_json(stored: dict[str, Any]) -> Schema:
    return {name: Family.from_json(family, name) for name, family in stored.items()}
