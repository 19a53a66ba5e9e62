name: gpufleet
description: Tests GPU kernels on a fleet, or on this runner, with annotations and a step summary

inputs:
  directory:
    description: Where to start looking for fleet.toml
    default: .
  url:
    description: The coordinator. Without one, the kernels run on this runner
    default: ""
  token:
    description: A token with the role submitter
    default: ""
  base:
    description: The commit or ref to compare speed and accuracy with; empty for none
    # The branch that all of a stack or a merge queue goes into, since one check can let several entries in.
    default: >-
      ${{ github.event.pull_request
      && format('refs/heads/{0}', github.event.pull_request.stack.base.ref || github.event.pull_request.base.ref)
      || github.event.merge_group.base_ref }}
  branch:
    description: The branch whose history the run joins; empty for none
    default: ${{ github.event_name == 'push' && github.ref_type == 'branch' && github.ref_name || '' }}
  sarif:
    description: A file to write SARIF to
    default: ""
  arguments:
    description: More flags for fleetctl, separated by spaces
    default: ""

runs:
  using: composite
  steps:
    - name: Build gpufleet, unless it is installed
      shell: bash
      run: |
        command -v fleetctl >/dev/null && exit
        cd "$GITHUB_ACTION_PATH/../.."
        scripts/install-packages build
        # The sandbox needs it on Ubuntu. A runner of your own is not changed.
        [[ $RUNNER_ENVIRONMENT != github-hosted ]] || sudo sh deploy/apparmor/install || true
        cmake -S . -B "$RUNNER_TEMP/gpufleet" -G Ninja -DFLEET_BUILD_TESTS=OFF
        cmake --build "$RUNNER_TEMP/gpufleet" --target programs
        echo "$RUNNER_TEMP/gpufleet/bin" >>"$GITHUB_PATH"
    - name: Test the kernels
      shell: bash
      env:
        FLEET_URL: ${{ inputs.url }}
        FLEET_TOKEN: ${{ inputs.token }}
        DIRECTORY: ${{ inputs.directory }}
        BASE: ${{ inputs.base }}
        BRANCH: ${{ inputs.branch }}
        SARIF: ${{ inputs.sarif }}
        ARGUMENTS: ${{ inputs.arguments }}
      run: |
        read -rd '' -a flags <<<"$ARGUMENTS" || true
        if [[ $BASE ]]; then
          remote=${BASE/#refs\/heads\//refs/remotes/origin/}
          if git -C "$DIRECTORY" show-ref --quiet --verify -- "$remote"; then BASE=$remote; fi
          # A pull request's base may have moved on from where the checkout parted from it.
          parted=$(git -C "$DIRECTORY" merge-base --end-of-options "$BASE" HEAD) ||
            { echo "::error::The checkout lacks the base. Give actions/checkout 'fetch-depth: 0'." && exit 2; }
          flags+=("--base=$parted")
        fi
        [[ -z $BRANCH ]] || flags+=("--branch=$BRANCH")
        [[ -z $SARIF ]] || flags+=("--sarif=$SARIF")
        [[ $FLEET_URL ]] && command=submit || command=run
        exec fleetctl "$command" "${flags[@]}" -- "$DIRECTORY"
