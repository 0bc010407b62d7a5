"""Seeded batches of orders, and a folder in which a life cycle finds them."""

import json
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd


def orders(rows, seed, slope=2.0):
    """A change of `slope` changes how the amount follows from the size."""
    generator = np.random.default_rng(seed)
    size, weight, noise = generator.normal(size=(3, rows)).round(4)
    return pd.DataFrame(
        {
            "order": [f"A{seed}-{at:05}" for at in range(rows)],
            "size": size,
            "weight": weight,
            "shop": generator.choice(["north", "south", "east"], rows),
            "amount": (slope * size - weight + 0.5 * noise).round(4),
        }
    )


@dataclass
class Site:
    folder: Path
    name: str

    def put(self, **frames):
        for name, frame in frames.items():
            frame.to_csv(self.folder / f"{name}.csv", index=False)

    def config(self, **settings):
        values = {"flow": "lifecycle", "register": self.name, "target": "amount", "id": "order"}
        values |= {"data": "batch.csv", "archive": "archive.csv", "models": "linear", "cores": 1}
        path = self.folder / f"{self.name}.yaml"
        path.write_text(json.dumps(values | {"folds": 3} | settings))
        return path


def client():
    from outfold.adapters.tracking.store import connect

    return connect()


def champion(name):
    return int(client().get_model_version_by_alias(name, "champion").version)


def versions(name):
    return {int(v.version): v.tags for v in client().search_model_versions(f"name = '{name}'")}
