version: "2"
linters:
  default: standard
  enable: [errorlint, misspell, unconvert, unparam, copyloopvar, intrange, revive, lll, gocyclo]
  settings:
    lll: {line-length: 120, tab-width: 4}
    gocyclo: {min-complexity: 15}
    misspell: {locale: ""}
    revive:
      rules:
        - name: exported
        - name: package-comments
        - name: var-naming
        - name: indent-error-flow
        - name: error-return
  exclusions:
    presets: [std-error-handling]
formatters:
  enable: [gofmt]
issues:
  max-issues-per-linter: 0
  max-same-issues: 0
