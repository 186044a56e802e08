"""Made-up secrets, built from pieces so that no scanner takes them for real ones."""

import base64
import json
import random
import string


def noise(length, seed=0, alphabet=string.ascii_letters + string.digits):
    return "".join(random.Random(f"{length} {seed}").choices(alphabet, k=length))


def jwt(seed=0, claims=60):
    parts = [json.dumps({"alg": "HS256"}), json.dumps({"sub": noise(claims, seed)})]
    encoded = [base64.urlsafe_b64encode(part.encode()).decode().rstrip("=") for part in parts]
    return ".".join([*encoded, noise(43, seed)])


def pem(seed=0):
    alphabet = string.ascii_letters + string.digits + "+/"
    body = [*(noise(64, (seed, line), alphabet) for line in range(4)), noise(12, seed)]
    label = "RSA PRIVATE" + " KEY-----"
    return "\n".join([f"-----BEGIN {label}", *body, f"-----END {label}"])


def signed_url(seed=0):
    signature = noise(64, seed, "0123456789abcdef")
    return (
        f"https://files.example/row?X-Amz-Credential={'AK' + 'IA' + 'Q7' * 8}%2F20250101%2Fs3"
        f"&X-Amz-Security-Token={noise(300, seed)}%2B{noise(99, seed)}&X-Amz-Signature={signature}"
    )


def shows_part_of(secret, text):
    return any(secret[start : start + 8] in text for start in range(len(secret) - 7))
