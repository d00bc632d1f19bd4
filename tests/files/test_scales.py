"""Scores that are not yet on one scale. Each refusal's own advice must lead to the right result."""

import pytest

from tests.files.helpers import advised, labels, refusal, run, scales, verdicts

pytestmark = pytest.mark.django_db


@pytest.fixture
def scored(sheet):
    def write(judge, human, times=2):
        rows = list(zip(judge.split("|"), human.split("|"), strict=True)) * times
        return sheet(
            "id,question,answer,Judge score,Human score", *(f"{n},q{n},a,{j},{h}" for n, (j, h) in enumerate(rows))
        )

    return write


@pytest.mark.parametrize(
    ("judge", "human", "mark", "result"),
    [
        ("5|2|4|1", "1|0|1|0", "4", "pass fail pass fail"),
        ("1|0|1|0", "5|2|4|1", "4", "pass fail pass fail"),
        ("5|2|4|1", "Yes|No|Yes|No", "4", "pass fail pass fail"),
        ("0.92|0.13|1.0|0", "Pass|Fail|Pass|Fail", "0.5", "pass fail pass fail"),
        ("0.92|0.13|1.0|0", "1|0|1|0", "0.5", "pass fail pass fail"),
        ("0.04|0.93|0.19|0.8", "1|5|2|4", "0.5 3", "fail pass fail pass"),
        ("3|93|19|80", "1|5|2|4", "50 3", "fail pass fail pass"),
        ("1|10|4|8", "1|3|1|2", "5 2", "fail pass fail pass"),
        ("2|6|8|10", "1|3|4|5", "", "1 3 4 5"),
        ("1|3|4|5", "2|6|8|10", "", "2 6 8 10"),
        ("20|60|80|100", "1|3|4|5", "", "1 3 4 5"),
        ("0.2|0.6|0.8|1.0", "1|3|4|5", "", "1 3 4 5"),
        ("0|0.5|0.75|1.0", "1|3|4|5", "", "1 3 4 5"),
        ("0.2|0.6|0.8|1.0", "0.2|0.6|0.8|1", "", "2 6 8 10"),
        ("1.2|2.9|4|4.5", "1|3|4|5", "", "1 3 4 5"),
    ],
)
def test_two_scales_are_joined_as_advised(scored, judge, human, mark, result):
    path = scored(judge, human)
    said = refusal(path)
    for score in mark.split():
        said = said.replace("SCORE", score, 1)
    run(path, *advised(said))
    assert verdicts("value") == labels("value") == result.split() * 2


@pytest.mark.parametrize(
    ("judge", "human", "times"),
    [
        ("4|5|5|4", "1|2|3|5", 9),
        ("1|2|3|2", "1|3|4|5", 9),
        ("0|1|1|0", "0|1|2|2", 9),
        ("7|8|9|8", "2|6|8|10", 9),
        ("8|3", "5|2", 1),
    ],
)
def test_part_of_a_scale_or_a_small_file_is_ordinary(scored, judge, human, times):
    run(scored(judge, human, times))
    assert verdicts("value") == judge.split("|") * times


def test_different_scales_are_noticed_across_imports_and_a_scale_settles_it(scored):
    run(scored("2|6|8|10", "|||"))
    path = scored("|||", "1|3|4|5")
    assert "verdicts run from 2 to 10, and the labels in 'Human score' from 1 to 5" in refusal(path)
    run(path, "--scale=1-10")
    assert scales() == {"overall": "1 to 10"}


def test_a_factor_may_be_for_one_side_and_leaves_words_alone(scored):
    assert "times:COLUMN=10" in refusal(scored("0.2|0.6|0.8|1", "1|3|4|5"), "--map=times=10")
    path = scored("0.9|0.1", "Pass|Fail")
    assert "pass_from:Judge score" in refusal(path, "--map=times=10")
    assert "no table here has" in refusal(path, "--map=times:other=10")
    run(scored("5|1", "1|0"), "--map=fail_from:verdict=3", "--map=pass=1", "--map=fail=0")
    assert (verdicts("value")[:2], labels("value")[:2]) == (["fail", "pass"], ["pass", "fail"])


def test_worded_points_are_ordered(scored):
    run(scored("4 - Great|1: Poor", "3|2 (Fair)"))
    assert (scales(), verdicts("value")[:2], labels("value")[:2]) == ({"overall": "1 to 4"}, ["4", "1"], ["3", "2"])
    path = scored("1 - fact|1 - format|9 - other", "1 - format|1 - fact|9 - other")
    run(path, project="codes")
    assert verdicts("value", project="codes")[:2] == ["1 - fact", "1 - format"]
    run(path, "--scale=1-9", project="points")
    assert verdicts("value", project="points")[:3] == ["1", "1", "9"]
    path = scored("Agree|Disagree|Neutral", "agree|neutral|neutral")
    assert "--map 1=WORD" in run(path, project="unordered")
    run(path, "--map=-1=Disagree", "--map=0=Neutral", "--map=1=Agree", project="ordered")
    assert (scales("ordered"), labels("value", project="ordered")[:2]) == ({"overall": "-1 to 1"}, ["1", "0"])


def test_probabilities_are_converted_with_their_scores(sheet):
    path = sheet("question,answer,judge_score,probabilities", 'q,a,4,"{""1"": 0.25, ""4"": 0.5, ""5"": 0.25}"')
    run(path, "--map=pass_from=4")
    assert verdicts("value", "probabilities") == [("pass", {"fail": 0.25, "pass": 0.75})]
