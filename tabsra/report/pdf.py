"""The one place that runs WeasyPrint: evidence in, tagged PDF/A-3 out."""

import json
import logging
import re
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import datetime
from pathlib import Path
from typing import Any

from tabsra.core.errors import InputError
from tabsra.report.branding import Branding
from tabsra.report.evidence import EVIDENCE, Evidence
from tabsra.report.page import filler

_OPTIONS = {"pdf_variant": "pdf/a-3a"}


def write_report(evidence: str, path: Path, branding: Branding | None = None) -> None:
    """Render evidence, and attach it. Unsigned, the same evidence gives the same bytes."""
    branding, facts = branding or Branding(), json.loads(evidence)
    html, created = _html(facts, branding), datetime.fromisoformat(facts["created"])
    with _missing_characters() as missing:
        pdf = _pdf(html, evidence, created)
    if missing:  # an empty box would hide a name, and break PDF/A
        pdf = _pdf(html.translate({code: f"[U+{code:04X}]" for code in missing}), evidence, created)
    path.write_bytes(branding.signed(pdf))


def write_with_evidence(path: Path, evidence: Evidence, branding: Branding) -> None:
    """Write the evidence as a file, and beside it the PDF that is rendered from that very text."""
    text = evidence.text()
    path.with_name(EVIDENCE).write_text(text, encoding="utf-8")
    write_report(text, path, branding)


def _html(facts: dict[str, Any], branding: Branding) -> str:
    """Fill the template, with as much detail on page one as fits there."""
    fill = filler(facts, branding.templates, branding.logo)
    most = 2 + sum(c["status"] != "pass" or c["note"] for c in facts.get("checks", ()))
    fits = (n for n in range(most) if len(_layout(fill(squeeze=n, page_one_only=True)).pages) < 2)
    return fill(squeeze=next(fits, most), page_one_only=False)


def _pdf(html: str, evidence: str, created: datetime) -> bytes:
    attachment = _weasyprint().Attachment(
        string=evidence.encode(),
        name=EVIDENCE,
        description="The figures from which this document was rendered",
        relationship="Data",
        created=created,
        modified=created,
    )
    return bytes(_layout(html).write_pdf(attachments=[attachment], **_OPTIONS))


def _layout(html: str) -> Any:
    weasyprint = _weasyprint()
    # The default fetcher would read local files and the network.
    fetcher = weasyprint.urls.URLFetcher(allowed_protocols={"data"})
    return weasyprint.HTML(string=html, url_fetcher=fetcher).render(**_OPTIONS)


def _weasyprint() -> Any:
    try:
        import weasyprint.urls
    except OSError as error:
        raise InputError(
            "PDFs need Pango. On Debian or Ubuntu: sudo apt-get install libpango-1.0-0 "
            "libpangoft2-1.0-0 libharfbuzz-subset0 fonts-dejavu-core; on macOS: brew install pango"
        ) from error
    return weasyprint


@contextmanager
def _missing_characters() -> Iterator[set[int]]:
    """Collect the characters that no installed font has. WeasyPrint only logs them."""
    missing: set[int] = set()

    def collect(record: logging.LogRecord) -> bool:
        if is_missing := ".notdef" in (message := record.getMessage()):
            missing.update(int(code, 16) for code in re.findall(r"\(U\+([0-9A-F]+)\)", message))
        return not is_missing

    logger = logging.getLogger("weasyprint")
    logger.addFilter(collect)
    try:
        yield missing
    finally:
        logger.removeFilter(collect)
