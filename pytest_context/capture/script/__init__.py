"""Plays the model, from the turns that a test gives to `token_budget.script`.

1. `demands` reads what a request offers, and what form it requires of the reply.
2. `turns` holds the test's turns, and decides which one answers a request.
3. `least` gives the smallest value that a schema allows, for a request that no turn answers.
4. `player` puts these together, and writes the reply in the request's protocol.
"""
