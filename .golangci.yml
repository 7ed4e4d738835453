version: "2"
linters:
  default: standard
  enable: [errorlint, misspell, unconvert, unparam, copyloopvar, intrange, revive]
  settings:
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
