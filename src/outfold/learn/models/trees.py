"""Trees kept in LightGBM's text format, which is quick to load and runs no code."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from outfold.core.arrays import Floats, Ints
from outfold.core.storage import storable
from outfold.learn.models.bit_sliced import MIN_ROWS, BitSlicedTrees


@storable("lightgbm_trees")
@dataclass(frozen=True)
class Trees:
    text: bytes

    @cached_property
    def _booster(self) -> Any:
        import lightgbm

        return lightgbm.Booster(model_str=self.text.decode())

    @cached_property
    def _bit_sliced(self) -> BitSlicedTrees:
        return BitSlicedTrees([self.text])

    def __getstate__(self) -> dict[str, bytes]:
        return {"text": self.text}

    def scores(self, x: Floats) -> Floats:
        if len(x) >= MIN_ROWS:
            return self._bit_sliced.scores(x)
        return self._booster.predict(x, raw_score=True, num_threads=1).reshape(len(x), -1)

    def leaves(self, x: Floats) -> Ints:
        return self._booster.predict(x, pred_leaf=True, num_threads=1).reshape(len(x), -1)


@storable("forest")
@dataclass(frozen=True)
class Forest:
    """The mean of the leaves that a row reaches."""

    trees: Trees
    # Every tree's leaves in turn, and where each tree's begin.
    values: Floats
    firsts: Ints

    def predict(self, x: Floats) -> Floats:
        # scikit-learn placed its cuts between values in single precision.
        leaves = self.trees.leaves(np.ascontiguousarray(x, np.float32)) + self.firsts
        return np.column_stack([output[leaves].mean(axis=1) for output in self.values.T])


def forest_of(grown: Sequence[Any], width: int) -> Forest:
    """scikit-learn's fitted trees as one forest."""
    header = (
        f"tree\nversion=v4\nnum_class=1\nlabel_index=0\nmax_feature_idx={width - 1}\n"
        f"feature_names={' '.join(f'c{n}' for n in range(width))}\n"
        f"feature_infos={' '.join(['none'] * width)}\n\n"
    )
    structures = [each.tree_ for each in grown]
    text = "".join(f"Tree={n}\n{_lines(tree)}\n\n" for n, tree in enumerate(structures))
    values = [tree.value[tree.children_left < 0, 0] for tree in structures]
    firsts = np.cumsum([0, *map(len, values[:-1])])
    return Forest(Trees(f"{header}{text}end of trees\n".encode()), np.concatenate(values), firsts)


def _lines(tree: Any) -> str:
    splits = tree.children_left >= 0
    # Splits are numbered from 0 upwards, and leaves from -1 downwards.
    numbers = np.where(splits, np.cumsum(splits) - 1, -np.cumsum(~splits))
    fields = {
        "num_leaves": np.array([tree.n_leaves]),
        "num_cat": np.array([0]),
        "split_feature": tree.feature[splits],
        "threshold": np.minimum(tree.threshold[splits], 1e300),
        # 8 says that NaN is a missing value, and 2 that those go left.
        "decision_type": 8 + 2 * tree.missing_go_to_left[splits],
        "left_child": numbers[tree.children_left[splits]],
        "right_child": numbers[tree.children_right[splits]],
        "leaf_value": np.zeros(tree.n_leaves, int),
    }
    return "".join(f"{key}={' '.join(map(str, each.tolist()))}\n" for key, each in fields.items())
