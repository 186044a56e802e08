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

# An older run must not finish last, and put its report over a newer one.
concurrency:
  group: context-${{ github.event.pull_request.number || github.run_id }}
  cancel-in-progress: true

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
    env:
      MODEL: ${{ matrix.model }}
    steps:
      - uses: actions/checkout@v5
      - uses: actions/setup-python@v6
        with:
          python-version: "3.11"
      - run: pip install tox
      # A pull request's author may have no way to record, so the token gates decide alone.
      - run: tox -e "$MODEL" -- --context-allow-stale --context-markdown="results/$MODEL.md"
      - name: Say so if the tests wrote no report
        if: ${{ !cancelled() }}
        run: |
          mkdir -p results
          [ -s "results/$MODEL.md" ] ||
            printf '## pytest-context: %s\n\n**The tests wrote no report.**\n' "$MODEL" > "results/$MODEL.md"
      - if: ${{ !cancelled() }}
        uses: actions/upload-artifact@v4
        with:
          name: report-${{ matrix.model }}
          path: example_project/results/${{ matrix.model }}.md
          overwrite: true

  # The only job that may write. It checks nothing out, so the tests never hold its token.
  comment:
    if: ${{ !cancelled() && github.event_name == 'pull_request' }}
    needs: replay
    runs-on: ubuntu-latest
    permissions:
      pull-requests: write
    steps:
      - uses: actions/download-artifact@v5
        with:
          pattern: report-*
          path: reports
          merge-multiple: true
      - name: Keep one comment up to date
        if: ${{ !cancelled() }}
        shell: bash
        working-directory: .
        env:
          GH_TOKEN: ${{ github.token }}
          PULL_REQUEST: ${{ github.event.pull_request.number }}
          COMMIT: ${{ github.event.pull_request.head.sha }}
          RESULT: ${{ needs.replay.result }}
        run: |
          marker='<!-- pytest-context -->'
          issues="repos/$GITHUB_REPOSITORY/issues"
          run="$GITHUB_SERVER_URL/$GITHUB_REPOSITORY/actions/runs/$GITHUB_RUN_ID"
          shopt -s nullglob
          reports=(reports/*.md)

          # Prints a report up to the last of its cut marks that is within $2 bytes.
          fit() {
            LC_ALL=C awk -v room="$2" '
              $0 == "<!--\tcut -->" { printf "%s", piece; piece = "" }
              { piece = piece $0 "\n"; room -= length($0) + 1 }
              room < 0 { piece = "The rest is in the job summary.\n"; exit }
              END { print piece }' "$1"
          }

          printf '%s\n\n' "$marker" > comment.md
          for report in "${reports[@]}"; do
            { cat "$report"; echo; } >> "$GITHUB_STEP_SUMMARY"
            # GitHub refuses a comment past 65,536 characters.
            fit "$report" $((65000 / ${#reports[@]} - 40)) >> comment.md
          done
          [ ${#reports[@]} -gt 0 ] || printf '**pytest-context got no report.**\n\n' >> comment.md
          echo "[The run]($run) for $COMMIT ended in $RESULT." >> comment.md

          post() {
            # Anyone can write the marker, so the author must match too.
            ours=".user.login == \"github-actions[bot]\" and (.body | startswith(\"$marker\"))"
            ids=$(gh api --paginate "$issues/$PULL_REQUEST/comments" --jq ".[] | select($ours) | .id") || return
            if [ -n "$ids" ]; then
              gh api --silent --method PATCH "$issues/comments/${ids%%$'\n'*}" --field body=@comment.md
            else
              gh api --silent --method POST "$issues/$PULL_REQUEST/comments" --field body=@comment.md
            fi
          }
          # On a fork's pull request the token cannot write.
          post || echo "::notice::The comment could not be posted. The report is in the job summary."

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
