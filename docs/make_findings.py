"""Rewrite docs/findings.md from the catalogue in src/outfold/core/findings.toml.

python docs/make_findings.py
"""

from itertools import groupby
from pathlib import Path

from outfold.core.findings import CATALOGUE

PAGE = Path(__file__).with_name("findings.md")
_HEAD = """\
<!-- Generated from src/outfold/core/findings.toml by `python docs/make_findings.py`. -->
# Findings

Every check yields a finding: a code, a status and a message. The terminal, the report,
`summary.json` and MLflow show the same ones.

| status | meaning | ends the run with exit 3 |
| --- | --- | --- |
| `passed` | nothing is wrong, or the finding only informs | never |
| `warned` | the result is delivered, with a doubt | if `--fail-on` names the code |
| `failed` | the result must not be used | always |
| `not_run` | the check could not run, and the message says why | never |

`--fail-on` (`fail_on` in a config or in Python) takes any code or drift verdict below. Anything
else is refused with exit 2 before the run starts. See [gates](configuration.md#gates).

Each row says what the finding means when it is raised, or what it reports if it only informs.
"""


def render() -> str:
    lines = [_HEAD]
    for topic, entries in groupby(CATALOGUE.items(), key=lambda item: item[1].topic):
        lines += [f"## {topic}\n", "| code | meaning | remedy |", "| --- | --- | --- |"]
        lines += [f"| `{code}` | {entry.meaning} | {entry.remedy} |" for code, entry in entries]
        lines.append("")
    return "\n".join(lines)


if __name__ == "__main__":
    PAGE.write_text(render(), encoding="utf-8")
