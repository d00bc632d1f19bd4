"""What the learner has found, in words."""

import numpy as np

from calibrate.routing.learner import Learner
from calibrate.stats.resampling import Ints

_MOST = 6
# By topic: what a positive weight says, and what a negative one does. Each holds with the other columns accounted for.
_WORDS = {
    "votes": (
        "",
        "People tend to go against the judge's votes.",
    ),
    "voter": ("{} deserves more say than the rest of the panel.", "{} deserves less say than the rest of the panel."),
    "side": (
        "People choose response a more often than the judge does.",
        "People choose response b more often than the judge does.",
    ),
    "gap": (
        "The wider the judge's score gap, the safer its verdict.",
        "A wide score gap does not make a verdict safer.",
    ),
    "ties": (
        "People call a tie readily.",
        "People seldom call a tie, so where the judge is torn it pays to pick a side.",
    ),
    "tied": (
        "When the judge calls a tie outright, people often do too.",
        "The judge's outright ties are seldom ties to people.",
    ),
    "alike": ("People call a tie when the two responses use much the same words.", ""),
    "same length": ("People call more ties between responses of similar length.", ""),
    "level": ("People are more lenient than the judge.", "People are stricter than the judge."),
    "middle": ("People keep to the middle of the scale.", "People favour the ends of the scale."),
    "value": (
        "People give “{}” more often than the judge suggests.",
        "People give “{}” less often than the judge suggests.",
    ),
    "peers": ("The judge's verdicts on a question's other items help to predict this one.", ""),
    "length": (
        "People like longer responses more than the judge does.",
        "The judge likes longer responses more than people do.",
    ),
    "empty": ("", "People mark down empty responses more than the judge does."),
    "supported": (
        "People favour responses that keep to the words of the reference or context.",
        "People favour responses that go beyond the reference or context.",
    ),
    "complete": ("People favour responses that cover more of the reference or context.", ""),
    "echo": (
        "People favour responses that take up the prompt's words.",
        "People mark down responses that repeat the prompt.",
    ),
    "variety": ("People mark down repetitive responses.", ""),
    "strength": (
        "A model that the judge rates highly overall tends to please people, even where the judge says otherwise.",
        "",
    ),
    "model": ("The judge underrates {}.", "The judge overrates {}."),
    "trust": ("The judge is more reliable than usual in “{}”.", "The judge is less reliable than usual in “{}”."),
    "length in": (
        "In “{}”, people lean further towards the longer response.",
        "In “{}”, people lean further towards the shorter response.",
    ),
    "category": ("The judge is too strict in “{}”.", "The judge is too lenient in “{}”."),
    "says": ("When the judge says “{}”, people tend to agree.", "When the judge says “{}”, people seldom agree."),
    "swap": ("People often say “{}”.", ""),
}


def lessons(learner: Learner, human: Ints) -> list[str]:
    """The clearest first. A weight counts once the labels alone, without its prior, rule out zero at 95%."""
    weights, precision = learner.fit(human, np.ones(len(human), dtype=bool))
    after, before = 1 / np.diag(np.linalg.inv(precision)), learner.logit.spread**-2.0
    clarity = (
        np.sign(weights) * (weights * after - learner.logit.prior * before) / np.sqrt(np.maximum(after - before, 1e-3))
    )
    found = []
    for column in np.argsort(-clarity):
        topic, subject = learner.names[column]
        if clarity[column] > 1.96:
            found.append(_WORDS[topic][int(weights[column] < 0)].format(subject))
    return list(dict.fromkeys(filter(None, found)))[:_MOST]
