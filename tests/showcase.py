"""An installation with something on every page. `build` runs in its `calibrate shell`."""

import json
import re
from pathlib import Path

from django.core.files.uploadedfile import SimpleUploadedFile
from django.core.management import call_command
from django.test import Client

from annotations import accounts, labelling, projects
from calibrate.goldsets import sets
from calibrate.jobs import path_of
from calibrate.models.jobs import Job
from tests import data, pages
from tests.audits.judged import checks_when_told, sums
from tests.journeys import long_items
from tests.judging import fixtures, servers

SHEET = b"Question,Answer,GPT grade,Our grade,Comment\n7 x 8?,56,PASS,pass,\n6 x 9?,42,PASS,fail,Off by 12\n"


def build():
    """Adds the projects `sums` and `empty`, and writes the addresses that no page links to."""
    lead = accounts.user_for("lead@example.com")
    lead.is_admin = True
    lead.set_password(pages.PASSWORD)
    lead.save()
    client = Client()
    client.force_login(lead)

    def post(address, **form):
        reply = client.post(address, form)
        assert reply.status_code == 302, (address, re.findall(r'class="(?:invalid|notice error)".*', reply.text))
        data.run_jobs()
        return reply.url

    for name in ("Empty", "Old"):
        post("/new", name=name)
    post("/p/old/settings/delete", name="Old")
    project = _sums(post)
    failed = Job.objects.create(
        project=project,
        handler=path_of(sets.freeze_job),
        key="v2",
        state="failed",
        error="No label passes the filters.",
    )
    more = SimpleUploadedFile("more.jsonl", json.dumps(data.singles(1, start=900)[0]).encode())
    signed_in = [
        post("/p/sums/purge", ids="item-139", confirm=""),
        post("/p/sums/import", files=more, batch="week-2"),
        post("/p/sums/import", files=SimpleUploadedFile("graded.csv", SHEET), batch="week-4"),
        f"/p/sums/gold/freezing/{failed.pk}",
    ]
    post("/p/sums/gold", name="v1")
    _dispute(project)
    colleague = data.member(project)
    signed_out = [f"/join/{accounts.invite(project, 'annotator')}", f"/password/{accounts.reset_link(colleague)}"]
    Path("addresses.json").write_text(json.dumps([signed_in, signed_out]))


def _sums(post):
    """Two batches, a second rubric, a judge that was run, and a trial of its revision."""
    items, labels = sums(140)
    project = data.load(items[:70] + labels[:5], "sums", batch="week-1")
    post("/p/sums/settings", form="about", name="Sums", guidelines="Pass a **plausible** sum.", meaning="same")
    data.work(data.annotator(project, "annotator-3"), 2, lambda _: "pass")
    post("/p/sums/settings", form="about", name="Sums", guidelines="Pass only a **right** sum.", meaning="changed")
    data.load([row | {"annotator": "panel-2"} for row in labels[:60]], "sums", batch="week-1", labels_random=True)
    data.load(items[70:] + labels[70:130], "sums", batch="week-2", labels_random=True)
    with servers.Mock() as mock:
        mock.script = checks_when_told
        fixtures.run(fixtures.define(project, mock, samples=1, input_price=1, output_price=1))
        Path("prompt.txt").write_text("Check the sum.")
        call_command("improve", "sums", "--prompt", "prompt.txt")
    return projects.find("sums")


def _dispute(project):
    """Two long items in the newest batch: one for the labelling page, and one that is flagged."""
    maths, agent, arabic, code = long_items.pairs(4)[0]
    response = agent["response_a"] + [{"role": "assistant", "content": i["response_a"]} for i in (maths, arabic, code)]
    long = {"prompt": agent["prompt"], "context": code["context"], "response": response}
    data.load([long | {"id": f"long-{n}"} for n in (1, 2)], "sums", batch="week-3")
    task = data.take(data.annotator(project))
    labelling.label(task, {"overall": "fail"}, seconds=12, note="The reference looks wrong.", flagged=True)
