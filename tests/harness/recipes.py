"""The recipes of docs/engines.md, filled in for one warehouse."""

import re
from collections.abc import Mapping

from harness.paths import CHECKOUT


class Recipes:
    def __init__(self, places: Mapping[str, str]) -> None:
        self._places = places

    def text(self, engine: str) -> str:
        section = (CHECKOUT / "docs/engines.md").read_text().split(f"\n## {engine}\n")[1]
        block = section.split("```")[1].partition("\n")[2]
        # DuckDB's keyword SECRET has a blank after it.
        return re.sub(rf"\b({'|'.join(self._places)})\b(?! )", lambda found: self._places[found[1]], block)

    def settings(self, engine: str) -> dict[str, str]:
        return dict(line.split("=", 1) for line in self.text(engine).splitlines())

    def statements(self, engine: str) -> list[str]:
        return [statement.strip() for statement in self.text(engine).split(";\n") if statement.strip()]
