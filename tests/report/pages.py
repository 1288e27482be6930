"""Reading a report's file as a recipient would."""

import re
from html import unescape
from io import BytesIO
from urllib.parse import unquote_to_bytes

import pandas as pd


def words(page):
    body = re.sub(r"(?s)<(style|script)\b.*?</\1>", "", page)
    return " ".join(unescape(re.sub(r"<[^>]*>", " ", body)).split())


def tables(page):
    """What each link saves, by the file's name."""
    links = re.findall(r'"data:text/csv[^,]*,([^"]*)" download="([^"]*)\.csv"', page)
    return {
        unescape(name): pd.read_csv(BytesIO(unquote_to_bytes(content)))
        for content, name in links
    }
