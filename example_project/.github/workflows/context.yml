# GitHub reads workflows at the root of a repository: copy this one there. It expects the project
# in example_project/ and pytest-context in the folder above.
name: context

on:
  pull_request:
  schedule:
    - cron: "17 4 * * 1"
  workflow_dispatch:

permissions:
  contents: read

defaults:
  run:
    working-directory: example_project

jobs:
  replay:
    if: github.event_name == 'pull_request'
    runs-on: ubuntu-latest
    strategy:
      fail-fast: false
      matrix:
        model: [smollm2-360m, smollm2-135m]
    steps:
      - uses: actions/checkout@v5
      - uses: actions/setup-python@v6
        with:
          python-version: "3.11"
      - run: pip install tox
      # A pull request's author may have no way to record, so the token gates decide alone.
      - run: tox -e ${{ matrix.model }} -- --context-allow-stale --context-markdown=results/summary.md
      - if: ${{ !cancelled() }}
        run: cat results/summary.md >> "$GITHUB_STEP_SUMMARY"

  live:
    if: github.event_name != 'pull_request'
    runs-on: ubuntu-latest
    timeout-minutes: 60
    strategy:
      fail-fast: false
      matrix:
        model: [claude-haiku-5-5, claude-sonnet-5-5]
    steps:
      - uses: actions/checkout@v5
      - uses: actions/setup-python@v6
        with:
          python-version: "3.11"
      - run: pip install tox
      - run: tox -e ${{ matrix.model }}
        env:
          ANTHROPIC_API_KEY: ${{ secrets.ANTHROPIC_API_KEY }}
      - if: ${{ !cancelled() }}
        uses: actions/upload-artifact@v4
        with:
          name: ${{ matrix.model }}
          path: example_project/results/*.json

  merge:
    if: ${{ !cancelled() && github.event_name != 'pull_request' }}
    needs: live
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v5
      - uses: actions/setup-python@v6
        with:
          python-version: "3.11"
      - uses: actions/download-artifact@v5
        with:
          path: example_project/results
          merge-multiple: true
      - run: pip install ..
      - run: pytest-context report --markdown results/*.json >> "$GITHUB_STEP_SUMMARY"
