from calibrate.models import audits, gold, jobs, routing, uploads

__all__ = ["audits", "gold", "jobs", "routing", "uploads"]
