"""A fake that shares the product's declarations agrees with the product's mistakes."""
import re

from harness import ROOT

FAKES = ROOT / "tests/fakes"
PLUMBING = ROOT / "proto/base"  # clocks and arrays; nothing of a vendor's


def test_fakes_include_no_header_of_the_product():
    included = {(str(source.relative_to(ROOT)), (folder / name).resolve())
                for source in FAKES.rglob("*.[ch]")
                for name in re.findall(r'#\s*include\s*["<](.*?)[">]', source.read_text())
                for folder in (source.parent, ROOT, ROOT / "libclient/include")
                if (folder / name).is_file()}
    assert included
    assert not [(source, header) for source, header in included
                if not header.is_relative_to(FAKES) and not header.is_relative_to(PLUMBING)]
