"""What Claude Code, which the Claude Agent SDK runs, puts into its Messages requests.

`variation` has what differs from one run or machine to the next. `standing_text` is its part of
the fixed cost, and `spills` are the tool results that it saves to a file.
"""
