"""Does the judge favour answers from its own family?"""

import numpy as np

from annotations.scales import Kind
from calibrate.audits.evidence import Corpus, Evidence
from calibrate.audits.findings import Finding, Measure, Section, missing, outcome, say, titled
from calibrate.stats import biases, joint
from calibrate.stats.agreement import Floats
from calibrate.stats.estimator import Estimate
from judges.models import Judge

MARGIN = 0.1
_OVER_PEERS = "Lift over judges of other families"
_OVER_PEOPLE = "Lift over people"
NO_PEERS = "Undefined: no judge from another family has judged a fair sample of these items."


def _side(seen: Evidence) -> Floats:
    """1 where only the first response is of the judge's family, -1 where only the second is, else 0."""
    a, b = seen.corpus.written_by(seen.corpus.families.of_judge(seen.reading.judge))
    rivals = seen.scale.kind == Kind.PAIR or (~a & (seen.frame.facts.model_a >= 0)).any()
    return (a * 1.0 - b) * seen.reading.has_verdict * rivals


def _no_kin(seen: Evidence) -> str:
    family = seen.corpus.families.of_judge(seen.reading.judge)
    if family is None:
        return "Undefined: a panel has no one family."
    return f"Undefined: no judged item sets this judge's family ({family}) against another."


def peers(corpus: Corpus, judge: Judge) -> list[Judge]:
    families = corpus.families
    return [peer for peer in families.judges if families.of_judge(peer) != families.of_judge(judge)]


def _excess(seen: Evidence) -> Floats:
    """What the judge makes of each first response, less what the judges outside its family do."""
    corpus, (judge, criterion) = seen.corpus, (seen.reading.judge, seen.reading.criterion)
    theirs = [corpus.worth(peer, criterion) for peer in peers(corpus, judge)]
    return corpus.worth(judge, criterion) - biases.mean_of_known(np.reshape(theirs, (len(theirs), len(seen.frame))))


def pair_lifts(seen: Evidence) -> Floats:
    """On each pair with one answer from the judge's family: its preference for that answer, less its peers'."""
    side = _side(seen)
    return np.where(side != 0, side * _excess(seen), np.nan)


def lift(seen: Evidence) -> Measure:
    """The mean of `pair_lifts`.

    For lone responses: its score less its peers' on its family's responses, less the same on other models'.
    """
    name, side = "self_preference_lift", _side(seen)
    if not side.any():
        return titled(seen.reading.figure(name).withheld(0, _no_kin(seen)), _OVER_PEERS, "points")
    if seen.scale.kind == Kind.PAIR:
        return seen.of_all(name, _OVER_PEERS, pair_lifts(seen), NO_PEERS, "points")
    excess = _excess(seen)
    named = (seen.frame.facts.model_a >= 0) & ~np.isnan(excess)
    own, others = (
        joint.mean_draws(np.where(named & (side == k), excess, np.nan), seen.corpus.groups, (-1, 1), stream=k)
        for k in (1, 0)
    )
    figure = seen.unless_partial(
        name, joint.interval(own - others), named.sum(), _no_kin(seen) if named.any() else NO_PEERS
    )
    return titled(figure, _OVER_PEERS, "points")


def _over_people(seen: Evidence, side: Floats) -> Measure:
    name = "self_preference_over_people"
    if not side.any():
        return missing(name, _OVER_PEOPLE, _no_kin(seen), "points")
    if seen.scale.kind != Kind.PAIR:
        return seen.contrast(name, _OVER_PEOPLE, side == 1, seen.frame.facts.model_a >= 0)

    def estimate() -> Estimate:
        sign, verdict, label = np.indices((3, 3, 3)).reshape(3, 9, 3)
        values = np.where(sign == 1, np.nan, (sign - 1) * (biases.wins(verdict) - biases.wins(label)))
        return seen.tables((side.astype(int) + 1) * 3 + seen.verdict, 9).mean(values)

    return seen.against_people(name, _OVER_PEOPLE, estimate, "points", side != 0)


def finding(seen: Evidence) -> Finding:
    """People decide it where they can: peers that are poor judges make a good one look partial to a strong model."""
    side = _side(seen)
    over_peers, people = lift(seen), _over_people(seen, side)
    use_people = outcome(people, 0, MARGIN) != "too little data" or (over_peers.value is None and side.any())
    headline, others = (people, "people") if use_people else (over_peers, "other families' judges")
    result, family = outcome(headline, 0, MARGIN), seen.corpus.families.of_judge(seen.reading.judge)
    swayed = side * (seen.points[seen.coarse(seen.verdict)] - seen.points[seen.coarse(seen.label)])
    swayed = np.where(seen.reading.compared, swayed, 0) if use_people or not side.any() else side * _excess(seen)
    dissent = " Other judges do rate that family lower." if outcome(over_peers, 0, MARGIN) == "found" else ""
    return Finding(
        key="self_preference",
        title="Self-preference",
        outcome=result,
        summary=say(
            result,
            headline,
            f"It favours its own family ({family}) more than {others} do.",
            f"It favours its own family ({family}) no more than {others} do.{dissent}",
        ),
        headline=headline,
        neutral=0,
        sections=[
            Section("Preference for its own family", [over_peers, people], "In points of win rate or of the scale.")
        ],
        examples=seen.examples(swayed > 0, swayed),
        examples_title=f"Where it liked its own family's response more than {others} did",
        remedy="Use a judge from a family that wrote none of the responses, or a panel of several families.",
    )
