from functools import cached_property

import msgspec
from django.db import models
from django.db.models import Q
from django.utils import timezone

from annotations.models import Batch, Criterion, Item, Project, Staged
from annotations.models.items import NAME_LENGTH
from judges.specs import Spec

_USUAL_KEYS = {"openai": "OPENAI_API_KEY", "anthropic": "ANTHROPIC_API_KEY", "azure": "AZURE_OPENAI_API_KEY"}
DAILY_CAP = 10.0
"""The dollars that the verifier may spend on a judge in a day, unless the lead says otherwise."""


class Judge(Staged):
    """A source of verdicts, or a panel: a judge with no verdicts of its own, whose summaries pool its members'."""

    project = models.ForeignKey(Project, models.CASCADE, related_name="+")
    name = models.TextField()
    members = models.JSONField(default=list, help_text="A panel's judge ids.")
    swap_and_agree = models.BooleanField(
        default=False, db_default=False, help_text="A pair whose verdict changes with the order counts as a tie."
    )

    class Meta:
        ordering = ["id"]
        constraints = [models.UniqueConstraint(fields=["project", "name"], name="one_judge_a_name")]

    def __str__(self) -> str:
        return self.name

    @property
    def voters(self) -> list[int]:
        return self.members or [self.pk]


class Verdict(Staged):
    """One answer from a judge, never rewritten. For a pair, values and scores name the response, never the slot."""

    item = models.ForeignKey(Item, models.CASCADE, related_name="+", db_index=False)
    judge = models.ForeignKey(Judge, models.CASCADE, related_name="+", db_constraint=False)
    criterion = models.ForeignKey(Criterion, models.CASCADE, related_name="+", db_index=False, db_constraint=False)
    order = models.CharField(max_length=2, blank=True, help_text="ab or ba: which response was shown first.")
    sample = models.PositiveIntegerField(default=0)
    value = models.CharField(max_length=NAME_LENGTH, null=True, help_text="Null when unparsed.")  # noqa: DJ001
    score_a = models.FloatField(null=True)
    score_b = models.FloatField(null=True)
    probabilities = models.JSONField(null=True)
    rationale = models.TextField(blank=True)
    cost_usd = models.FloatField(null=True)
    digest = models.BigIntegerField(default=0, help_text="Tells an imported repeat from a contradiction.")

    class Meta:
        constraints = [
            models.UniqueConstraint(fields=["item", "judge", "criterion", "order", "sample"], name="one_verdict")
        ]

    @property
    def chances(self) -> list[tuple[str, float]]:
        """The likeliest values first."""
        return sorted((self.probabilities or {}).items(), key=lambda pair: -pair[1])[:5]


class Summary(models.Model):
    """A judge's verdicts on one item and criterion, pooled by `pooling.pool`. It can always be rebuilt."""

    item = models.ForeignKey(Item, models.CASCADE, related_name="+", db_constraint=False)
    judge = models.ForeignKey(Judge, models.CASCADE, related_name="+", db_index=False, db_constraint=False)
    criterion = models.ForeignKey(Criterion, models.CASCADE, related_name="+", db_index=False, db_constraint=False)
    value = models.CharField(max_length=NAME_LENGTH, null=True, help_text="Null with no verdict.")  # noqa: DJ001
    entropy = models.FloatField(null=True, help_text="In nats; null when nothing was parsed.")
    score = models.FloatField(null=True, help_text="The weighted score, or a pair's mean vote.")
    gap = models.FloatField(null=True, help_text="A pair's mean score difference, a minus b.")

    class Meta:
        constraints = [models.UniqueConstraint(fields=["judge", "criterion", "item"], name="one_summary")]


class Endpoint(models.Model):
    """Where a provider is reached. Only the server's administrator writes these, and they hold no key."""

    class Provider(models.TextChoices):
        OPENAI = "openai", "OpenAI or compatible"
        ANTHROPIC = "anthropic", "Anthropic"
        AZURE = "azure", "Azure OpenAI"
        BEDROCK = "bedrock", "Amazon Bedrock"
        VERTEX = "vertex", "Google Vertex AI"

    name = models.CharField(max_length=NAME_LENGTH, unique=True)
    provider = models.CharField(max_length=20, choices=Provider)
    base_url = models.TextField(blank=True)
    api_key_env = models.TextField(blank=True, help_text="The name of the environment variable that holds the key.")
    region = models.TextField(blank=True)
    cloud_project = models.TextField(blank=True)
    api_version = models.TextField(blank=True)
    concurrency = models.PositiveSmallIntegerField(default=8, help_text="The most calls that a run has in flight.")
    timeout = models.FloatField(default=120, help_text="Seconds to wait for one answer.")
    all_projects = models.BooleanField(default=False)
    projects = models.ManyToManyField(Project, related_name="+")

    class Meta:
        ordering = ["name"]

    def __str__(self) -> str:
        return self.name

    @property
    def key_variable(self) -> str:
        """A provider's usual variable is read only for its own servers. Azure's always have a `base_url`."""
        if self.api_key_env or (self.base_url and self.provider != self.Provider.AZURE):
            return self.api_key_env
        return _USUAL_KEYS.get(self.provider, "")


class Version(models.Model):
    """A judge that Calibrate runs itself. Its endpoint and spec never change; its prices and cap can."""

    judge = models.OneToOneField(Judge, models.CASCADE, primary_key=True, related_name="version")
    name = models.TextField(help_text="Shared by all the versions of one judge.")
    number = models.PositiveIntegerField()
    endpoint = models.ForeignKey(Endpoint, models.PROTECT, null=True, related_name="+", help_text="Null: a baseline.")
    pinned = models.JSONField(help_text="A `Spec`.")
    input_price = models.FloatField(null=True, help_text="Dollars a million tokens; null for the list price.")
    output_price = models.FloatField(null=True)
    daily_cap = models.FloatField(null=True, help_text="Dollars a day for the verifier; null for the default.")
    verified_on = models.DateField(null=True, help_text="The last day, in UTC, on which the verifier used it.")
    verified_for = models.FloatField(default=0, help_text="The most that the verifier can have spent on that day.")
    created = models.DateTimeField(auto_now_add=True)

    class Meta:
        ordering = ["judge_id"]

    @cached_property
    def spec(self) -> Spec:
        return msgspec.convert(self.pinned, Spec)


class Run(models.Model):
    """A request to have a version judge some items. It asks only for the answers that are not yet stored."""

    class State(models.TextChoices):
        RUNNING = "running", "Running"
        PAUSED = "paused", "Paused"
        CAPPED = "capped", "Stopped at its cap"
        FAILED = "failed", "Stopped on an error"
        CANCELLED = "cancelled", "Cancelled"
        DONE = "done", "Finished"

    version = models.ForeignKey(Version, models.CASCADE, related_name="runs")
    batch = models.ForeignKey(Batch, models.CASCADE, null=True, related_name="+")
    items = models.JSONField(null=True, help_text="The ids of the chosen items; null for all.")
    max_cost = models.FloatField(null=True)
    state = models.CharField(max_length=10, choices=State, default=State.RUNNING)
    error = models.TextField(blank=True)
    holder = models.CharField(max_length=32, blank=True, help_text="Tells apart the processes that have worked on it.")
    lease_until = models.DateTimeField(null=True, help_text="In the future while a process is working on it.")
    at_risk = models.FloatField(default=0, help_text="The most that calls with no stored cost can have been billed.")
    progress = models.JSONField(default=dict, help_text="A `tallies.Progress`.")
    spending = models.JSONField(default=dict, help_text="A `tallies.Spending`, so that no page adds up its answers.")
    created = models.DateTimeField(auto_now_add=True)

    class Meta:
        ordering = ["-id"]

    @property
    def is_held(self) -> bool:
        return self.lease_until is not None and self.lease_until > timezone.now()


class Answer(models.Model):
    """One call's outcome, stored the moment it arrives. It becomes a verdict once its item's votes are all in."""

    class Status(models.TextChoices):
        PARSED = "parsed", "Read"
        UNPARSED = "unparsed", "No verdict in the reply"
        REFUSED = "refused", "Refused"
        TRUNCATED = "truncated", "Cut off at the token limit"
        TOO_LONG = "too_long", "Too long for the judge"
        NO_REFERENCE = "no_reference", "No reference to compare with"
        FAILED = "failed", "The call failed"  # The only kind that is asked again, and replaced.

    version = models.ForeignKey(Version, models.CASCADE, related_name="answers", db_index=False)
    item = models.ForeignKey(Item, models.CASCADE, related_name="+")
    criterion = models.ForeignKey(Criterion, models.CASCADE, related_name="+", db_index=False)
    order = models.CharField(max_length=2, blank=True)
    sample = models.PositiveIntegerField()
    run = models.ForeignKey(Run, models.SET_NULL, null=True, related_name="answers")
    request = models.CharField(max_length=32, db_index=True, help_text="A hash of all that was sent.")
    status = models.CharField(max_length=12, choices=Status)
    value = models.CharField(max_length=NAME_LENGTH, null=True)  # noqa: DJ001
    probabilities = models.JSONField(null=True)
    reply = models.TextField(blank=True, help_text="The raw reply, or what the provider said of a failure.")
    model = models.TextField(blank=True, help_text="As the provider reported it.")
    input_tokens = models.PositiveIntegerField(default=0)
    output_tokens = models.PositiveIntegerField(default=0)
    cost_usd = models.FloatField(null=True)
    bought = models.BooleanField(help_text="False if it was copied from an equal request, or needed no call.")
    published = models.BooleanField(default=False, help_text="Whether its verdict has been written.")

    class Meta:
        constraints = [
            models.UniqueConstraint(fields=["version", "item", "criterion", "order", "sample"], name="one_answer")
        ]
        indexes = [models.Index(fields=["version", "id"], condition=Q(value__isnull=True), name="answer_unread")]
