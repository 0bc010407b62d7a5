"""The flows as a deployment starts them: `outfold_flows.deployed.train`, and so on.

Each setting is a parameter of its own, so that Prefect's UI shows a form, and a run can change
one and keep the rest. The flow's libraries are imported only once it runs.
"""

from functools import cache
from inspect import Parameter, Signature
from pkgutil import resolve_name
from typing import Annotated, Any

from outfold.adapters.webhook import notify, reporting_failure
from outfold.core.distributions import version
from outfold.core.libraries import importing
from outfold.core.process import settle_environment
from outfold.core.settings.config import with_absolute_paths
from outfold.core.settings.flows import FLOWS
from outfold.core.settings.parsing import fields_of, parse_settings

settle_environment()

from prefect import Flow, flow  # noqa: E402
from prefect.runtime import deployment, flow_run  # noqa: E402


def __getattr__(name: str) -> Flow:
    if name not in FLOWS:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return deployable(name)


@cache
def deployable(name: str) -> Flow:
    entry = FLOWS[name]
    fields = fields_of(entry.settings_class)

    def body(**values: Any) -> Any:
        with reporting_failure(name, deployment=deployment.name, prefect_run_id=flow_run.id):
            # A field that was emptied in the form is a setting that was not given.
            given = {key: value for key, value in values.items() if value != ""}
            settings = with_absolute_paths(name, parse_settings(entry.settings_class, given))
            with importing():
                from outfold.adapters.run import inputs, preflight

                preflight.check_locations(entry, settings, inputs.InMemoryInputs())
                settings = preflight.with_pinned_versions(entry, settings)
                tracked = resolve_name(f"outfold_flows.{name}:{name}")
            return tracked.fn(settings)

    def crashed(flow: Any, flow_run: Any, state: Any) -> None:
        """The process that started the run calls this, so a kill for lack of memory is told too."""
        notify("crashed", name, str(state.message), exit_code=1, prefect_run_id=str(flow_run.id))

    first = (*entry.positional, "target", *entry.tables, "register", "out")
    order = dict.fromkeys([*(key for key in first if key in fields), *reversed(fields)])
    parameters = [
        Parameter(
            key,
            Parameter.KEYWORD_ONLY,
            default=Parameter.empty if field.is_required() else field.default,
            annotation=Annotated[field.annotation, None, *field.metadata],
        )
        for key in order
        if (field := fields[key])
    ]
    body.__name__ = body.__qualname__ = name
    body.__signature__ = Signature(parameters)  # type: ignore[attr-defined]
    # Prefect takes the form's help from the docstring.
    body.__doc__ = "\n".join(
        [entry.help, "", "Args:", *(f"    {k}: {f.description}" for k, f in fields.items())]
    )
    return flow(
        name=name,
        description=entry.help,
        version=version("outfold"),
        persist_result=False,
        retries=0,
        validate_parameters=False,
        on_crashed=[crashed],
    )(body)
