"""The registry from Python: list, promote, roll back, describe and export versions.

Each call takes the options `config` and `set`, as in `set={"name": "shoes"}`.
"""

import json
import shutil
import tempfile
from pathlib import Path
from typing import TYPE_CHECKING, Any

from pydantic import BaseModel

from fmixbert.core.errors import InputError
from fmixbert.core.home import has_tracking_store
from fmixbert.core.lineage import Check
from fmixbert.core.process import in_own_process
from fmixbert.lookup import open_registry
from fmixbert.settings.layers import settings_from
from fmixbert.tracking.history import Change, history

if TYPE_CHECKING:
    from fmixbert.model.scorer import Scorer
    from fmixbert.tracking.registry import Registry

_MAX_REASON = 1000


class ListedVersion(BaseModel):
    version: int
    aliases: list[str]
    method: str
    mcc: float | None  # on its own test reviews
    created: str
    gate: str
    verdict: str
    run_id: str
    intact: bool  # whether its files are there


class Listing(BaseModel):
    name: str
    versions: list[ListedVersion]
    history: list[Change]


class Promotion(BaseModel):
    name: str
    version: int
    promoted: bool
    verdict: str
    gate: list[Check]


class Export(BaseModel):
    name: str
    version: int
    folder: Path
    differences: list[str]  # between plain transformers' answers and fmixbert's


@in_own_process
def versions(**options: Any) -> Listing:
    """Return the versions, and who changed the champion, when and why."""
    name = settings_from(options, reads=["name"]).name
    if not has_tracking_store():
        return Listing(name=name, versions=[], history=[])
    registry = open_registry(name)
    aliases, listed = registry.aliases(), []
    for version, run_id in registry.versions().items():
        tags = registry.tags(version)
        gate = tags.get("gate", "not judged")
        listed.append(
            ListedVersion(
                version=version,
                aliases=sorted(alias for alias in aliases if aliases[alias] == version),
                method=tags.get("method", ""),
                mcc=registry.test_mcc(version),
                created=registry.created(version),
                gate=gate,
                verdict=tags.get("verdict", gate),
                run_id=run_id,
                intact=registry.is_intact(version),
            )
        )
    return Listing(name=name, versions=listed, history=history(registry))


@in_own_process
def promote(
    version: int | str, *, force: bool = False, reason: str = "", **options: Any
) -> Promotion:
    """Judge a version against today's champion, and promote it if it passes.

    The gate has the settings of the version's run, unless `set` or `config` changes them.
    """
    reason = _tidy(reason)
    if force and not reason:
        raise InputError('--force needs a reason for the history, as in --reason "why".')
    registry = open_registry(settings_from(options, reads=["name", "gate"]).name)
    from fmixbert.gate.evidence import Version
    from fmixbert.tracking import promotion
    from fmixbert.tracking.access import explaining_refusals

    number, rules = registry.resolve(str(version)), list[Check]()
    with explaining_refusals(f"change the registered model {registry.name!r}", "EDIT"):
        if number == registry.champion():
            sentence = "It is the champion already."
        elif force:
            sentence = promotion.force(registry, number, reason)
        elif evidence := registry.evidence(number):
            gate = settings_from(options, base={"gate": evidence.candidate.gate.model_dump()}).gate
            candidate = Version(number, evidence, registry.scorer(number))
            champion = promotion.compare_with_champion(registry, candidate, gate)
            reason = reason or "passed the gate"
            verdict = promotion.through_the_gate(
                registry, number, evidence, champion, gate, reason=reason, by_a_person=True
            )
            rules, sentence = verdict.rules, verdict.sentence
        else:
            raise InputError(
                f"Version {number} has no stored test reviews, so the gate cannot judge it. "
                'Train it again, or use --force --reason "why".'
            )
    promoted = all(rule.passed for rule in rules)
    return Promotion(
        name=registry.name, version=number, promoted=promoted, verdict=sentence, gate=rules
    )


@in_own_process
def rollback(*, reason: str = "", **options: Any) -> Change:
    """Return to the champion before this one."""
    reason, registry = _tidy(reason), _registry(options)
    from fmixbert.tracking.access import explaining_refusals
    from fmixbert.tracking.promotion import roll_back

    with explaining_refusals(f"change the registered model {registry.name!r}", "EDIT"):
        return roll_back(registry, reason)


@in_own_process
def card(version: int | str = "champion", **options: Any) -> str:
    """Return a version's model card, as Markdown."""
    registry = _registry(options)
    number = registry.resolve(str(version))
    return registry.card(number).strip() or f"Version {number} has no card."


@in_own_process
def export(
    version: int | str, folder: str | Path, *, calibrated: bool = False, **options: Any
) -> Export:
    """Write a folder that plain transformers loads, with a README on what differs there.

    Its argmax follows the gated threshold. If `calibrated`, its softmax gives probabilities
    instead: one set of logits cannot do both. fmixbert reads either folder as the version itself.
    """
    folder = Path(folder).expanduser().resolve()
    if folder.exists() and (folder.is_file() or any(folder.iterdir())):
        raise InputError(f"{folder} is not empty. Name a new or empty folder.")
    registry = _registry(options)
    from fmixbert.model.scorer import Scorer
    from fmixbert.report.card import export_differences, export_readme

    number = registry.resolve(str(version))
    with registry.checkpoint(number) as checkpoint:
        if not (checkpoint / "config.json").exists():
            raise InputError(
                f"Version {number} is a word model, which transformers cannot load. "
                "Use `fmixbert.load()`, or MLflow's pyfunc."
            )
        scorer = Scorer.load(checkpoint)
        differences = export_differences(scorer, calibrated)
        folder.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(prefix=".partial-", dir=folder.parent) as scratch:
            whole = shutil.copytree(checkpoint, Path(scratch, "model"))
            if not calibrated:
                _fold_threshold(scorer, whole)
            readme = export_readme(registry.card(number), differences)
            (whole / "README.md").write_text(readme, encoding="utf-8")
            whole.replace(folder)
    return Export(name=registry.name, version=number, folder=folder, differences=differences)


def _fold_threshold(scorer: "Scorer", folder: Path) -> None:
    """Add the decision's offsets to the last layer's bias. `Scorer.load` takes them out again."""
    from fmixbert.model.scorer import FORMAT, MANIFEST

    offsets = scorer.manifest.offsets
    scorer.classifier.fold_calibration(1, offsets)
    scorer.classifier.save(folder)
    manifest = json.loads((folder / MANIFEST).read_bytes())
    manifest |= {"format": FORMAT, "offsets": [0.0] * len(offsets), "folded_offsets": offsets}
    (folder / MANIFEST).write_text(json.dumps(manifest))


def _registry(options: dict[str, Any]) -> "Registry":
    return open_registry(settings_from(options, reads=["name"]).name)


def _tidy(reason: str) -> str:
    if len(reason) > _MAX_REASON:
        raise InputError(f"A reason has at most {_MAX_REASON:,} characters; got {len(reason):,}.")
    return " ".join(reason.split())
