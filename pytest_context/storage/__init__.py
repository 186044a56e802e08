"""Files on disk.

Ours are `baselines`, `recording`, `counts` and `results_file`: `paths` names them, and
`versioned_json` checks their version and writes them atomically. `shapes` checks each field as a
file is opened. A recording's streams are `packed_streams`. Users' own files are read by
`user_json`, through `encoding`.
"""
