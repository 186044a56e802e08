"""The offline estimate."""


class Estimator:
    source = "estimated"

    def count(self, text: str, model: str) -> float:
        return len(text.encode("utf-8", "replace")) / 3.6
