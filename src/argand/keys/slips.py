"""Advice on a line that TOML refuses: the slips that editors, web pages and other languages lead to."""

import re
import unicodedata

_LONGEST = 1000  # characters of a line that are looked at
_TEXT_OR_COMMENT = re.compile(r""""[^"]*"|'[^']*'|#.*""")
_ADVICE = {  # the first that fits; {0} is the pattern's group
    r"^\s*```": "Delete the lines with ```, which are not part of a run file.",
    r"^\{\\rtf": "This is rich text: save the file as plain text.",
    r"([“”„‘’«»])": 'Type a straight quote, ", in place of {0}.',
    r"([−–—‐‑])": "Type a plain minus sign, -, in place of {0}.",
    r"(?:^|[{,])\s*(\w*[^\W\x00-\x7f]\w*)\s*=": 'TOML needs quotes around such a name, as in "{0}" = 1.',
    r"^\s*([\w-]+)\s*:": "Write {0} = …, with an equals sign.",
    r"=\s*$": "The value is missing.",
    r"^\s*[%!]|//|;": "A comment begins with #, and a line needs no semicolon.",
    r"\{[^}]*$": "Keep a table in braces on one line.",
    r"=\s*((?i:true|false))\s*$(?<!true)(?<!false)": "Write {0} in lower case.",
    r"=\s*[-+]?\d+,\d+\s*$": "A number has a decimal point and no comma, and a list has square brackets.",
    r"=\s*(\(?\d+\s*[,x× ]\s*\d|\[\s*\d+\s+\d)": "Write a list with square brackets and commas, as in [8, 8, 8, 4].",
    r"[=,[]\s*[-+]?(\.\d+|\d+\.|0\d+|[\d.]+[dD][-+]?\d+)\s*([],}eE]|$)": "Write numbers as in 0.5, 6.0, 7 or 5e-3.",
    r"=(?:.*[,[])?\s*(?!true|false|inf|nan)([^\W\d]|[-+(\d.][-+\d.eE ]*[ijI*/^])[^=]*$": (
        'Text, formulas and complex numbers need quotes, as in "1+2i".'
    ),
}


def advice(line: str) -> str:
    """How to mend it, or nothing if that is not known."""
    if "\0" in (line := line[:_LONGEST]):
        return "Save the file as UTF-8."
    code = _TEXT_OR_COMMENT.sub(lambda found: "" if found[0][0] == "#" else '""', line)
    for unseen in (character for character in code if not character.isprintable() and character != "\t"):
        name = unicodedata.name(unseen, "control character").lower()
        return f"This line has an invisible {name}, U+{ord(unseen):04X}: delete it, or type a plain space."
    for pattern, sentence in _ADVICE.items():
        if found := re.search(pattern, code):
            return sentence.format(*found.groups())
    return "Between double quotes \\ begins an escape: write paths with /, and formulas without TeX." * ("\\" in line)
