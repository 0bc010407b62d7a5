"""Related tables: how they link, how many keys match, and what each adds."""

from collections.abc import Collection, Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from outfold.analysis.explanation.permutation_importance import Importance
from outfold.core.errors import listing
from outfold.core.findings import Finding
from outfold.data.notes import counted
from outfold.data.related.building import Candidates
from outfold.data.related.candidates import span
from outfold.data.related.definitions import Link
from outfold.report.blocks import Bars, Block, Chapter, Grid, Links, Plot


def related_chapter(
    candidates: Candidates, used: Collection[str], importance: Mapping[str, Importance], loss: str
) -> Chapter:
    """`used` are the model's columns, and `loss` is what `importance` measures."""
    related = candidates.related
    names = list(dict.fromkeys([*importance, *related.links]))
    entries = [_entry(candidates, name, used, importance.get(name)) for name in names]
    tables = pd.DataFrame(entries)
    chosen = [feature for feature in related.features if feature.name in used]
    told = (
        f"The model uses {len(chosen)} of {counted(len(related.features), 'feature')} built from "
        f"{counted(len(names), 'related table')}"
    )
    if importance and chosen and all(each.low <= 0 for each in importance.values()):
        told += ", but no table adds to the score beyond chance"
    elif importance and chosen and len(names) > 1:
        told += f"; {names[0]!r} adds the most"
    told += "."
    shown = tables[["table", "rows", "match_rate", "windows", "features_tried", "features_used"]]
    shown = shown.assign(
        match_rate=shown["match_rate"].map("{:.1%}".format), windows=shown["windows"].map(", ".join)
    )
    features = [feature.name for feature in chosen]
    blocks: list[Block] = [
        f"{told} They were screened inside each fold, and only those in use are computed later.",
        *_about_time(candidates),
        _links_plot(candidates),
        *([_importance_plot(importance, loss)] if importance else []),
        Grid("The tables", shown.rename(columns=lambda name: name.replace("_", " "))),
        *([Grid.of("The features in use", ["feature"], features)] if chosen else []),
    ]
    findings = [each for each in candidates.findings if each.code != "leak"]
    summary, logged = {"related": entries}, {"related": shown}
    return Chapter("data", "Related tables", blocks, findings, [told], summary, tables=logged)


def later_tables_chapter(findings: Sequence[Finding]) -> Chapter:
    return Chapter("data", "Related tables", findings=findings)


def _entry(
    candidates: Candidates, name: str, used: Collection[str], adds: Importance | None
) -> dict[str, Any]:
    related, facts = candidates.related, candidates.facts[name]
    link, own = related.links[name], [f.name for f in related.features if f.table == name]
    return {
        "table": name,
        "to": link.to,
        "kind": _kind(link),
        "rows": facts.rows,
        "match_rate": link.match_rate,
        "windows": [span(window, related.ticks) for window in facts.windows],
        "features_tried": len(own),
        "features_used": sum(each in used for each in own),
        "importance": adds and {"value": adds.value, "low": adds.low, "high": adds.high},
    }


def _kind(link: Link) -> str:
    return "lookup" if link.lookup else "history" if link.time else "collection"


def _about_time(candidates: Candidates) -> list[str]:
    related, sentences = candidates.related, []
    for name, link in related.links.items():
        if link.time:
            delay = span(round(link.delay * related.ticks), related.ticks)
            before = f"more than {delay} before" if link.delay else "strictly before"
            sentences.append(
                f"A row sees the rows of {name!r} whose {link.time!r} is {before} its "
                f"{related.as_of!r}."
            )
        if history := candidates.facts[name].history:
            sentences.append(
                f"They include {listing(history)}, so the score holds only if a target is known "
                "by then. If it takes longer, set the table's delay."
            )
    return [" ".join(sentences)] if sentences else []


def _links_plot(candidates: Candidates) -> Plot:
    links = list(candidates.related.links.values())
    names = [link.name for link in links]
    parents = [None, *(names.index(link.to) + 1 if link.to else 0 for link in links)]
    notes = [
        f"{link.match_rate:.0%} matched, {_kind(link)} by {', '.join(link.left_on)}"
        + f" = {', '.join(link.right_on)}" * (link.left_on != link.right_on)
        for link in links
    ]
    main = candidates.table
    tree = Links([main.name, *names], parents, [counted(len(main), "row"), *notes])
    caption = "The share of the parent's rows that have a match. In a history it must be earlier."
    return Plot("How the tables link", "", "", [tree], caption)


def _importance_plot(importance: Mapping[str, Importance], loss: str) -> Plot:
    value, low, high = np.array([(i.value, i.low, i.high) for i in importance.values()]).T
    bars = Bars(list(importance), value, low=low, high=high)
    caption = "Permutation importance of each table's features together, with 95% intervals."
    return Plot("What each table adds", f"rise in {loss}", "", [bars], caption)
