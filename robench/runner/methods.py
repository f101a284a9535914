"""From the names and objects that a user gives to the attacks, threats and defenses of a run."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Any

from robench.core.registry import Kind, Method, names, resolve
from robench.errors import UsageError
from robench.runner.jobs import Described
from robench.runner.session import Session
from robench.runner.sweep import Sweep, relabelled

DEFAULT_THREAT = "rdga"
SURROGATE = "gcn"
_SEARCH_OF_FIXED_ATTACKS = "pgd"


@dataclass(frozen=True)
class Offence:
    """A search under a threat."""

    attack: Described
    threat: Described


def resolve_all(kind: Kind, specs: Iterable[Any], everything: Sequence[str] | None = None) -> list[Method]:
    """Each method once, in the order given. `all` stands for `everything`, by default every name."""
    methods: dict[str, Method] = {}
    for spec in specs:
        for item in (everything or names(kind)) if isinstance(spec, str) and spec == "all" else [spec]:
            method = resolve(kind, item)
            namesake = methods.get(method.label)
            if namesake and namesake.fingerprint() != method.fingerprint():  # two objects of one class
                method = replace(method, label=f"{method.label}#{len(methods) + 1}")
            methods.setdefault(method.label, method)
    return list(methods.values())


def resolve_attacks(specs: Iterable[Any], threats: Sequence[Method]) -> list[tuple[Method, Method]]:
    """Each attack with each threat that it runs under."""
    fixed = [name for name in names("attack") if "threat" in resolve("attack", name).fixed]
    searches = [name for name in names("attack") if name not in fixed]
    everything = searches if threats else fixed + [s for s in searches if s != _SEARCH_OF_FIXED_ATTACKS]
    attacks = resolve_all("attack", specs, everything)
    pairs = [(attack.without("threat"), threat) for attack in attacks for threat in _threats(attack, threats)]
    for threat in threats:
        if all(used is not threat for _, used in pairs):
            raise _conflict(attacks[0], threat)
    return pairs


def unasked_attacks(specs: Sequence[Any]) -> set[str]:
    """The names that are in a run only because it asks for `all`."""
    named = [spec for spec in specs if not (isinstance(spec, str) and spec == "all")]
    if len(named) == len(specs):
        return set()
    return set(names("attack")) - {resolve("attack", spec).name for spec in named}


def _threats(attack: Method, given: Sequence[Method]) -> list[Method]:
    if "threat" not in attack.params:
        return list(given) or [resolve("threat", DEFAULT_THREAT)]
    own = resolve("threat", str(attack.params["threat"]))
    matching = [threat for threat in given if threat.name == own.name]
    if given and not matching:
        raise _conflict(attack, given[0])
    return matching or [own]


def _conflict(attack: Method, threat: Method) -> UsageError:
    return UsageError(
        f"The attack {attack.name} has its threat fixed at {attack.params['threat']}, which conflicts with "
        f"--threat {threat.label}; --attack {_SEARCH_OF_FIXED_ATTACKS} is that search under any threat."
    )


def describe_offences(session: Session, pairs: Sequence[tuple[Method, Method]]) -> list[Offence]:
    """Check each pair, passing on keys that belong to the threat, as in `rdga-partial:mask_rate=0.8`."""
    threats = session.describe(threat for _, threat in pairs)
    routed = [_route(attack, threat) for (attack, _), threat in zip(pairs, threats, strict=True)]
    return _describe(session, routed)


def swept_offences(session: Session, offences: Iterable[Offence], sweep: Sweep) -> list[Offence]:
    pairs = [
        (a, t) for item in offences for a in sweep.expand(item.attack) for t in sweep.expand(item.threat)
    ]
    return _describe(session, pairs)


def _describe(session: Session, pairs: Sequence[tuple[Method, Method]]) -> list[Offence]:
    described = session.describe(method for pair in pairs for method in pair)
    return list(map(Offence, described[::2], described[1::2], strict=True))


def _route(attack: Method, threat: Described) -> tuple[Method, Method]:
    typed = threat.method.params
    routed = {k: v for k, v in attack.params.items() if k in threat.params and k not in attack.fixed}
    for key, value in routed.items():
        if typed.get(key, value) != value:
            raise UsageError(f"{attack.label} and --threat {threat.method.label} disagree about {key}.")
    return attack.without(*routed), relabelled(
        threat.method, {k: routed[k] for k in routed if k not in typed}
    )
