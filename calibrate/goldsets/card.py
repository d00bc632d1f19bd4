"""A frozen set's data card: what is in it, who labelled it, how well they agreed and how its items were chosen."""

from collections import Counter

import msgspec

from annotations.human_labels import HumanLabel
from annotations.models import Label
from annotations.models.items import SPLITS, split_of
from calibrate.gold import LEFT_OUT, Filters, Gold, Origin, Rubric, Said, pseudonym
from calibrate.reports.figure import Figure

WAYS = {
    "audit": "Drawn at random by the queue",
    "routed": "Targeted by the queue",
    "random": "Imported with labels, as a random sample",
    "chosen": "Imported with labels, or picked by a lead",
}
_CATEGORIES_SHOWN = 10


class CriterionCard(msgspec.Struct):
    rubric: Rubric
    labels: list[tuple[str, int]]
    ruled: int
    single: int  # Gold labels that rest on one person.
    alpha: Figure


class Person(msgspec.Struct):
    pseudonym: str
    imported: bool
    labels: int


class Card(msgspec.Struct):
    """Stored with the set, so a field that is added later needs a default."""

    project: str
    description: str
    simulated: bool
    filters: Filters
    size: int
    items: int
    splits: dict[str, int]
    categories: list[tuple[str, int]]
    left_out: dict[str, int]
    chosen: dict[str, int]
    criteria: list[CriterionCard]
    annotators: list[Person]
    corrected: int  # Labels that were changed or added after a lead had seen the judge's verdict.
    guidelines: str
    guidelines_version: int
    earlier_versions: int  # Votes given under an earlier wording of the guidelines.
    columns: list[str]

    @property
    def ways(self) -> list[tuple[str, int]]:
        return [(text, self.chosen[way]) for way, text in WAYS.items() if self.chosen.get(way)]

    @property
    def omissions(self) -> str:
        return omissions(self.left_out)

    @property
    def selection(self) -> str:
        filters = self.filters
        agreed = f"labels given by at least {filters.min_agreement:.0%} of their annotators"
        parts = [
            filters.batch and f"batch {filters.batch}",
            filters.criteria and f"criteria {', '.join(filters.criteria)}",
            filters.categories and f"categories {', '.join(filters.categories)}",
            filters.min_agreement and ("unanimous labels" if filters.min_agreement == 1 else agreed),
            filters.min_annotators and f"items labelled by {filters.min_annotators} or more people",
            filters.split and f"the {filters.split} split",
        ]
        return f"Only {'; '.join(str(part) for part in parts if part)}." if any(parts) else "Every gold label."

    @property
    def cautions(self) -> list[str]:
        cases = {
            "This project is simulated: no person gave these labels.": self.simulated,
            "Targeted items are those that the judge may have got wrong. They are harder than the rest, so a judge "
            "will score lower on this set than on the whole project.": self.chosen.get("routed"),
            "Some items were not drawn at random. Figures on them speak for those items only.": self.chosen.get(
                "chosen"
            ),
            "Items on which people agreed less are left out, so the labels here are clearer than the project's.": (
                self.left_out.get("disputed") or self.left_out.get("filtered")
            ),
            f"Labels reviewed or corrected after a lead had seen the judge disagree: {self.corrected:,}. "
            "They can only flatter that judge.": self.corrected,
            f"Annotators' labels given under an earlier wording of the guidelines: {self.earlier_versions:,}.": (
                self.earlier_versions
            ),
        }
        return [text for text, applies in cases.items() if applies]


def omissions(left_out: dict[str, int]) -> str:
    return ", ".join(f"{count:,} {LEFT_OUT.get(cause, cause)}" for cause, count in left_out.items())


def describe(gold: Gold, description: str) -> Card:
    project, origins = gold.project, [gold.origins[item] for item in gold.item_ids]
    labels = {item: label for said in gold.said for item, label in said.gold.items()}
    given = Counter(who for said in gold.said for votes in said.votes.values() for who, _ in votes)
    splits = Counter(split_of(gold.origins[item].question) for said in gold.said for item in said.gold)
    people = (Person(pseudonym(project, pk), gold.annotators[pk].user_id is None, n) for pk, n in given.items())
    return Card(
        project=project.name,
        description=description,
        simulated=project.simulated,
        filters=gold.filters,
        size=gold.size,
        items=len(origins),
        splits={split: splits[split] for split in SPLITS},
        categories=Counter(origin.category for origin in origins if origin.category).most_common(_CATEGORIES_SHOWN),
        left_out=dict(gold.left_out),
        chosen=dict(Counter(_way(gold.origins[item], label) for item, label in labels.items())),
        criteria=[_criterion(gold, said) for said in gold.said if said.gold],
        annotators=sorted(people, key=lambda person: (-person.labels, person.pseudonym)),
        corrected=sum(
            not label.sources.isdisjoint(Label.AFTER_VERDICT) for s in gold.said for label in s.gold.values()
        ),
        guidelines=project.guidelines,
        guidelines_version=project.rubric,
        earlier_versions=sum(n for version, n in gold.versions.items() if version not in (None, project.rubric)),
        columns=gold.columns,
    )


def _way(origin: Origin, label: HumanLabel) -> str:
    if origin.turn is not None:
        return "routed" if origin.claim == origin.turn else "audit"
    return "random" if Label.Source.RANDOM in label.sources else "chosen"


def _criterion(gold: Gold, said: Said) -> CriterionCard:
    counts = Counter(label.value for label in said.gold.values())
    return CriterionCard(
        rubric=Rubric.of(said.criterion),
        labels=[(value, counts[value]) for value in said.criterion.values if counts[value]],
        ruled=sum(label.ruled for label in said.gold.values()),
        single=sum(len(label.votes) == 1 and not label.ruled for label in said.gold.values()),
        alpha=_alpha(gold, said),
    )


def _alpha(gold: Gold, said: Said) -> Figure:
    """Counted before disputed and low-agreement items are dropped, since dropping them would flatter it."""
    import numpy as np  # NumPy stays out of start-up.

    from calibrate.reports.agreement import NO_OVERLAP, ONE_VALUE
    from calibrate.stats import raters

    figure, scale = Figure(name="annotator_alpha", criterion=said.criterion.name), said.criterion.scale
    shared = sorted(item for item, label in said.labelled.items() if len(label.votes) > 1)
    if not shared:
        return figure.withheld(0, NO_OVERLAP)
    counts = np.array([list(map(said.labelled[item].votes.count, scale.values)) for item in shared], dtype=float)
    questions = np.array([gold.origins[item].question for item in shared])
    estimate = raters.alpha_among(counts, questions, "ordinal" if scale.is_ordered else "nominal")
    return figure.measured(estimate, len(shared), ONE_VALUE)
