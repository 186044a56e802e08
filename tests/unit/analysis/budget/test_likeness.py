from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from pytest_context.analysis.budget import likeness
from pytest_context.analysis.budget.likeness import rarest, share_held, steady, terms_of


@pytest.mark.parametrize(
    ("varying", "blanked"),
    [
        ("2031-01-09T09:00:01.123456+00:00", "[date]"),
        ("Friday, January 9, 2031", "[date]"),
        ("9 Jan 2031", "[date]"),
        ("09/01/2031", "[date]"),
        ("今天是2031年1月9日。", "今天是[date]。"),
        ("9:05 PM", "[time]"),
        ("0b5fbb2e-6f0c-4d0b-9d53-1c1f5a0e7a11", "[id]"),
        ("run-3fa9c01b", "run-[id]"),
        ("1925715601.25", "[id]"),
        ("toolu_01A09q90qw90lq917835lq9", "toolu_[id]"),
        ("/tmp/pytest-of-me/pytest-12/popen-gw1/test_it0/log.txt", "[folder]/log.txt"),
        ("/private/var/folders/ab/cd_e/T/tmpk2_x9q1z/log.txt", "[folder]/log.txt"),
        (r"C:\Users\me\AppData\Local\Temp\pytest-of-me\pytest-3\test_it0\a", r"[folder]\a"),
        ("/tmp/job-k2x9/log.txt", "[folder]/log.txt"),
        ("sk-ant-" + "api03-abcdefghijklmnop", "[redacted]"),
    ],
)
def test_what_varies_is_blanked(varying, blanked):
    assert steady(f"See {varying} now") == f"See {blanked} now"


def test_the_working_folder_is_blanked():
    assert steady(f"In {Path.cwd()}/src") == "In [folder]/src"


def test_ordinary_text_stays():
    kept = "In 1520, 237 men (3:1) defaced /etc/hosts and/or read_the_long_document at /tmp/a.txt"
    assert steady(kept) == kept


def test_a_text_is_known_by_what_the_others_lack():
    crew, route = map(terms_of, ["Research the crew", "Research the route"])
    samples, later = rarest([crew, route]), terms_of("Find out who the crew were")
    assert (share_held(samples[crew], later), share_held(samples[route], later)) == (0.5, 0)


@given(st.text(), st.text())
def test_a_stored_sample_is_found_in_its_text_however_that_grows(text, more):
    terms = terms_of(text)
    sample = likeness.from_text(likeness.to_text(rarest([terms, terms_of(more)])[terms]))
    assert bool(sample) == bool(terms)
    assert sample <= terms_of(f"{text}\n{more}")
