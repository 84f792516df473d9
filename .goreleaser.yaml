# What "task release" builds in dist/: archives, their checksums and a krew manifest.
# Nothing is uploaded.
version: 2
project_name: rollcall

env:
  - CGO_ENABLED=0
  # The platforms to build, as "linux/amd64 darwin/arm64". Empty means all.
  - PLATFORMS={{ envOrDefault "PLATFORMS" "" }}

# Each platform is a build of its own, since only a whole build can be skipped.
builds:
  - &build
    id: linux-amd64
    targets: [linux_amd64]
    skip: '{{ and (ne .Env.PLATFORMS "") (not (contains .Env.PLATFORMS "linux/amd64")) }}'
    # The version is not passed in: Go stamps it, as it does for "go install".
    flags: [-buildvcs=auto, -trimpath]
    ldflags: [-s -w]
    mod_timestamp: "{{ .CommitTimestamp }}"
  - <<: *build
    id: linux-arm64
    targets: [linux_arm64]
    skip: '{{ and (ne .Env.PLATFORMS "") (not (contains .Env.PLATFORMS "linux/arm64")) }}'
  - <<: *build
    id: darwin-amd64
    targets: [darwin_amd64]
    skip: '{{ and (ne .Env.PLATFORMS "") (not (contains .Env.PLATFORMS "darwin/amd64")) }}'
  - <<: *build
    id: darwin-arm64
    targets: [darwin_arm64]
    skip: '{{ and (ne .Env.PLATFORMS "") (not (contains .Env.PLATFORMS "darwin/arm64")) }}'
  - <<: *build
    id: windows-amd64
    targets: [windows_amd64]
    skip: '{{ and (ne .Env.PLATFORMS "") (not (contains .Env.PLATFORMS "windows/amd64")) }}'
  - <<: *build
    id: windows-arm64
    targets: [windows_arm64]
    skip: '{{ and (ne .Env.PLATFORMS "") (not (contains .Env.PLATFORMS "windows/arm64")) }}'

archives:
  - name_template: "rollcall_v{{ .Version }}_{{ .Os }}_{{ .Arch }}"
    files: [LICENSE, README.md]
    format_overrides:
      - {goos: windows, formats: [zip]}

checksum:
  name_template: checksums.txt

# "task release" runs a snapshot, which needs no tag. This names it as Go would: by
# the commit's tag, or else by the commit's time and hash.
snapshot:
  version_template: >-
    {{- if eq .Summary .Tag }}{{ .Version }}
    {{- else }}{{ if eq .Tag "v0.0.0" }}0.0.0-{{ else }}{{ incpatch .Version }}-0.{{ end }}
    {{- replace (replace (replace (trimsuffix .CommitDate "Z") "-" "") ":" "") "T" "" }}-{{ slice .FullCommit 0 12 }}
    {{- if .IsGitDirty }}-dirty{{ end }}{{ end }}

krews:
  - name: rollcall
    skip_upload: true
    repository: {owner: rollcall, name: rollcall}
    url_template: "https://github.com/rollcall/rollcall/releases/download/v{{ .Version }}/{{ .ArtifactName }}"
    homepage: https://github.com/rollcall/rollcall
    short_description: Find dead nodes and broken health checks
    description: |
      Tells which nodes answer, which machines are outdated or never joined, and
      whether each load balancer's health check is right.
      Begin with "kubectl rollcall status --once".

release:
  disable: true
changelog:
  disable: true
