from pytest_context.report.html import render_html
from tests.unit.report.samples import case, check, run


def test_no_message_quotes_a_prompt_and_the_figures_stay():
    failure = check(
        "failed",
        'system grew 12 -> 75 in `agent (You are private)`: it gained "a "private" rule"; +11%',
        detail="The system prompt:\n+ private",
        changes=[{"figure": 'system in `worker` "private brief"', "old": 12, "new": 75}],
    )
    stale = 'stale recording: it read "private" and now reads "more private"'
    cited = "worker `a` cites private source, which does not exist"
    shrink = {"name": "agent", "length": 8, "documents": [], "trials": 1, "summary": stale}
    result = run(
        case(outcome="failed", checks=[failure], warnings=[stale, cited], shrinks=[shrink])
    )
    assert "private" in render_html(result)
    bare = render_html(result, store_text=False)
    assert "private" not in bare
    assert "system grew 12 -&gt; 75 in <code>agent</code>: it gained &#34;...&#34;; +11%" in bare
