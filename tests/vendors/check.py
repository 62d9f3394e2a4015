"""Holds each of our declarations against every header that has its counterpart."""
import re
from collections import Counter, defaultdict

from clang.cindex import TypeKind

import declarations
import headers
import names
from comparison import Comparison
from parsing import ROOT, Source


def read_headers(entry, constants=(), types=()):
    options = [f"-I{folder}" for folder in entry.folders]
    source = Source(ROOT / "vendor.c", entry.text, options, list(constants), list(types))
    errors = source.errors if entry in headers.PACKAGED else source.fatal
    assert not errors, (f"the headers of {entry.title} cannot be read", errors[:3])
    return source


class Check:
    """Gives `faults`, how many declarations each entry of headers `checked`, and by reason the
    names that are `unpackaged`. `texts` has the text of each file to search."""

    def __init__(self, texts):
        self.faults, self.checked, self.unpackaged = [], Counter(), defaultdict(set)
        self.comparison = Comparison()
        found = declarations.find(texts)
        constants = {name for each in found if each.value is not None for name in each.theirs}
        types = {name for each in found if each.value is None for name in each.theirs}
        self.sources = {entry.title: read_headers(entry, constants, types)
                        for entry in headers.PACKAGED + headers.from_sources()}

        unmatched = [each for each in found if not self.compare(each)]
        unmatched = [each for each in unmatched if each.key not in self.comparison.reached]

        # A member of a table of functions is excused with the row that names its function.
        keys = {each.key for each in unmatched if self.excuse(each) and each.key}
        self.faults += (f"{each.file}: {each.name}: is checked against no header; see "
                        "\"Vendors' declarations\" in docs/testing.md"
                        for each in unmatched if each.key not in keys and not self.excuse(each))

    def compare(self, ours):
        """False if no header has a counterpart."""
        matched = False
        for title, source in self.sources.items():
            for name in ours.theirs:
                differences = self.differences(ours, name, source)
                if differences is not None:
                    matched = True
                    self.checked[title] += 1
                    self.faults += (f"{ours.file}: {ours.name}: {text} ({title})"
                                    for text in differences)
        if matched and ours.key:
            self.comparison.reached.add(ours.key)
        return matched

    def differences(self, ours, name, source):
        if ours.value is not None and name in source.values:
            theirs = source.values[name]
            return [f"is {ours.value}, and {name} is {theirs}"] * (ours.value != theirs)
        theirs = source.types.get(name)
        if not ours.type or not theirs:
            return None
        if ours.type.kind == TypeKind.FUNCTIONPROTO:
            theirs = declarations.function_type(theirs) or theirs
        elif theirs.kind == TypeKind.RECORD and theirs.get_size() < 0:
            return None
        return list(self.comparison.types(ours.type, theirs))

    def excuse(self, ours):
        for reason, pattern in names.UNPACKAGED.items():
            if re.fullmatch(pattern, ours.name):
                self.unpackaged[reason].add(ours.name)
                return True
        return False
