import datetime
import json
import os
import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pdfplumber
import pypdf
import pytest
from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import rsa
from cryptography.hazmat.primitives.serialization import pkcs12
from hypothesis import given
from hypothesis import strategies as st

from tabsra import InputError
from tabsra.config.operations import Source
from tabsra.registry.events import Approved
from tabsra.report.branding import Branding
from tabsra.report.environment import Axis
from tabsra.report.pdf import write_report
from tabsra.workflows.approve import decide
from tabsra.workflows.explain import write_case_sheet
from tabsra.workflows.workspace import Workspace
from tests.support import (
    ROOT,
    amend,
    applicants,
    program,
    train,
    with_outcome,
    write_project,
)

ODD = [
    "w" * 90,
    "<b>bold</b>",
    "$x$ & {{ 7*7 }}",
    "Доход",
    "الدخل",
    "收入\U000f0000",
    "A/B",
    "2024",
]


def text_of(path, page=None):
    pages = pypdf.PdfReader(path).pages
    return " ".join(
        " ".join(p.extract_text() for p in (pages if page is None else [pages[page]])).split()
    )


def case_sheet(space, id="C0-000003"):
    return write_case_sheet(space, Source(path=str(space.folder / "data.csv")), id, 1)[1]


@pytest.fixture(scope="module")
def awkward(tmp_path_factory):
    """A wide table with long names, markup and other scripts, and many findings."""
    frame, rng = applicants(3000), np.random.default_rng(2)
    odd = pd.DataFrame(
        rng.normal(size=(3000, 100)), columns=[*ODD, *(f"column {i}" for i in range(92))]
    )
    odd[ODD[0]] = np.where(odd[ODD[0]] > 0, "v" * 120, "<i>short</i>")
    risk = odd[ODD[1:]].sum(axis=1) + 2 * (odd[ODD[0]] == "v" * 120) + 2 * (frame["sex"] == "F") - 3
    frame = with_outcome(pd.concat([frame, odd], axis=1), risk).assign(**{"p" * 80: frame["sex"]})
    card = {
        "purpose": "<script>x</script> " + "long " * 900,
        "owner": "o" * 300,
        "oversight": "o " * 900,
    }
    project = write_project(
        tmp_path_factory.mktemp("awkward"),
        frame,
        name="N" * 100,
        id="case",
        protected=["sex"],
        card=card,
    )
    train(project)
    return Workspace.open(project)


def with_certificate(space, start, end):
    key = rsa.generate_private_key(65537, 2048)
    name = x509.Name([x509.NameAttribute(x509.NameOID.COMMON_NAME, "Test issuer")])
    issued = x509.CertificateBuilder(name, name, key.public_key(), 1, start, end).sign(
        key, hashes.SHA256()
    )
    locked = serialization.BestAvailableEncryption(b"secret")
    (space.folder / "c.p12").write_bytes(
        pkcs12.serialize_key_and_certificates(b"c", key, issued, None, locked)
    )
    return amend(space, card={"certificate": "c.p12"})


@pytest.fixture
def certificate(space, monkeypatch):
    monkeypatch.setenv("TABSRA_CERT_PASSWORD", "secret")
    now, day = datetime.datetime.now(datetime.UTC), datetime.timedelta(1)
    return with_certificate(space, now - day, now + day)


def test_page_one_stands_alone_and_the_card_can_be_navigated(space):
    outcome = train(space.path)
    reader, first = pypdf.PdfReader(outcome.report), text_of(outcome.report, 0)
    for words in (
        "Verdict",
        "Version 1",
        "not provided",
        "adverse",
        "logistic regression",
        *(c.title for c in outcome.findings),
    ):
        assert words in first
    assert 12 <= len(reader.pages) <= 20
    assert reader.attachments["evidence.json"] == [outcome.evidence.read_bytes()]
    assert "/StructTreeRoot" in reader.root_object
    bookmark = next(
        item for item in reader.outline if not isinstance(item, list) and "Audits" in item.title
    )
    page = reader.get_destination_page_number(bookmark) + 1
    assert re.search(rf"Audits ?\.+ ?{page} ", text_of(outcome.report, 1))
    assert not any(page.images for page in reader.pages)


def test_the_same_evidence_gives_the_same_bytes(space, tmp_path):
    outcome = train(space.path)
    script = "import sys; from pathlib import Path; from tabsra.report.pdf import write_report\n"
    script += "write_report(Path(sys.argv[1]).read_text(), Path(sys.argv[2]))"
    subprocess.run(
        [sys.executable, "-c", script, outcome.evidence, tmp_path / "again.pdf"], check=True
    )
    assert (tmp_path / "again.pdf").read_bytes() == outcome.report.read_bytes()


def test_all_text_lies_inside_the_page_and_stays_text(awkward):
    card, sheet = train(awkward.path).report, case_sheet(awkward)
    for path in (card, sheet):
        with pdfplumber.open(path) as pdf:
            for page in pdf.pages:
                printed = [c for c in page.chars if c["text"].strip()]
                assert all(46 < c["x0"] <= c["x1"] < page.width - 46 for c in printed), page
                assert all(15 < c["top"] <= c["bottom"] < page.height - 15 for c in printed), page
    assert "Contents" in text_of(card, 1)[:200]
    assert "About your application" in text_of(sheet, 1)[:200]
    for words in ("<b>bold</b>", "{{ 7*7 }}", "<script>x</script>", "Доход", "[U+F0000]"):
        assert words in text_of(card)


def test_the_case_sheet_gives_the_decision_its_reasons_and_a_way_out(space, tabsra):
    tabsra(
        "score",
        space.path,
        space.folder / "data.csv",
        "--out",
        space.folder / "s.csv",
        "--version",
        1,
    )
    case = (
        pd.read_csv(space.folder / "s.csv")
        .query("decision == 'decline'")
        .nsmallest(30, "score")
        .iloc[-1]
    )
    _, output, _ = tabsra(
        "explain",
        space.path,
        space.folder / "data.csv",
        "--id",
        case["case"],
        "--version",
        1,
        "--json",
    )
    path = json.loads(output)["report"]
    for words in (
        "Decision: decline",
        f"{case['score']:.1%}",
        f"1. {case['reason_1']}",
        "and is approved",
        "candidate",
    ):
        assert words in text_of(path)
    notice = text_of(path, 1)
    assert f"1. {case['reason_1']}" in notice
    assert not re.search(r"(?i)point|odds|score|%|_|\bbad\b", notice)
    assert Path(path).stat().st_mode & 0o077 == 0


def test_verapdf_passes_each_document_signed_and_unsigned(space, awkward, request):
    from pyhanko.pdf_utils.reader import PdfFileReader
    from pyhanko.sign.validation import validate_pdf_signature
    from pyhanko_certvalidator import ValidationContext

    verapdf = program("verapdf", ROOT / ".cache/verapdf/bin")
    unsigned = [
        train(space.path).report,
        train(awkward.path).report,
        case_sheet(space),
        case_sheet(awkward),
    ]
    signing = request.getfixturevalue("certificate")
    signed = [
        train(signing.path).report,
        case_sheet(signing, "C0-000004"),
        decide(signing, Approved, 1, "validator", "ok", True).sign_off,
    ]
    environment = os.environ | {"PATH": str(Path(verapdf).parent) + os.pathsep + os.environ["PATH"]}
    done = subprocess.run(
        [verapdf, "--format", "text", "-v", "-f", "3a", *unsigned, *signed],
        capture_output=True,
        text=True,
        env=environment,
    )
    assert [line.split()[0] for line in done.stdout.splitlines()] == ["PASS"] * 7, done.stdout
    for path in signed:
        with path.open("rb") as file:
            (signature,) = PdfFileReader(file).embedded_signatures
            status = validate_pdf_signature(signature, ValidationContext([signature.signer_cert]))
        assert (status.intact, status.valid) == (True, True)


def test_a_wrong_password_is_refused_before_training(certificate, monkeypatch):
    monkeypatch.setenv("TABSRA_CERT_PASSWORD", "wrong")
    with pytest.raises(InputError, match="TABSRA_CERT_PASSWORD is wrong"):
        train(certificate.path)


@pytest.mark.parametrize(
    ("year", "fault"), [(2020, "expired on 2021-03-04"), (2120, "not valid before 2120-03-04")]
)
def test_a_certificate_out_of_its_dates_signs_nothing(certificate, monkeypatch, year, fault):
    dates = (datetime.datetime(year + n, 3, 4) for n in (0, 1))
    space = with_certificate(certificate, *dates)
    monkeypatch.setattr("tabsra.model.adapter.GlassBox.fit", lambda *_: pytest.fail("it trained"))
    before = space.registry.history().entries
    with pytest.raises(InputError, match=fault):
        train(space.path)
    with pytest.raises(InputError, match=fault):
        decide(space, Approved, 1, "validator", "sound", True)
    with pytest.raises(InputError, match=fault):
        case_sheet(space)
    assert space.registry.history().entries == before


def test_a_certificate_that_expires_during_a_run_signs_nothing(certificate, monkeypatch):
    class NextWeek(datetime.datetime):
        @classmethod
        def now(cls, zone):
            return super().now(zone) + datetime.timedelta(7)

    look = Branding.of(certificate.project, certificate.folder)
    monkeypatch.setattr("tabsra.report.branding.datetime", NextWeek)
    with pytest.raises(InputError, match="expired on"):
        look.signed(b"%PDF")


def test_a_bank_overrides_the_logo_and_a_section_but_reads_no_file(space, tmp_path):
    evidence = train(space.path).evidence.read_text()
    (space.folder / "own/card").mkdir(parents=True)
    (space.folder / "logo.svg").write_text(
        '<svg xmlns="http://www.w3.org/2000/svg" width="90" height="20">'
        '<text y="15">BANKMARK</text></svg>'
    )
    own = "<p>House rules for version {{ version }}</p>"
    own += f'<link rel="attachment" href="{space.path.as_uri()}">'
    (space.folder / "own/card/limits.html.j2").write_text(own)
    project = amend(space, card={"logo": "logo.svg", "templates": "own"}).project
    write_report(evidence, tmp_path / "card.pdf", Branding.of(project, space.folder))
    assert "BANKMARK" in text_of(tmp_path / "card.pdf", 0)
    assert "House rules for version 1" in text_of(tmp_path / "card.pdf")
    assert list(pypdf.PdfReader(tmp_path / "card.pdf").attachments) == ["evidence.json"]
    (space.folder / "own/card/limit.html.j2").touch()
    with pytest.raises(InputError, match=r"Did you mean 'card/limits\.html\.j2'"):
        Branding.of(project, space.folder)


@given(st.lists(st.floats(-1e12, 1e12), min_size=1, max_size=5))
def test_an_axis_holds_its_values_and_has_a_few_ticks(values):
    axis = Axis.over(values)
    assert all(0 <= axis(value) <= 100 for value in values)
    assert 1 <= len(axis.ticks(5)) <= 5
