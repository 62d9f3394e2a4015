"""The manual as data: its pages, the programs' help texts, and the examples in both."""
import re
import subprocess
import textwrap

from harness import GPUREEL, ROOT

PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]

# A man page's blocks name no language.
MAN_LANGUAGES = {"gpureel.1": "sh", "gpureel.3": "c", "gpureeld.conf.5": "ini", "gpureeld.8": "sh"}

BLOCK = re.compile(r"^ *```(\w*)\n(.*?)^ *```$", re.DOTALL | re.MULTILINE)


def help_text(*verb):
    return subprocess.check_output([GPUREEL, *verb, "--help"], text=True)


def verbs():
    listed = re.search(r"Verbs:\n(.*?)\n\n", help_text(), re.DOTALL)[1]
    return {line.split()[0] for line in listed.splitlines()}


def sources():
    """The names of the pages that have examples, and of the help texts."""
    pages = [str(page.relative_to(ROOT)) for page in [*PAGES, *sorted(ROOT.glob("docs/man/*.scd"))]]
    return [*filter(examples, pages), "--help", *(f"{verb} --help" for verb in sorted(verbs()))]


def examples(source):
    """The (language, text) of each, in order."""
    if source.endswith("--help"):
        text = re.search(r"Example:\n((?:  .*\n)+)", help_text(*source.split()[:-1]))[1]
        return [("sh", textwrap.dedent(text))]
    page = ROOT / source
    if page.suffix == ".md":
        return BLOCK.findall(page.read_text())
    section = page.read_text().partition("\n# EXAMPLE")[2]
    return [(MAN_LANGUAGES[page.stem], text) for _, text in BLOCK.findall(section)]


def prose(page):
    return BLOCK.sub("", page.read_text())


def anchors(page):
    headings = re.findall(r"^#+ (.*)", prose(page), re.MULTILINE)
    return {re.sub(r"[^-\w ]", "", heading.lower()).replace(" ", "-") for heading in headings}


def output(*command, **options):
    return subprocess.check_output(command, text=True, **options)


def options_of(*command):
    columns = re.findall(r"^  (-.*?)(?:  |$)", output(*command, "--help"), re.MULTILINE)
    return set(re.findall(r"(?<!\S)-[-\w]+", " ".join(columns)))
