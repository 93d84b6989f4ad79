name: Toolchain
description: The oldest Rust that papercup supports, and what `cargo xtask` cannot install on a Mac

runs:
  using: composite
  steps:
    - shell: bash
      run: |
        version=$(sed -n 's/^rust-version = "\(.*\)"/\1/p' Cargo.toml)
        rustup toolchain install "$version" --profile minimal --component clippy,rustfmt
        rustup default "$version"
    - if: runner.os == 'macOS'
      shell: bash
      run: brew install espeak-ng micromamba opus pkgconf
