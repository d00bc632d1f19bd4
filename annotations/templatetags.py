"""Filters that every template has."""

from django import template
from django.utils.safestring import SafeString

from annotations import rich_text, texts

register = template.Library()
register.filter("turns", texts.turns)
register.filter("plain", texts.plain)
register.filter("is_chat", texts.is_chat)
register.filter("readable_json", rich_text.readable_json)


@register.filter
def rich(text: str) -> SafeString:
    return rich_text.render(text)
