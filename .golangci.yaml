version: "2"
run:
  build-tags: [disable_grpc_modules]
linters:
  default: standard
  enable:
  - bodyclose
  - copyloopvar
  - durationcheck
  - errorlint
  - exhaustive
  - gocritic
  - lll
  - misspell
  - nilerr
  - nolintlint
  - revive
  - testifylint
  - unconvert
  - usetesting
  settings:
    exhaustive:
      # Only a switch that is marked //exhaustive:enforce must have every case.
      explicit-exhaustive-switch: true
    lll:
      line-length: 140
    nolintlint:
      require-explanation: true
      require-specific: true
    testifylint:
      # A test may go on to show more than its first failure.
      disable: [require-error]
  exclusions:
    presets: [std-error-handling]
    rules:
    # A marker must stand on one line.
    - {linters: [lll], source: '^\s*// \+kubebuilder:'}
formatters:
  enable: [gofmt, goimports]
  settings:
    goimports:
      local-prefixes: [parley.dev/parley]
issues:
  max-issues-per-linter: 0
  max-same-issues: 0
