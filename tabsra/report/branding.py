"""What a bank adds to its reports: a logo, templates of its own, and a signature."""

import base64
import io
import mimetypes
import os
from dataclasses import dataclass, field
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from jinja2 import TemplateSyntaxError

from tabsra.config import Project
from tabsra.core.errors import InputError, did_you_mean
from tabsra.core.files import sha256_of
from tabsra.report.environment import environment

CERTIFICATE_PASSWORD = "TABSRA_CERT_PASSWORD"


@dataclass(frozen=True, repr=False)
class Branding:
    """Read before a run starts, so that a fault in it costs no training."""

    logo: str = ""
    templates: dict[str, str] = field(default_factory=dict)
    signer: Any = None

    @classmethod
    def of(cls, project: Project, folder: Path) -> "Branding":
        """Load what the project's `card` section names."""
        card = project.card
        try:
            return cls(
                logo=_logo(folder / card.logo) if card.logo else "",
                templates=_templates(folder / card.templates) if card.templates else {},
                signer=_signer(folder / card.certificate) if card.certificate else None,
            )
        except OSError as error:
            raise InputError(f"Cannot read {error.filename}: {error.strerror}.") from error

    @property
    def sha256(self) -> str:
        """A hash that changes whenever the reports would."""
        certificate = self.signer and self.signer.signing_cert.sha256.hex()
        return sha256_of([self.logo, self.templates, certificate])

    def signed(self, pdf: bytes) -> bytes:
        """Add an invisible PAdES signature, if there is a certificate. It keeps PDF/A valid."""
        if self.signer is None:
            return pdf
        from pyhanko.pdf_utils.incremental_writer import IncrementalPdfFileWriter
        from pyhanko.sign import fields, signers

        _require_valid(self.signer)  # again, as training may have taken hours
        about = signers.PdfSignatureMetadata("Issuer", subfilter=fields.SigSeedSubFilter.PADES)
        signed = signers.sign_pdf(IncrementalPdfFileWriter(io.BytesIO(pdf)), about, self.signer)
        return bytes(signed.getvalue())


def _logo(path: Path) -> str:
    kind = mimetypes.guess_type(path)[0]
    if kind not in ("image/svg+xml", "image/png", "image/jpeg"):
        raise InputError(f"The logo {path} must be an SVG, PNG or JPEG file.")
    return f"data:{kind};base64,{base64.b64encode(path.read_bytes()).decode()}"


def _templates(folder: Path) -> dict[str, str]:
    jinja, found = environment({}), {}
    for path in sorted(p for p in folder.rglob("*") if p.suffix in (".j2", ".css")):
        name = path.relative_to(folder).as_posix()
        if name not in (known := jinja.list_templates()):
            raise InputError(f"{path} replaces no built-in template.{did_you_mean(name, known)}")
        try:
            found[name] = path.read_text(encoding="utf-8")
            jinja.parse(found[name])
        except (TemplateSyntaxError, UnicodeError) as error:
            line = getattr(error, "lineno", 1)
            raise InputError(f"{path} is no valid template, at line {line}: {error}") from error
    if not found:
        raise InputError(f"`card.templates` names {folder}, which holds no template.")
    return found


def _signer(path: Path) -> Any:
    try:
        from pyhanko.sign.signers import SimpleSigner
    except ImportError as error:
        raise InputError("`card.certificate` needs tabsra's `signing` extra.") from error
    password = os.environ.get(CERTIFICATE_PASSWORD, "").encode() or None
    try:
        signer = SimpleSigner.load_pkcs12_data(path.read_bytes(), (), passphrase=password)
    except ValueError as error:
        raise InputError(
            f"{path} is no PKCS #12 file, or {CERTIFICATE_PASSWORD} is wrong."
        ) from error
    _require_valid(signer)
    return signer


def _require_valid(signer: Any) -> None:
    start, end = signer.signing_cert.not_valid_before, signer.signing_cert.not_valid_after
    if not start <= (now := datetime.now(UTC)) <= end:
        fault, time = ("expired on", end) if now > end else ("is not valid before", start)
        raise InputError(
            f"The certificate in `card.certificate` {fault} {time:%Y-%m-%d at %H:%M} UTC. "
            "Name a valid one, or remove the key to leave reports unsigned."
        )
