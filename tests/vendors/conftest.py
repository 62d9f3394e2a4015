"""Runs the check once, and ends with what it has covered."""
import textwrap

import pytest

import declarations
import names
from check import Check
from parsing import ROOT

SUMMARY = []


@pytest.fixture(scope="session")
def texts():
    return {file: (ROOT / file).read_text() for file in declarations.files()}


@pytest.fixture(scope="session")
def check(texts):
    result = Check(texts)
    SUMMARY.append("Compared: " + ", ".join(
        f"{count} with {title}" for title, count in result.checked.items()) + ".")
    SUMMARY.append("Not checked, since no package has their headers:")
    for reason, found in result.unpackaged.items():
        SUMMARY.append(f"  {reason}:")
        SUMMARY.append(textwrap.indent(textwrap.fill(" ".join(sorted(found)), 96), "    "))
    SUMMARY.append("  amdgpu's gpu_metrics: versions " + ", ".join(
        "%d.%d" % version for version in names.UNPACKAGED_AMD_TABLES))
    return result


def pytest_terminal_summary(terminalreporter):
    for line in SUMMARY:
        terminalreporter.write_line(line)
