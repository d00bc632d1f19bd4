"""Backups of everything stored, which restore on either database and in any later release."""
