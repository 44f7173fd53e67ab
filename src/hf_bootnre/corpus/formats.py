"""The text of Markdown, HTML, PDF and Word files. A blank line parts the paragraphs that a format marks."""

import re
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import Any

lazy import bs4
lazy import docx
lazy import pypdf
lazy from markdown_it import MarkdownIt

from hf_bootnre.corpus.files import file_type, open_bytes, read_lines
from hf_bootnre.messages import InputError

_HTML_BLOCK = re.compile(
    r"address|article|aside|blockquote|br|(fig)?caption|d[dt]|div|footer|h[1-6r]|header|li|main|[ou]l|option|p|pre"
    r"|section|table|title|tr"
)


class DamagedFileError(InputError):
    """A PDF, Word or HTML file that its parser cannot open."""


def document_lines(path: Path) -> Iterable[str]:
    """The lines of a document. A file of no known type is read as plain text."""
    if (reader := READERS.get(file_type(path))) is None:
        return read_lines(path)
    try:
        return reader(path).splitlines()
    except ImportError:
        raise InputError(
            f'Reading {path} needs the extra `documents`. In hf-bootnre\'s folder, run: pip install ".[documents]"'
        ) from None
    except InputError:
        raise
    except Exception as error:  # The parsers raise errors of many kinds for damaged files.
        raise DamagedFileError(f"{path} is damaged, or locked with a password ({error}). Save it again.") from None


def _markdown(path: Path) -> str:
    blocks = []
    for token in MarkdownIt("js-default", {"html": True}).parse("".join(read_lines(path))):
        if token.type == "inline":
            pieces = (child for child in token.children or () if child.type != "html_inline")
            blocks.append("".join("\n" if piece.type.endswith("break") else piece.content for piece in pieces))
        else:
            blocks.append(re.sub(r"<[^<>]*>", "", token.content) if token.type == "html_block" else token.content)
    return "\n\n".join(blocks)


def _html(path: Path) -> str:
    with open_bytes(path) as file:
        page = bs4.BeautifulSoup(file.read(), "html.parser")
    parts: list[str] = []
    # A stack, since unclosed tags nest deeper than Python recurses. Plain strings on it are separators.
    stack: list[Any] = [page]
    while stack:
        node = stack.pop()
        if isinstance(node, bs4.Tag):
            if node.name not in ("script", "style", "template", "noscript", "nav", "svg"):
                gap = "\n\n" if _HTML_BLOCK.fullmatch(node.name) else "\t" if node.name in ("td", "th") else ""
                stack += [gap, node.get_text()] if node.name == "pre" else [gap, *reversed(node.contents)]
                parts.append(gap)
        elif type(node) is bs4.NavigableString:
            parts.append(re.sub(r"\s+", " ", node))
        elif type(node) is str:
            parts.append(node)
    return "".join(parts)


def _pdf(path: Path) -> str:
    with open_bytes(path) as file:
        text = "\n".join(page.extract_text().strip() for page in pypdf.PdfReader(file).pages)
    ligatures = {"ﬀ": "ff", "ﬁ": "fi", "ﬂ": "fl", "ﬃ": "ffi", "ﬄ": "ffl"}
    return re.sub("[ﬀ-ﬄ\ud800-\udfff]", lambda match: ligatures.get(match[0], "\ufffd"), text)


def _word(path: Path) -> str:
    with open_bytes(path) as file:
        return "\n\n".join(_word_paragraphs(docx.Document(file).element.body))


def _word_paragraphs(body: Any) -> Iterator[str]:
    # Not `Document.paragraphs`, which leaves out tables, text boxes, content controls and tracked insertions.
    for paragraph in body.xpath(".//w:p[not(ancestor::*[local-name()='Fallback'])]"):
        runs = paragraph.xpath(".//w:r[not(ancestor::w:del or ancestor::w:moveFrom)]")
        yield "".join(run.text for run in runs if next(run.iterancestors(paragraph.tag)) is paragraph)


READERS: dict[str, Callable[[Path], str]] = {
    ".md": _markdown,
    ".markdown": _markdown,
    ".html": _html,
    ".htm": _html,
    ".xhtml": _html,
    ".pdf": _pdf,
    ".docx": _word,
}
