"""Files on disk.

Ours are `baselines`, `recording`, `counts` and `results_file`: `paths` names them, and
`versioned_json` checks their version and writes them atomically. Users' own files are read by
`user_json`, through `encoding`.
"""
