"""Dollars, for each call on its own."""

import pytest

import pytest_context
from pytest_context.counting.cache.rules import rules_of
from pytest_context.counting.prices import PriceList
from pytest_context.exchange import Charge, Terms
from tests.support.cached_agents import tool_loop, trace_of

genai_prices = pytest.importorskip("genai_prices")


def cost(model, *usages):
    log = [
        {
            "request": {"model": model, "messages": [{"role": "user", "content": f"Go {n}."}]},
            "response": {"role": "assistant", "content": "", "stop_reason": "end_turn", "usage": u},
        }
        for n, u in enumerate(usages)
    ]
    return pytest_context.load(log).cost


def dollars(model, charge, lines=(), **terms):
    return PriceList(lines).dollars(charge, model, Terms(**terms), rules_of(model, ""))


def test_calls_on_either_side_of_a_step_in_price():
    calls = {"input_tokens": 97_000}, {"input_tokens": 101_000}
    assert cost("claude-haiku-5-5", *calls) == pytest.approx(0.0097 + 0.0505)
    assert cost("claude-haiku-5-5", {"input_tokens": 100_000}) == pytest.approx(0.01)


@pytest.mark.parametrize(
    ("terms", "factor"),
    [
        ({"service_tier": "standard", "inference_geo": "global"}, 1),
        ({"service_tier": "batch"}, 0.5),
        ({"inference_geo": "us"}, 1.1),
        ({"speed": "fast"}, 2),
        ({"speed": "fast", "inference_geo": "us"}, 2.2),
    ],
)
def test_the_multipliers_that_usage_reports(terms, factor):
    usage = {"input_tokens": 1_000, "output_tokens": 100, **terms}
    assert cost("claude-opus-5", usage) == pytest.approx(0.0075 * factor)


def test_openai_s_service_tier():
    request = {"model": "gpt-5", "messages": [{"role": "user", "content": "Go."}]}
    response = {
        "choices": [{"message": {"role": "assistant", "content": "Gone."}}],
        "usage": {"prompt_tokens": 1_000, "completion_tokens": 0},
        "service_tier": "flex",
    }
    trace = pytest_context.load([{"request": request, "response": response}])
    assert trace.cost == pytest.approx(0.00125 / 2)


@pytest.mark.parametrize("model", ["claude-sonnet-4-5", "claude-fable-5-2", "gpt-4.1", "gpt-5.5"])
@pytest.mark.parametrize("size", [5_000, 200_000, 300_000])
def test_the_price_list_s_own_arithmetic_agrees(model, size):
    usage = genai_prices.Usage(input_tokens=size, output_tokens=70, cache_read_tokens=3_000)
    expected = float(genai_prices.calc_price(usage, model).total_price)
    assert dollars(model, Charge(size, 70, 3_000)) == pytest.approx(expected)


def test_cost_is_from_a_cold_cache_however_warm_the_real_one_was():
    warm = {"input_tokens": 0, "cache_read_input_tokens": 10_000}
    assert cost("claude-sonnet-4-6", warm) == pytest.approx(0.03)
    trace = trace_of(tool_loop(3))
    expected = (3 * trace.effective_input + 15 * trace.output_tokens) / 1e6
    assert trace.cost == pytest.approx(expected, rel=0.001)


def test_an_unknown_price_is_none():
    assert cost("our-own-model", {"input_tokens": 100}) is None


def test_a_user_s_price_adds_or_overrides_a_model():
    charge = Charge(1_000_000, 1_000_000, cache_read=500_000)
    assert dollars("ours", charge, ["ours input=2 output=4"]) == pytest.approx(1 + 0.1 + 4)
    assert dollars("gpt-4.1", charge, ["gpt-4.1 input=2 output=0 cache_read=0"]) == 1


@pytest.mark.parametrize(
    "line",
    [
        "ours",
        "ours 3 15",
        "ours input=3",
        "ours input=x output=1",
        "ours input=-1 output=1",
        "ours input=1 output=1 cached=1",
    ],
)
def test_a_bad_line_is_quoted(line):
    with pytest.raises(pytest_context.UsageError, match=f'cannot read "{line}"'):
        PriceList([line])


@pytest.mark.parametrize("model", ["us.amazon.nova-pro-v1:0", "gemini-2.5-flash"])
def test_bedrocks_and_googles_models_have_a_price(model):
    assert dollars(model, Charge(1_000, 10)) > 0
