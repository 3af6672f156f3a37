"""What a reader sees on a page."""

import html
import re


def visible(reply):
    """A page without its scripts, styles and tags, and with plain minus signs and spaces."""
    assert reply.status_code == 200, reply.text[:2000]
    text = reply.text.replace("<wbr>", "")
    body = re.sub(r"<(script|style).*?</\1>|<[^>]*>", " ", text, flags=re.DOTALL)
    return " ".join(html.unescape(body).split()).replace("\N{MINUS SIGN}", "-")


def as_percent(share):
    return f"{100 * share:z.2f}%"


def as_points(change):
    text = f"{100 * change:+z.2f}"
    return f"{text if text.strip('+0.') else '0.00'} pp"
