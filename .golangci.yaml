version: "2"
run:
  build-tags: [e2e, lab]
linters:
  enable:
    - bodyclose
    - errorlint
    - gochecknoinits
    - gocognit
    - gocritic
    - lll
    - misspell
    - nilerr
    - nolintlint
    - revive
    - unconvert
    - unparam
    - usestdlibvars
  settings:
    gocognit:
      min-complexity: 30
    lll:
      line-length: 140
      tab-width: 4
    misspell:
      locale: ""
  exclusions:
    presets: [std-error-handling]
issues:
  max-issues-per-linter: 0
  max-same-issues: 0
formatters:
  enable: [gofumpt, goimports]
  settings:
    goimports:
      local-prefixes: [github.com/waybill-dev/waybill]
