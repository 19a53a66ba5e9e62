# Copy this to .github/workflows/, and name your copy of gpufleet below.
name: Kernels

on:
  push:
    branches: [main]
  pull_request:
  merge_group:

concurrency:
  group: kernels-${{ github.ref }}
  cancel-in-progress: true

permissions:
  contents: read

jobs:
  kernels:
    # A pull request of a fork or of Dependabot gets no secrets, so it fails here and runs nothing on the fleet.
    runs-on: ubuntu-24.04
    steps:
      - uses: actions/checkout@v4
        with:
          fetch-depth: 0
          lfs: true
          submodules: recursive
          persist-credentials: false
      - uses: OWNER/gpufleet/deploy/github@main
        with:
          url: https://fleet.example.com
          token: ${{ secrets.FLEET_TOKEN }}
