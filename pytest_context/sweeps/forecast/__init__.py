"""What a live run would spend, for `--context-plan`.

`spend` sizes and prices the calls of each trial that a test asks for. `rows` adds them up and says
what is in doubt. Both use `arithmetic`.
"""
