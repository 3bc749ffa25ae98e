name: Action

on:
  push:
    branches: [main]
  pull_request:

permissions: {}

concurrency:
  group: ${{ github.workflow }}-${{ github.ref }}
  cancel-in-progress: true

jobs:
  self-test:
    name: Self-test on ${{ matrix.os }}
    runs-on: ${{ matrix.os }}
    permissions:
      contents: read
    strategy:
      matrix:
        os: [ubuntu-latest, macos-latest, windows-latest]
    steps:
      - uses: actions/checkout@3d3c42e5aac5ba805825da76410c181273ba90b1 # v7.0.1
        with:
          persist-credentials: false

      - name: A better model passes
        uses: ./ # zizmor: ignore[self-repository] actionlint rejects the newer form
        with:
          working-directory: examples/documents
          baseline: baseline.json
          candidate: retrained.json
          base-ref: none

      - name: A lost class fails
        id: lost
        continue-on-error: true
        uses: ./ # zizmor: ignore[self-repository] actionlint rejects the newer form
        with:
          working-directory: examples/documents
          baseline: baseline.json
          candidate: candidate.json
          base-ref: none

      - name: The outputs say why
        shell: bash
        env:
          FOUND: ${{ steps.lost.outcome }} ${{ steps.lost.outputs.verdict }} ${{ steps.lost.outputs.lost }}
        run: test "$FOUND" = 'failure fail ["C"]'
