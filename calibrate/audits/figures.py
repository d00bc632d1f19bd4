"""The bias figures of `calibrate report`."""

from annotations.scales import Kind
from calibrate.audits import kinship, position, scoring, verbosity
from calibrate.audits.evidence import Corpus, Evidence
from calibrate.audits.findings import Measure, plain
from calibrate.reports.agreement import Reading
from calibrate.reports.figure import Figure
from calibrate.reports.frames import Frame


class Biases:
    """One serves all of a frame's judges, which share lengths, authors and each other's verdicts."""

    def __init__(self, frame: Frame) -> None:
        self.corpus = Corpus(frame)

    def figures(self, reading: Reading) -> list[Figure]:
        seen, kind = Evidence(self.corpus, reading), reading.scale.kind
        found: list[Measure] = []
        if kind == Kind.PAIR:
            found += [position.conflict_rate(seen), position.first_position_rate(seen)]
            found += verbosity.controlled_win_rates(seen)
        elif kind == Kind.PASS_FAIL:
            found.append(scoring.pass_figures(seen)["leniency"])
        elif kind == Kind.ORDERED:
            found += map(scoring.Scores(seen, reading.verdicts.score).correlation, ("spearman", "kendall"))
        if kind != Kind.CATEGORIES:
            found.append(kinship.lift(seen))
        return list(map(plain, found))
