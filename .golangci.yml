version: "2"

run:
  build-tags: [e2e, lab]

linters:
  default: standard
  enable:
    - asciicheck
    - bidichk
    - bodyclose
    - copyloopvar
    - depguard
    - durationcheck
    - errname
    - errorlint
    - exptostd
    - gocheckcompilerdirectives
    - gochecknoinits
    - gocritic
    - gocyclo
    - intrange
    - makezero
    - mirror
    - misspell
    - modernize
    - nilnesserr
    - nolintlint
    - nosprintfhostport
    - promlinter
    - reassign
    - revive
    - unconvert
    - usestdlibvars
    - usetesting
    - wastedassign
    - zerologlint
  settings:
    depguard:
      rules:
        weight:
          deny:
            - {pkg: k8s.io/client-go/kubernetes, desc: it compiles every API group; use rest or dynamic}
            - {pkg: k8s.io/client-go/informers, desc: it compiles every API group; use tools/cache}
            - {pkg: html/template, desc: it stops the linker from dropping unused methods}
            - {pkg: text/template, desc: it stops the linker from dropping unused methods}
            - {pkg: github.com/aws/aws-sdk-go-v2/service/ec2, desc: it adds over a minute to a cold build}
    gocyclo:
      min-complexity: 25
    nolintlint:
      require-explanation: true
      require-specific: true
    revive:
      enable-default-rules: true
      rules:
        - name: context-as-argument
          arguments: [{allowTypesBefore: "*testing.T,*testing.B,testing.TB"}]
    usetesting:
      context-background: false # a test's own context has ended when its cleanups run
  exclusions:
    presets: [std-error-handling]
    rules:
      - path: _test\.go
        linters: [bodyclose, gocyclo]

formatters:
  enable: [gofmt, goimports]
  settings:
    goimports:
      local-prefixes: [github.com/rollcall/rollcall]

issues:
  max-issues-per-linter: 0
  max-same-issues: 0
