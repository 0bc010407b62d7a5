"""Every model family, by the name that `--models` takes."""

from outfold.core.errors import InputError, suggestion
from outfold.learn.models.families import (
    adaboost,
    additive,
    bayes_net,
    boosting,
    discriminant,
    experts,
    gaussian_process,
    knn,
    lasso,
    linear,
    neural,
    pcr,
    projection_pursuit,
    rbf_network,
    robust,
    rules,
    svm,
    trees,
)
from outfold.learn.models.family import ModelFamily
from outfold.learn.models.own.fitting import OWN


class _Families(dict[str, ModelFamily]):
    """The family of the user's estimators can be looked up, but is not listed."""

    def __missing__(self, name: str) -> ModelFamily:
        return {OWN.name: OWN}[name]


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
        adaboost.ADABOOST,
        boosting.BOOSTING,
        boosting.LINEAR_BOOSTING,
        gaussian_process.GAUSSIAN_PROCESS,
        projection_pursuit.PROJECTION_PURSUIT,
        rbf_network.RBF_NETWORK,
        rules.RULES,
        experts.EXPERTS,
        bayes_net.BAYES_NET,
    )
}
FAMILIES = _Families(FAMILIES)


def get_family(name: str) -> ModelFamily:
    if name not in FAMILIES:
        raise InputError(f"{name!r} is no model family. {suggestion(name, FAMILIES)}")
    return FAMILIES[name]
