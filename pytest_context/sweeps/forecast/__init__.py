"""What a live run would spend, for `--context-plan`.

`planned_sweep` notes the trials that a test asks for, `spend` sizes and prices the calls of each,
and `rows` adds them up and says what is in doubt.
"""
