version: "3"

env:
  # The linter caches findings with their paths. A cache shared with another
  # checkout reports that one's files, without their nolint comments.
  GOLANGCI_LINT_CACHE: "{{.ROOT_DIR}}/.tools/lint-cache"

tasks:
  default:
    silent: true
    cmd: task --list

  build:
    desc: Build bin/rollcall
    cmd: go build -o bin/rollcall{{exeExt}} .

  generate:
    desc: Regenerate what is derived from the code
    cmd: go generate ./...

  lint:
    desc: Run golangci-lint and go vet on all code, whatever its build tags
    cmds:
      - golangci-lint run ./...
      - go vet -tags e2e,lab ./...

  test:
    desc: Run the tests that need only Go, with the race detector
    cmd: go test -race -timeout 20m {{.CLI_ARGS}} ./...

  test:example:
    desc: Check the outside worker, which is a module of its own
    dir: workers/example
    cmds:
      - golangci-lint run ./...
      - go vet ./...

  test:e2e:
    desc: Run the tests on a real API server and other installed programs
    cmd: go test -tags e2e -count 1 -p 1 -timeout 40m {{.CLI_ARGS}} ./internal/dev/e2e/...

  chaos:
    desc: Run the long chaos test, and try its checker on broken products (task chaos -- -seed 7)
    cmd: go test -tags e2e -count 1 -v -timeout 2h ./internal/dev/e2e/chaos -faults 306 -mutants {{.CLI_ARGS}}

  test:lab:
    desc: Run the tests on real kubelets (needs root and cgroup v1)
    cmd: go test -tags lab -count 1 -p 1 -timeout 60m {{.CLI_ARGS}} ./internal/dev/e2e/...

  test:drills:
    desc: Play a part of the drills on real kubelets, at twice the speed (needs root and cgroup v1)
    dir: internal/dev/e2e/drills
    cmd: go test -tags lab -count 1 -timeout 20m {{.CLI_ARGS}}

  drills:
    desc: Play every drill with default settings, and print the pages that each sent (task drills -- -run Drills/zone)
    dir: internal/dev/e2e/drills
    cmd: go test -tags lab -count 1 -timeout 60m -full -labs 6 {{.CLI_ARGS}}

  bench:
    desc: Run every benchmark several times, and print medians and spreads (task bench -- -help)
    silent: true
    cmd: go run ./internal/dev/tools/bench {{.CLI_ARGS}}

  ci:
    desc: Run all that CI runs
    cmds:
      - task: lint
      - task: test
      - task: test:example
      - task: test:e2e
      - task: ci:drills

  ci:drills:
    internal: true
    silent: true
    cmds:
      - go build -o bin/lab ./internal/dev/tools/lab
      - if bin/lab supported; then task test:drills; else echo "THE DRILLS DID NOT RUN, so paging is untested on real kubelets." >&2; fi

  lab:
    desc: Drive a cluster with real kubelets (task lab -- --help); alone, bring it up
    silent: true
    interactive: true
    cmds:
      - go build -o bin/lab ./internal/dev/tools/lab
      - bin/lab {{.CLI_ARGS | default "up"}}

  release:
    desc: Build archives, checksums and a krew manifest in dist/ (task release -- linux/amd64 for one platform)
    cmd: PLATFORMS="{{.CLI_ARGS}}" goreleaser release --snapshot --clean --timeout 2h

  image:
    desc: Build a container image in dist/, with no Docker (task image -- --help)
    cmd: deploy/image.sh {{.CLI_ARGS}}
