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
    # A fork's pull request gets no secrets, so it fails here and runs nothing on the fleet.
    runs-on: ubuntu-24.04
    steps:
      - uses: actions/checkout@v4
        with:
          fetch-depth: 0
          submodules: recursive
          persist-credentials: false
      - uses: OWNER/gpufleet/deploy/github@main
        with:
          url: https://fleet.example.com
          token: ${{ secrets.FLEET_TOKEN }}
          arguments: ${{ github.event_name == 'pull_request' && '--quick' || '' }}
