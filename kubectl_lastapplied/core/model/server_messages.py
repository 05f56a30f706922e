"""The API server's English that we have to recognise, because no code or reason tells as much."""

import re

from kubectl_lastapplied.core.model.regex import regex

# A patch that does not decode is answered with the whole patched object, Secret values included.
QUOTED_OBJECT = regex(r'^.*?patch: Invalid value: "(?:[^"\\]|\\.)*+": ', re.DOTALL)
# The server prints the whole value that it refuses, which may take thousands of characters.
REFUSED_VALUE = regex(r"\AInvalid value: .*: (?=[^:]*\Z)", re.DOTALL)

MAY_NOT_UPDATE = regex(r"cannot (patch|update) resource")
LACKS_A_RIGHT = regex(r"cannot \w+ resource|not currently held")
DENIAL = regex(r'admission webhook ".*?" denied the request|AdmissionPolicy .* denied request')
WEBHOOK_DOWN = regex(r'failed calling webhook "(.*?)"')
CONVERSION_DOWN = regex(r"conversion webhook for (.*?)/\S*, Kind=(\w+) failed")
MISSING = regex(r'"[^"]*" not found')
POD_SECURITY = regex("PodSecurity")
LIMITS = {("", "ResourceQuota"): regex("quota"), ("", "LimitRange"): regex(" per ")}

UNKNOWN_FIELD = regex("strict decoding error")
VERSION_CLASH = regex("field not declared in schema")
FINAL = regex(
    rf"failed to create typed (patch|live) object|request is too large|{VERSION_CLASH.pattern}"
    rf"|failed calling webhook|admission webhook .{{1,300}} denied the request"
)
"""Refusals that come with a status of 429 or more, though asking again would not help."""

IMMUTABLE = regex(
    r"immutable|may not change|may not be (changed|updated)|can ?not (be )?change"
    r"|updates to .* are forbidden"
)
MUTABLE_FIELDS = regex(r"fields other than(.*)")
LISTED_FIELD = regex(r"(?:'|`spec\.)([A-Za-z]+(?:\[\*\]\.[A-Za-z]+)?)['`]")

# Only wordings that mean "these exclude each other". A range or a format never matches.
DEPENDS_ON_SIBLING = regex(
    r"(may not be (specified|used|set) when|only allowed for|can only be set when)\b(?P<rest>.*)"
)
ONE_OF_SIBLINGS = regex(r"may not specify more than 1 \w+ type")
ONE_OF_CHILDREN = regex(r"may not have more than one field specified")
