version: "2"

run:
  build-tags: [interop]
  allow-parallel-runners: true

linters:
  default: standard
  enable: [errorlint, forbidigo, misspell, nolintlint, unconvert, unparam, wastedassign]
  settings:
    forbidigo:
      analyze-types: true
      forbid:
        - pattern: ^lua\.LTable\.(Append|ForEach|Insert|Len|MaxN|Next|Raw.*|Remove)$
          pkg: ^github\.com/yuin/gopher-lua$
          msg: tables have the layout of scripting/lua/vm, so use its functions, such as Get, Set, Len and Next
        - pattern: ^lua\.LState\.(.*Table|.*Field|.*Global|.*Function.*|.*Closure|Raw.*|Next|ForEach|ObjLen|Concat|Load.*|Do.*|Open.*|Register.*|PCall|CallByParam|Resume|Yield)$
          pkg: ^github\.com/yuin/gopher-lua$
          msg: this makes or reads values in gopher-lua's own layout, or bypasses the runtime's errors, so use vm.State
    staticcheck:
      # ST1005: error texts are Redis's own, capitals and full stops included.
      checks: [all, -ST1005]
  exclusions:
    presets: [std-error-handling]
    rules:
      # These tests run the bare library.
      - path: scripting/lua/vm/assumptions_test\.go
        linters: [forbidigo]

formatters:
  enable: [gofmt]
