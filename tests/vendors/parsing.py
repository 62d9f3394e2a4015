"""Reads C with libclang."""
from pathlib import Path

from clang import cindex
from clang.cindex import CursorKind, Diagnostic

ROOT = Path(__file__).resolve().parents[2]

cindex.Config.set_library_file("libclang-14.so.1")
INDEX = cindex.Index.create()
OPTIONS = ["-xc", "-std=gnu11", "-D_GNU_SOURCE", "-w", "-ferror-limit=0", "-fno-spell-checking"]


class Source:
    """A text, with the expressions `constants` and `types` evaluated at its end.

    `values` and `types` hold those that mean something there, and `errors` the text's own errors,
    of which the `fatal` ones have ended the reading.
    """

    def __init__(self, path, text, options, constants=(), types=(), other_texts=()):
        asked = [*constants, *types]
        probes = [f"enum {{ probe_{number} = (long long)({expression}) }};"
                  if number < len(constants) else f"__typeof__({expression}) *probe_{number};"
                  for number, expression in enumerate(asked)]
        first = text.count("\n") + 2
        texts = dict(other_texts) | {str(path): "\n".join([text, *probes])}
        self.unit = INDEX.parse(str(path), OPTIONS + options, list(texts.items()))

        def is_probe(location):
            return str(location.file) == str(path) and location.line >= first

        errors = [error for error in self.unit.diagnostics if error.severity >= Diagnostic.Error]
        self.errors = [str(error) for error in errors if not is_probe(error.location)]
        self.fatal = [str(error) for error in errors if error.severity == Diagnostic.Fatal]
        failed = {error.location.line for error in errors if is_probe(error.location)}

        self.cursors, self.values, self.types = [], {}, {}
        for cursor in self.unit.cursor.get_children():
            if not is_probe(cursor.location):
                if str(cursor.location.file) == str(path):
                    self.cursors.append(cursor)
            elif cursor.location.line not in failed:
                expression = asked[cursor.location.line - first]
                if cursor.kind == CursorKind.ENUM_DECL:
                    self.values[expression] = next(cursor.get_children()).enum_value
                elif cursor.kind == CursorKind.VAR_DECL:
                    self.types[expression] = cursor.type.get_canonical().get_pointee()


def place(cursor):
    """Where something is declared: the same in every file that includes it."""
    return str(cursor.location.file), cursor.location.offset, cursor.spelling


def record_name(kind):
    """A structure's tag, else the name of its typedef."""
    return kind.get_declaration().spelling or kind.spelling.removeprefix("const ")
