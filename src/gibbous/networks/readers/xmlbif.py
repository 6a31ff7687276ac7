"""XMLBIF 0.3, and the tags that version 0.2 had in their place."""

from __future__ import annotations

from xml.etree.ElementTree import Element, ParseError

from defusedxml import DefusedXmlException, ElementTree

from gibbous.errors import GibbousError
from gibbous.networks.building import Builder
from gibbous.networks.variables import Variables


def read_xmlbif(name: str, content: bytes) -> Builder:
    try:
        return _network(ElementTree.fromstring(content.lstrip()))
    except DefusedXmlException:
        raise GibbousError(f"{name} declares XML entities, which are not expanded") from None
    except (ParseError, LookupError, ValueError) as error:
        raise GibbousError(f"{name} is not well-formed XML: {error}") from None
    except GibbousError as error:
        raise GibbousError(f"{name}: {error}") from None


def _tagged(parent: Element, *tags: str) -> list[Element]:
    return [child for child in parent if child.tag.rpartition("}")[2].upper() in tags]


def _texts(parent: Element, *tags: str) -> list[str]:
    return [(child.text or "").strip() for child in _tagged(parent, *tags)]


def _text(parent: Element, tag: str) -> str:
    if len(texts := _texts(parent, tag)) != 1:
        raise GibbousError(f"a {parent.tag} needs one {tag}, and has {len(texts)}")
    return texts[0]


def _network(root: Element) -> Builder:
    if len(networks := _tagged(root, "NETWORK")) != 1:
        raise GibbousError(f"XMLBIF has one NETWORK inside BIF, and this has {len(networks)}")
    declared = []
    for variable in _tagged(networks[0], "VARIABLE"):
        name = _text(variable, "NAME")
        kind = {key.upper(): text for key, text in variable.items()}.get("TYPE", "").lower()
        if kind in ("decision", "utility"):
            raise GibbousError(f"only chance nodes can be read, and {name} is a {kind} node")
        declared.append((name, _texts(variable, "OUTCOME", "VALUE")))
    builder = Builder(Variables(declared))
    for definition in _tagged(networks[0], "DEFINITION", "PROBABILITY"):
        names = [*_texts(definition, "GIVEN"), _text(definition, "FOR")]
        numbers = _text(definition, "TABLE").replace(",", " ").split()
        builder.add_conditional([builder.variables.number(name) for name in names], numbers)
    builder.require_conditionals()
    return builder
