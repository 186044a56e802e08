"""Import this before an in-process run of pytest, which forgets the modules that it imports.

The SDKs take seconds to import, and NumPy cannot be imported twice.
"""

import anthropic
import genai_prices.data
import numpy
import openai

from tests.support import graphs

KEPT = (
    anthropic.Anthropic(api_key="unused").messages,
    openai,
    numpy,
    graphs,
    genai_prices,
)
