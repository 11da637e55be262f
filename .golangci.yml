version: "2"
run:
  tests: true
linters:
  default: standard
  enable:
    - bodyclose
    - copyloopvar
    - depguard
    - errorlint
    - gocognit
    - gocritic
    - misspell
    - nolintlint
    - revive
    - testifylint
    - unconvert
    - usetesting
  settings:
    gocognit:
      min-complexity: 25
    depguard:
      rules:
        sdk-stands-alone:
          files: ["**/sdk/**", "**/plugins/**"]
          deny:
            - pkg: github.com/berth-scheduler/berth/host
              desc: strategies and their SDK never import the host
    testifylint:
      disable: [float-compare, require-error]
  exclusions:
    presets: [std-error-handling]
formatters:
  enable: [gofmt]
