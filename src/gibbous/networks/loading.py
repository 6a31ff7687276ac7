"""`load_network`: tell a file's format from its first word, and read it."""

from __future__ import annotations

import os
import re

from gibbous.errors import GibbousError
from gibbous.networks.model import Network
from gibbous.networks.readers.bif import read_bif
from gibbous.networks.readers.hugin import read_hugin
from gibbous.networks.readers.text import as_source, read_bytes
from gibbous.networks.readers.uai import read_uai
from gibbous.networks.readers.xmlbif import read_xmlbif

_READERS = {
    **dict.fromkeys(("network", "variable", "probability"), read_bif),
    **dict.fromkeys(("net", "class", "node", "potential"), read_hugin),
    **dict.fromkeys(("markov", "bayes"), read_uai),
}
_COMMENT = r"//[^\n]*|/\*.*?\*/|[%#][^\n]*"  # of any format
_FIRST_WORD = re.compile(rf"(?:\s+|{_COMMENT})*+([a-zA-Z]*)", re.DOTALL)


def load_network(path: str | os.PathLike[str]) -> Network:
    """Read a BIF, XMLBIF, Hugin .net or UAI file. A name that ends in .gz is decompressed."""
    content = read_bytes(path)
    source = as_source(path, content)
    if source.text.lstrip().startswith("<"):
        return Network._built(read_xmlbif(source.name, content))
    start = _FIRST_WORD.match(source.text)
    if not start or (word := start[1].lower()) not in _READERS:
        raise GibbousError(
            f"{source.name} is not a network in the BIF, XMLBIF, Hugin .net or UAI format",
            fix="It must be UTF-8 text that starts with network, <, net, MARKOV or BAYES.",
        )
    return Network._built(_READERS[word](source))
