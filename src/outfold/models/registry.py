"""Every model family, by the name that `--models` takes."""

from outfold.errors import InputError, suggestion
from outfold.models.families import (
    additive,
    boosting,
    discriminant,
    gaussian_process,
    knn,
    lasso,
    linear,
    neural,
    pcr,
    robust,
    svm,
    trees,
)
from outfold.models.family import Family

FAMILIES = {
    family.name: family
    for family in (
        linear.LINEAR,
        lasso.LASSO,
        robust.ROBUST,
        svm.SVM,
        discriminant.LDA,
        discriminant.QDA,
        pcr.PCR,
        additive.ADDITIVE,
        neural.NEURAL,
        knn.KNN,
        trees.TREE,
        trees.FOREST,
        trees.ADABOOST,
        boosting.BOOSTING,
        boosting.LINEAR_BOOSTING,
        gaussian_process.GAUSSIAN_PROCESS,
    )
}


def get_family(name: str) -> Family:
    if name not in FAMILIES:
        raise InputError(f"{name!r} is no model family. {suggestion(name, FAMILIES)}")
    return FAMILIES[name]
