"""How many more items must be labelled for a first estimate, and for a narrow one."""

from annotations import schedule
from annotations.models import Batch
from calibrate.reports.agreement import Reading
from calibrate.reports.figure import Figure
from calibrate.reports.frames import Frame
from calibrate.routing.forecast import Precision
from calibrate.stats import estimator


def audit_share(frame: Frame, *, flat: bool) -> float:
    """Of the next tasks. `flat` says that all items have the same priority."""
    if frame.project.audit_share is not None:
        return frame.project.audit_share
    batches = Batch.objects.filter(project=frame.project, size__gt=0)
    eased = frame.batch.precise if frame.batch else not batches.filter(precise=False).exists()
    return schedule.default_share(precise=eased, flat=flat)


def held(reading: Reading) -> int:
    """The items that were picked and are still without a label. The estimate cannot see past the first of them."""
    return int(((reading.frame.items["turn"] > 0) & ~reading.people.labelled & ~reading.people.sample.used).sum())


def for_an_estimate(reading: Reading, share: float) -> int | None:
    """Plays the queue forward in expectation: the targeted walk takes audited items back out of the sample.

    None when something other than the audit's size is in the way.
    """
    sample, items = reading.people.sample, reading.frame.items
    if not reading.has_verdict.any() or reading.follows_labels or reading.audit >= reading.audit_needed:
        return None
    picked = items["turn"] > 0
    audited = float(((sample.audited | (picked & ~sample.used & (items["claim"] == 0))) & reading.measured).sum())
    fresh = ~(sample.used | picked)
    left, useful = int(fresh.sum()), (reading.measured & fresh).sum() / max(fresh.sum(), 1)
    to_nearly_all = max(0, left - int((1 - estimator.NEARLY_ALL) * len(reading.frame)))
    for more in range(to_nearly_all if share else 0):
        if audited >= reading.audit_needed:
            return max(1, held(reading) + more)
        audited += share * useful - (1 - share) * audited / (left - more + 1)
    return max(1, held(reading) + to_nearly_all)


def precision(reading: Reading, accuracy: Figure) -> Precision | None:
    if accuracy.low is None or accuracy.high is None:
        return None
    sample = reading.people.sample[reading.measured]
    counts = len(sample.used), int(sample.audited.sum()), int((~sample.used).sum())
    return Precision((accuracy.low + accuracy.high) / 2, accuracy.high - accuracy.low, *counts)
