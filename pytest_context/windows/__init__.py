"""Decides which calls form a window, and who is whose parent.

1. `call_site` and `named` say where a call was made, as far as the framework or the user tells.
2. `grouping` puts each call in a window as it starts, by the rules in `continuation`. `rejected`
   says which refused calls still count.
3. Once the calls have ended, `branches` tells forks from their parents, `side_calls` sets titles
   and classifiers apart, and `parents` links the rest, with `background` and `sub_agents`.
4. `message_flow` and `returned_text` say what passed between them, using `text_matching`.
5. `main_window` picks the window that stands for the whole agent.
"""
