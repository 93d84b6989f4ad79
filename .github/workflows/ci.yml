name: CI

on:
  push:
    branches: [main]
  pull_request:
  schedule:
    # Advisories appear without a commit.
    - cron: "17 4 * * 1"

permissions:
  contents: read

concurrency:
  group: ${{ github.workflow }}-${{ github.ref }}
  cancel-in-progress: true

jobs:
  xtask:
    name: ${{ matrix.task }} (${{ matrix.os }})
    runs-on: ${{ matrix.os }}
    timeout-minutes: 90
    strategy:
      fail-fast: false
      matrix:
        os: [ubuntu-24.04, macos-15]
        task: [test, lint, features, lto]
        include:
          - { os: ubuntu-24.04, task: advisories }
          - { os: ubuntu-24.04, task: semver }
          # The other integration tests need PulseAudio, or recordings from a Debian package.
          - os: macos-15
            task: test
            args: >-
              --lib --test=agent --test=backend --test=call --test=cli-backends
              --test=http-backends --test=realtime --test=testkit --test=tools
    steps:
      - uses: actions/checkout@v4
        with:
          # `semver` needs the tags.
          fetch-depth: 0
          persist-credentials: false
      - uses: ./.github/actions/toolchain
      - uses: Swatinem/rust-cache@v2
        with:
          key: ${{ matrix.task }}
      - name: Let the tests have a network namespace
        if: runner.os == 'Linux' && matrix.task == 'test'
        run: sudo sysctl --write kernel.apparmor_restrict_unprivileged_userns=0
      - run: cargo xtask ${{ matrix.task }} ${{ matrix.args }}
        env:
          CARGO_PROFILE_DEV_DEBUG: "false"
