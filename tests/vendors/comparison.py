"""Compares a type of ours with a vendor's, through every pointer, member and parameter."""
import re

from clang.cindex import TypeKind

import names
from parsing import ROOT, place, record_name

SIGNED = {TypeKind.SHORT, TypeKind.INT, TypeKind.LONG, TypeKind.LONGLONG, TypeKind.WCHAR}
UNSIGNED = {TypeKind.USHORT, TypeKind.UINT, TypeKind.ULONG, TypeKind.ULONGLONG}
EITHER_SIGN = {TypeKind.ENUM, TypeKind.BOOL, TypeKind.CHAR_S, TypeKind.CHAR_U, TypeKind.SCHAR,
               TypeKind.UCHAR}


def members(record, base=0):
    """Each member's name, type and offset in bytes. An unnamed one's members stand in its place."""
    for field in record.get_fields():
        kind, offset = field.type.get_canonical(), base + field.get_field_offsetof() // 8
        if field.spelling:
            yield field.spelling, kind, offset
        else:
            yield from members(kind, offset)


def nested_members(record, base=0):
    for name, kind, offset in members(record, base):
        yield name, kind, offset
        if kind.kind == TypeKind.RECORD:
            yield from nested_members(kind, offset)


def same_name(ours, theirs):
    """Case, underscores and the "p" before a pointer's name do not count."""
    def plain(name):
        return re.sub(r"^p+(?=[A-Z])|_", "", name).lower()
    return plain(ours) == plain(theirs) or theirs in names.MEMBERS.get(ours, "").split()


def is_opaque(kind):
    return kind.kind == TypeKind.VOID or kind.kind == TypeKind.RECORD and kind.get_size() < 0


def parameters(function):
    return list(function.argument_types()) if function.kind == TypeKind.FUNCTIONPROTO else []


def element(kind):
    return kind.element_type if kind.kind == TypeKind.CONSTANTARRAY else kind


class Comparison:
    """Each method yields the differences that it finds."""

    def __init__(self):
        self.reached = set()  # the places of our structures, and our function types, as compared
        self.pending = []

    def types(self, ours, theirs):
        ours, theirs = ours.get_canonical(), theirs.get_canonical()
        kinds = {ours.kind, theirs.kind}
        if kinds == {TypeKind.POINTER}:
            yield from self.pointees(ours.get_pointee(), theirs.get_pointee())
        elif kinds <= {TypeKind.FUNCTIONPROTO, TypeKind.FUNCTIONNOPROTO}:
            yield from self.functions(ours, theirs)
        elif kinds == {TypeKind.RECORD}:
            yield from self.records(ours, theirs)
        elif kinds == {TypeKind.CONSTANTARRAY} and ours.element_count == theirs.element_count:
            yield from self.types(ours.element_type, theirs.element_type)
        elif not self.scalars_agree(ours, theirs):
            yield f"{ours.spelling} is not {theirs.spelling}"

    def scalars_agree(self, ours, theirs):
        kinds = {ours.kind, theirs.kind}
        if ours.get_size() != theirs.get_size():
            return False
        if theirs.kind == TypeKind.RECORD:  # a handle, or a union of which we use one member
            return any(not any(self.types(ours, kind)) for _, kind, _ in members(theirs))
        return (len(kinds) == 1 and ours.kind != TypeKind.CONSTANTARRAY
                or kinds <= SIGNED | EITHER_SIGN or kinds <= UNSIGNED | EITHER_SIGN)

    def pointees(self, ours, theirs):
        if is_opaque(ours) or is_opaque(theirs):
            return
        inner = [kind for _, kind, _ in members(theirs)] if theirs.kind == TypeKind.RECORD else []
        if ours.kind != TypeKind.RECORD and len(inner) == 1:
            theirs = element(inner[0])  # as the bytes of a UUID
        yield from self.types(ours, theirs)

    def functions(self, ours, theirs):
        self.reached.add(ours.spelling)
        mine, others = parameters(ours), parameters(theirs)
        if len(mine) != len(others):
            yield f"has {len(mine)} parameters, not {len(others)}"
            return
        yield from (f"result: {text}"
                    for text in self.types(ours.get_result(), theirs.get_result()))
        for number, pair in enumerate(zip(mine, others), 1):
            yield from (f"parameter {number}: {text}" for text in self.types(*pair))

    def records(self, ours, theirs):
        name, their_name = record_name(ours), record_name(theirs)
        by_hand = place(ours.get_declaration())[0].startswith(str(ROOT))
        if not by_hand or (name, their_name) in self.pending + names.CASTS:
            return
        self.pending.append((name, their_name))
        found = [*self.sizes(ours, theirs), *self.layout(ours, theirs, 0)]
        self.pending.pop()
        yield from (f"{name} against {their_name}: {text}" for text in found)

    def sizes(self, ours, theirs):
        name, size, their_size = record_name(ours), ours.get_size(), theirs.get_size()
        *_, (_, last, offset) = members(ours)
        if last.kind == TypeKind.INCOMPLETEARRAY:  # it marks the end, before any padding
            size, (*_, (_, last, offset)) = offset, members(theirs)
            their_size = offset + last.get_size()
        if (size < their_size and not re.fullmatch(names.BEGINNINGS, name)
                or size > their_size and not re.fullmatch(names.ROOMY, name)):
            yield f"has {size} bytes, not {their_size}"

    def layout(self, ours, theirs, base):
        self.reached.add(place(ours.get_declaration()))
        others = list(nested_members(theirs))
        for name, kind, offset in members(ours, base):
            if (kind.kind == TypeKind.INCOMPLETEARRAY or re.fullmatch(
                    names.UNUSED_MEMBERS, f"{record_name(theirs)}.{name}")):
                continue
            named = [(other, at) for label, other, at in others if same_name(name, label)]
            here = [other for other, at in named if at == offset]
            if here and re.fullmatch(names.ROOMY, record_name(ours)):
                yield from (f"{name}: {text}"
                            for text in self.types(element(kind), element(here[0])))
            elif here:
                yield from (f"{name}: {text}" for text in self.types(kind, here[0]))
            elif named:
                yield f"{name} is at {offset}, not {named[0][1]}"
            elif kind.kind == TypeKind.RECORD:
                yield from self.layout(kind, theirs, offset)
            else:
                there = " or ".join(label for label, _, at in others if at == offset) or "nothing"
                yield f"{name} is unknown to the vendor, who has {there} at {offset}"
