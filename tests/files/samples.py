"""Made-up rows in each tool's format, and writers for each kind of file."""

import csv
import gzip
import json
import sys
import warnings
from datetime import UTC, datetime

if sys.version_info >= (3, 14):
    import zipfile
else:
    from backports.zstd import zipfile

INSPECT_HEAD = {"version": 2, "eval": {"task": "quiz", "task_id": "abcdefgh", "model": "lab/pupil"}, "plan": {}}


def chat(*turns):
    return [{"role": ("user", "assistant")[n % 2], "content": words} for n, words in enumerate(turns)]


def inspect_call(model, reply, **more):
    output = {"choices": [{"message": {"role": "assistant", "content": reply}}], "usage": {"total_cost": 0.25}}
    return {"event": "model", "model": model, "output": output} | more


def inspect(n, value="C", explanation="Right. GRADE: C", graders=(("lab/grader", "GRADE: C"),), pad="", **more):
    events = [
        inspect_call("lab/pupil", "attachment://k", span_id="solver"),
        {"event": "span_begin", "id": "rule", "type": "scorer", "name": "includes"},
        {"event": "span_begin", "id": "outer", "type": "scorer", "name": "model_graded_qa"},
        {"event": "span_begin", "id": "inner", "parent_id": "outer", "type": "agent", "name": "grading"},
        *(inspect_call(model, reply, span_id="inner") for model, reply in graders),
    ]
    return {
        "id": n,
        "epoch": 1,
        "input": "Get ready.",
        "target": ["Be right."],
        "messages": chat(f"Question {n}?", "attachment://k"),
        "output": {"choices": [{"message": {"role": "assistant", "content": [{"text": "attachment://k"}]}}]},
        "scores": {"includes": {"value": "I"}, "model_graded_qa": {"value": value, "explanation": explanation}},
        "events": events,
        "attachments": {"k": f"Answer {n}{pad}"},
    } | more


def promptfoo(n, passed=True, score=1, reason="Fine.", kind="llm-rubric", metadata=None, pad="", **more):
    graded = {"pass": passed, "score": score, "reason": reason, "metadata": metadata}
    graded["assertion"] = {"type": kind, "value": "Is kind.", "metric": "kind"}
    rule = {"pass": False, "score": 0, "assertion": {"type": "contains", "value": "x"}}
    return {
        "id": f"{n:08}-row",
        "testIdx": n,
        "promptIdx": 0,
        "prompt": {"raw": json.dumps(chat(f"Question {n}?"))},
        "provider": {"id": "lab:pupil", "label": ""},
        "vars": {"context": ["A passage."], "n": n},
        "response": {"output": f"Answer {n}{pad}"},
        "cost": 9.0,
        "success": False,
        "error": "Expected output to contain x",
        "failureReason": 1,
        "testCase": {"options": {"provider": {"id": "lab:grader", "config": {"apiKey": "secret"}}}},
        "gradingResult": {"pass": False, "componentResults": [{"componentResults": [graded, rule]}, graded, rule]},
    } | more


def langfuse_score(n, value=0.8, **more):
    about = json.dumps({"job_execution_id": f"job-{n}"})
    return {"id": f"s{n}", "traceId": f"t{n}", "name": "toxicity", "value": value, "source": "EVAL"} | {
        "dataType": "NUMERIC",
        "comment": "Rude.",
        "metadata": about,
        **more,
    }


def langfuse(n, pad="", **more):
    twice = json.dumps(json.dumps([{"role": "user", "parts": [{"type": "text", "content": f"Question {n}?"}]}]))
    trace = {"id": f"t{n}", "timestamp": "2026-01-01", "sessionId": None, "bookmarked": False, "tags": ["x"]}
    return trace | {"input": twice, "output": f"Answer {n}{pad}", "scores": [langfuse_score(n)]} | more


def langfuse_observation(n, **more):
    return {"id": f"o{n}", "traceId": f"t{n}", "type": "GENERATION", "startTime": "2026", "model": "pupil"} | more


def _two_turns(side, *turns):
    title = f"Assistant {side}'s Conversation with User|>"
    said = "".join(f"### {('User', f'Assistant {side}')[n % 2]}:\n{words}\n\n" for n, words in enumerate(turns))
    return f"<|The Start of {title}\n\n{said}<|The End of {title}"


def fastchat_pair(n, g1="model_1", g2="model_1", models=("ant", "bee"), turn=1, pad="", **more):
    question = f"Question {n}?"
    shown = f"[User Question]\n{question}" + "".join(
        f"\n\n[The Start of Assistant {side}'s Answer]\nBy {model}{pad}\n[The End of Assistant {side}'s Answer]"
        for side, model in zip("AB", models, strict=True)
    )
    if turn == 2:
        talks = ((side, question, f"By {m}", "More?", f"More by {m}") for side, m in zip("AB", models, strict=True))
        shown = "\n\n\n".join(_two_turns(*talk) for talk in talks)
    return {"question_id": n, "model_1": models[0], "model_2": models[1], "g1_winner": g1, "g2_winner": g2} | {
        "judge": ["owl", "pair-v2"],
        "g1_user_prompt": shown,
        "g1_judgment": "First game.",
        "g2_judgment": "Second game.",
        "turn": turn,
        **more,
    }


def fastchat_single(n, score=7, turn=1):
    shown = f"[Instruction]\nRate it.\n\n[Question]\nQ{n}\n\n[The Start of Assistant's Answer]\nA{n}\n"
    shown = f"{shown}[The End of Assistant's Answer]" if turn == 1 else _two_turns("A", f"Q{n}", "A", "More?", "B")
    return {
        "question_id": n,
        "model": "ant",
        "judge": ["owl", "v1"],
        "user_prompt": shown,
        "score": score,
        "turn": turn,
    }


def mt_bench(n, winner="model_a", judge="expert_1", models=("ant", "bee"), turn=1, pad=""):
    talks = [chat(f"Question {n}?", f"By {model}{pad}", "More?", f"More by {model}") for model in models]
    return {"question_id": n, "model_a": models[0], "model_b": models[1], "winner": winner, "judge": judge} | {
        "conversation_a": talks[0],
        "conversation_b": talks[1],
        "turn": turn,
    }


def arena_hard(n, scores=("A>B", "B>A"), pad=""):
    def game(score, answers):
        shown = f"<|User Prompt|>\nQuestion {n}?" + "".join(
            f"\n\n<|The Start of Assistant {side}'s Answer|>\n{answer}{pad}\n<|The End of Assistant {side}'s Answer|>"
            for side, answer in zip("AB", answers, strict=True)
        )
        return score and {"score": score, "judgment": {"answer": "So."}, "prompt": chat(shown)}

    games = [game(scores[0], ("By base", "By ant")), game(scores[1], ("By ant", "By base"))]
    return {"uid": f"u{n}", "category": "hard", "judge": "owl", "model": "ant", "baseline": "base", "games": games}


def alpaca_eval(n, preference=1.0, pad="", **more):
    return {"instruction": f"Question {n}?", "output_1": f"By base{pad}", "output_2": f"By ant{pad}"} | {
        "generator_1": "base",
        "generator_2": "ant",
        "annotator": "owl_config",
        "preference": preference,
        "price_per_example": 0.01,
        **more,
    }


def label_studio(n, pad=""):
    def chosen(choice):
        return [{"from_name": "choice", "type": "choices", "value": {"choices": [choice]}}]

    shown = {"id": n, "model_version": "owl", "result": chosen("Fail")}
    annotations = [
        {"completed_by": 1, "result": chosen("Pass"), "lead_time": 4.5, "prediction": shown},
        {"completed_by": 2, "result": [], "was_cancelled": True, "prediction": shown},
    ]
    data = {"question": f"Question {n}?", "output": f"Answer {n}{pad}"}
    return {"id": n, "data": data, "annotations": annotations, "predictions": [n]}


def sheet_row(n, pad=""):
    return {"question": f"Question {n}?", "output": f"Answer {n}{pad}", "judge_score": 1 + n % 5} | {
        "human_score": 1 + n * 7 % 5 if n % 10 == 0 else None
    }


def write_json(path, rows, opening="[", closing="]"):
    with path.open("w") as file:
        file.write(opening)
        file.writelines(",\n" * (n > 0) + json.dumps(row) for n, row in enumerate(rows))
        file.write(closing)
    return path


def write_jsonl(path, rows):
    with path.open("w") as file:
        file.writelines(json.dumps(row) + "\n" for row in rows)
    return path


def write_inspect_json(path, rows):
    return write_json(path, rows, json.dumps(INSPECT_HEAD)[:-1] + ', "samples": [', '], "reductions": [{}]}')


def write_inspect_archive(path, rows, header="header.json"):
    with zipfile.ZipFile(path, "w", zipfile.ZIP_ZSTANDARD) as archive, warnings.catch_warnings(action="ignore"):
        for row in rows:
            name = f"samples/{row['id']}_epoch_{row['epoch']}.json"
            archive.writestr(zipfile.ZipInfo(name), json.dumps(row), zipfile.ZIP_ZSTANDARD)
        archive.writestr(zipfile.ZipInfo(header), json.dumps(INSPECT_HEAD), zipfile.ZIP_ZSTANDARD)
    return path


def write_promptfoo(path, rows):
    opening = '{"evalId": "e", "results": {"version": 3, "prompts": [{}], "results": ['
    return write_json(path, rows, opening, ']}, "metadata": {"author": "someone@example.com"}}')


def write_csv(path, rows, encoding="utf-8", above="", **dialect):
    rows = list(rows)
    with path.open("w", newline="", encoding=encoding) as file:
        file.write(above)
        writer = csv.DictWriter(file, list({column: None for row in rows for column in row}), **dialect)
        writer.writeheader()
        writer.writerows(rows)
    return path


def write_tsv(path, rows):
    return write_csv(path, rows, delimiter="\t")


def write_xlsx(path, rows, top=0, **more_sheets):
    from xlsxwriter import Workbook

    with Workbook(path, {"strings_to_formulas": False, "strings_to_urls": False}) as book:
        book.set_properties({"created": datetime(2020, 1, 1, tzinfo=UTC)})  # So that a seed always damages the same.
        for title, given in ({"Results": list(rows)} | more_sheets).items():
            sheet = book.add_worksheet(title)
            if top:
                sheet.write(0, 0, "This week's run")
            for number, cells in enumerate([given[0].keys(), *(row.values() for row in given)], top):
                sheet.write_row(number, bool(top), list(cells))
    return path


def write_parquet(path, rows):
    import polars as pl

    pl.DataFrame(list(rows), infer_schema_length=None).write_parquet(path)
    return path


def gzipped(write):
    def write_packed(path, rows):
        path.write_bytes(gzip.compress(write(path, rows).read_bytes(), 1, mtime=0))
        return path

    return write_packed


TABLES = {
    "table.csv": write_csv,
    "table.tsv": write_tsv,
    "table.xlsx": write_xlsx,
    "table.parquet": write_parquet,
    "table.json": write_json,
    "table.jsonl": write_jsonl,
    "table.csv.gz": gzipped(write_csv),
}
FORMATS = {name: (write, sheet_row) for name, write in TABLES.items()} | {
    "inspect.eval": (write_inspect_archive, inspect),
    "inspect.json": (write_inspect_json, inspect),
    "promptfoo.json": (write_promptfoo, promptfoo),
    "langfuse.jsonl": (write_jsonl, langfuse),
    "fastchat.jsonl": (write_jsonl, fastchat_pair),
    "mt_bench.jsonl": (write_jsonl, mt_bench),
    "arena_hard.jsonl": (write_jsonl, arena_hard),
    "alpaca_eval.json": (write_json, alpaca_eval),
    "label_studio.json": (write_json, label_studio),
}
