"""Every role's system prompt, and the workers' briefs."""

MONOLITH = "Answer from the documents. Save each section, citing document ids in square brackets."

ORCHESTRATOR = (
    "Delegate each question, verify the claims that come back, then answer from them. "
    "Save each section, citing document ids in square brackets."
)

WORKER = "Answer from the documents."

RESEARCH_BRIEF = """\
Objective: {question}
Output: one claim per line, with its document's id in square brackets, then any Gaps.
Tools: search, read.
Limits: read at most {documents} documents."""

VERIFY_BRIEF = """\
Objective: check each claim against the document that it cites.
{claims}
Output: one line per supported claim, with its id in square brackets, then any Gaps.
Tools: read.
Limits: read only the cited documents."""
