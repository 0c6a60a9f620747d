name: test

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

env:
  # Tests that need public grids run only where this says where to get them.
  SCALING_HARNESS_MIRROR: https://raw.githubusercontent.com

jobs:
  test:
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version: "3.11"
      - run: pip install tox
      - run: tox
