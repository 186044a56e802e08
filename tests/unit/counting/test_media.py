import base64
import struct

import pytest
from hypothesis import given
from hypothesis import strategies as st

from pytest_context.content import Media
from pytest_context.counting.media import media_tokens
from pytest_context.counting.models import profile_of


def tokens(kind, data, model="claude-sonnet-4-5"):
    return media_tokens(Media(kind, base64.b64encode(data).decode()), profile_of(model))


def png(width, height):
    return b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR" + struct.pack(">II", width, height)


def webp(chunk, header):
    return b"RIFF\0\0\0\0WEBP" + chunk + bytes(4) + header


IMAGES_600_BY_500 = {
    "png": png(600, 500),
    "gif": b"GIF89a" + struct.pack("<HH", 600, 500),
    "jpeg": b"\xff\xd8\xff\xe1\x03\xea"
    + bytes(1000)
    + b"\xff\xc2\0\x11\x08"
    + struct.pack(">HH", 500, 600),
    "lossy webp": webp(b"VP8 ", bytes(6) + struct.pack("<HH", 600, 500)),
    "lossless webp": webp(b"VP8L", b"/" + struct.pack("<I", 599 | 499 << 14)),
    "extended webp": webp(b"VP8X", bytes(4) + b"\x57\x02\0\xf3\x01\0"),
}


@pytest.mark.parametrize("kind", IMAGES_600_BY_500)
def test_an_image_is_a_token_for_750_pixels(kind):
    assert tokens("image", IMAGES_600_BY_500[kind] + bytes(50)) == 400


def test_a_large_image_is_scaled_down_less_for_newer_models():
    assert tokens("image", png(8000, 6000)) == 1600
    assert tokens("image", png(8000, 6000), "claude-opus-4-7") == 4784
    assert tokens("image", png(3136, 300)) == 314


def test_a_pdf_is_weighed_by_its_pages():
    page = b"<< /Type /Page /Parent 2 0 R >>"
    one = tokens("document", b"%PDF << /Type /Pages >>" + page)
    assert tokens("document", b"%PDF" + page * 7) == 7 * one
    assert tokens("document", b"%PDF << /Linearized 1 /L 9 /N 12 >>") == 12 * one


@given(st.sampled_from(list(IMAGES_600_BY_500.values())), st.integers(0, 40), st.binary())
def test_a_damaged_file_still_weighs_something(image, kept, rest):
    assert tokens("image", image[:kept] + rest) > 0
    assert tokens("document", rest) > 0


@pytest.mark.parametrize("data", ["", "not base64 é", "="])
def test_data_that_cannot_be_decoded_gets_a_guess(data):
    assert media_tokens(Media("image", data), profile_of("")) == 1000
