"""The models that Magallanes runs on. All of them speak the Anthropic Messages API."""

from dataclasses import dataclass

from anthropic import Anthropic

# Where local_model/serve.sh listens.
LOCAL_MODELS = {
    "smollm2-360m": "http://127.0.0.1:18731",
    "smollm2-135m": "http://127.0.0.1:18732",
}


@dataclass(frozen=True)
class Model:
    name: str
    client: Anthropic
    chooses_tools: bool
    """False for a model too small to drive a tool loop: it follows a fixed plan."""
    caches: bool = False
    """Whether its requests carry cache breakpoints."""


def connect(name: str) -> Model:
    if name in LOCAL_MODELS:
        client = Anthropic(base_url=LOCAL_MODELS[name], api_key="local")
        return Model(name, client, chooses_tools=False)
    if name.startswith("claude-"):
        return Model(name, Anthropic(), chooses_tools=True, caches=True)
    raise ValueError(f"unknown model {name!r}: use {', '.join(LOCAL_MODELS)} or a claude-* id")
