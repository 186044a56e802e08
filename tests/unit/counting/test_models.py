import pytest

from pytest_context.counting.models import former_profile_of, profile_of


@pytest.mark.parametrize(
    ("model", "tokenizer", "tool_prompt", "keeps_thinking"),
    [
        ("claude-3-haiku-20240307", "3.0", 264, False),
        ("claude-3-opus-latest", "3.0", 530, False),
        ("claude-3-7-sonnet-20250219", "3.0", 312, False),
        ("claude-sonnet-4-20250514", "3.0", 312, False),
        ("claude-opus-4-1-20250805", "3.0", 312, False),
        ("claude-haiku-4-5-20251001", "3.0", 496, False),
        ("claude-opus-4-5", "3.0", 496, True),
        ("claude-sonnet-4-6", "3.0", 497, True),
        ("claude-opus-4-7", "4.7", 675, True),
        ("claude-opus-4-8", "4.7", 290, True),
        ("claude-haiku-5-5", "4.7", 354, True),
        ("gpt-4o", "o200k", 16, False),
        ("HuggingFaceTB/SmolLM2-360M-Instruct", "3.0", 0, False),
    ],
)
def test_a_name_selects_the_constants(model, tokenizer, tool_prompt, keeps_thinking):
    profile = profile_of(model)
    assert (profile.tokenizer, profile.keeps_thinking) == (tokenizer, keeps_thinking)
    assert profile.framing.tool_prompt == tool_prompt


@pytest.mark.parametrize(
    ("spelling", "model"),
    [
        ("us.anthropic.claude-sonnet-4-5-20250929-v1:0", "claude-sonnet-4-5"),
        ("anthropic.claude-3-5-haiku-20241022-v1:0", "claude-3-5-haiku-latest"),
        ("bedrock/global.anthropic.claude-opus-4-6-v1", "claude-opus-4-6"),
        ("claude-3-5-sonnet-v2@20241022", "claude-3-5-sonnet-latest"),
        ("vertex_ai/claude-sonnet-4@20250514", "claude-sonnet-4-0"),
        ("openrouter/anthropic/claude-opus-4.7", "claude-opus-4-7"),
        ("litellm_proxy/anthropic/claude-4-sonnet-20250514", "claude-sonnet-4-0"),
        ("anthropic:Claude-Haiku-4-5", "claude-haiku-4-5"),
        ("claude-opus-4-6[1m]", "claude-opus-4-6"),
        ("", "claude-sonnet-4-6"),
        ("sonnet", "claude-sonnet-5-6"),
        ("claude-mythos-preview", "claude-mythos-5-2"),
        ("claude-ballad-7", "claude-opus-5-6"),
        ("arn:aws:bedrock:eu-west-1:1:application-inference-profile/x1", "claude-opus-5-6"),
    ],
)
def test_other_spellings_name_the_same_model(spelling, model):
    assert profile_of(spelling) == profile_of(model)


@pytest.mark.parametrize(
    "model",
    [
        *("gpt-4o-mini-2024-07-18", "chatgpt-4o-latest", "gpt-4.1", "gpt-4.5-preview", "GPT-5"),
        *("gpt-5.6-sol", "gpt-6", "o1", "o3-mini", "o4-mini", "codex-mini-latest"),
        *("openai/o3", "openai:gpt-5", "azure/prod-gpt4o", "gpt-41-mini", "ft:gpt-4o:acme::x1"),
        *("gpt-oss:20b", "openai.gpt-oss-120b-1:0", "computer-use-preview"),
    ],
)
def test_openais_models_since_gpt_4o_have_its_tokenizer(model):
    assert profile_of(model).tokenizer == "o200k"
    assert former_profile_of(model) == profile_of("some other model")


@pytest.mark.parametrize(
    "model",
    [
        *("gpt-4", "gpt-4-turbo", "gpt-4-0613", "gpt-4-1106-preview", "gpt-35-turbo", "gpt2"),
        *("gpt-3.5-turbo", "EleutherAI/gpt-j-6b", "cerebras-gpt-6.7b", "marco-o1", "olmo3"),
        *("gemini-2.5-pro", "claude-opus-4-7"),
    ],
)
def test_no_other_model_is_taken_for_one_of_them(model):
    assert profile_of(model).tokenizer != "o200k"
    assert former_profile_of(model) == profile_of(model)
