"""Loads saved files as conversations.

1. `loading` finds the files, and opens each as a `source`. One that is not JSON is a cassette among
   the `yaml_files`, or is named by `foreign_files`.
2. The first of the `readers/` that knows the file reads it, with `messages` and `builder`, into a
   `transcript`.
3. If none does, `foreign_json` says what the file seems to be.
4. Once all is read, `request_log` finds the windows of saved requests, and `spans/` those of
   traces. `pages` says whether an export lacks a page.
"""
