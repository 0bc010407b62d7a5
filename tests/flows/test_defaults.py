"""Defaults that keep a doubtful model or prediction from being used unasked."""

import pytest
from flows.orders import client
from related_tables import shop

import outfold


def test_the_latest_version_is_not_served_if_it_was_refused(site):
    champion = client().get_model_version(site.name, "1")
    client().create_model_version(site.name, champion.source, tags={"outfold.decision": "refused"})
    with pytest.raises(outfold.InputError, match=f"2, was refused. Use models:/{site.name}@champ"):
        outfold.load(f"models:/{site.name}/latest")
    assert outfold.load(f"models:/{site.name}/2").columns


def test_targets_taken_as_known_at_once_keep_a_model_out_of_the_registry():
    visits = shop()[0]
    related = {"own": {"data": visits, "left_on": "customer", "time": "at"}}
    with pytest.raises(outfold.GateError) as failure:
        outfold.train(
            visits, "y", related=related, as_of="at", models="linear", cores=1, register="ahead"
        )
    assert "look_ahead" in failure.value.result["failed_gates"]
    assert not client().search_registered_models("name = 'ahead'")
