#!/bin/sh
# Serve SmolLM2 behind the Anthropic Messages API, on loopback. Ctrl-C stops it.
#
#     serve.sh [360M|135M]
#
# The first run installs llama.cpp and downloads the model, into the user's cache folder.
set -eu

size=${1:-360M}
case $size in
    360M) port=18731 ;;
    135M) port=18732 ;;
    *) echo "usage: $0 [360M|135M]" >&2; exit 2 ;;
esac

here=$(cd "$(dirname "$0")" && pwd)
cache=${XDG_CACHE_HOME:-$HOME/.cache}/magallanes
server=$cache/llama.cpp/bin/llama-server
weights=$cache/SmolLM2-$size-Instruct.gguf
mkdir -p "$cache"

if [ ! -x "$server" ]; then
    if ! command -v micromamba >/dev/null; then
        echo "$0 installs llama.cpp with micromamba, which is not on PATH." >&2
        echo "Install it (https://mamba.readthedocs.io), then run this again." >&2
        exit 1
    fi
    micromamba create --yes --quiet --prefix "$cache/llama.cpp" \
        --override-channels --channel conda-forge 'llama.cpp=9222=cpu*'
fi

if [ ! -f "$weights" ]; then
    python3 -m venv "$cache/converter"
    "$cache/converter/bin/pip" install --quiet --disable-pip-version-check \
        gguf huggingface_hub numpy safetensors
    "$cache/converter/bin/python" "$here/convert.py" "HuggingFaceTB/SmolLM2-$size-Instruct" "$weights"
fi

echo "Serving smollm2-$size on http://127.0.0.1:$port" | tr M m

# The SDK no longer sends a temperature, so it is set here. Passive waiting keeps idle threads
# from spinning. Our template needs the two flags that follow it: it handles prefill itself.
# The attention settings are the quickest that we found for this build, which has no AVX kernels.
# A cache of earlier conversations would make latency depend on what was run before.
OMP_WAIT_POLICY=passive exec "$server" --model "$weights" --host 127.0.0.1 --port "$port" \
    --chat-template-file "$here/chat_template.jinja" --skip-chat-parsing --no-prefill-assistant \
    --flash-attn off --cache-type-k q8_0 --cache-type-v f32 \
    --ctx-size 8192 --parallel 1 --temp 0 --poll 0 --cache-ram 0 --no-ui
