version: "2"

run:
  build-tags: [interop]
  allow-parallel-runners: true

linters:
  default: standard
  enable: [depguard, errorlint, forbidigo, misspell, nolintlint, unconvert, unparam, wastedassign]
  settings:
    # What each package may import of Moonbase. A name that ends in $ is that package alone.
    # Only server and cmd, which do the wiring, and the tests' helpers may import anything.
    depguard:
      rules:
        datatypes:
          list-mode: lax
          files: ["**/datatypes/**", "!$test"]
          allow: [moonbase/datatypes/, moonbase/persistence/journal$]
          deny: &rest [{pkg: moonbase/, desc: see docs/architecture.md}]
        journal:
          list-mode: lax
          files: ["**/persistence/journal/*.go", "!$test"]
          allow: [moonbase/datatypes/resp$]
          deny: *rest
        persistence:
          list-mode: lax
          files: ["**/persistence/**", "!$test"]
          allow: [moonbase/datatypes/, moonbase/persistence]
          deny: *rest
        lua:
          list-mode: lax
          files: ["**/scripting/lua/**", "!$test"]
          allow: [moonbase/scripting/lua/, moonbase/datatypes/number$]
          deny: *rest
        scripting:
          list-mode: lax
          files: ["**/scripting/**", "!$test"]
          allow: [moonbase/datatypes/, moonbase/scripting]
          deny: *rest
        modules:
          list-mode: lax
          files: ["**/modules/**", "!$test"]
          allow: [moonbase/datatypes/, moonbase/scripting]
          deny: *rest
        services:
          list-mode: lax
          files: ["**/server/acl/*.go", "**/server/clock/*.go", "**/server/config/*.go", "**/server/process/*.go", "**/server/pubsub/*.go",
            "**/server/slots/*.go", "**/server/stats/*.go", "**/server/syntax/*.go", "**/server/tracking/*.go", "**/server/version/*.go", "!$test"]
          allow: [moonbase/datatypes/, moonbase/persistence/vfs$]
          deny: *rest
        metrics:
          list-mode: lax
          files: ["**/server/metrics/*.go", "!$test"]
          allow: [moonbase/server/stats$, moonbase/server/version$]
          deny: *rest
        protocols:
          list-mode: lax
          files: ["**/server/replication/**", "**/server/consensus/**", "!$test"]
          allow: [moonbase/datatypes/, moonbase/persistence, moonbase/server/clock$, moonbase/server/config$, moonbase/server/consensus]
          deny: *rest
        cluster:
          list-mode: lax
          files: ["**/server/cluster/*.go", "!$test"]
          allow: [moonbase/datatypes/]
          deny: *rest
        sharding:
          list-mode: lax
          files: ["**/server/sharding/*.go", "!$test"]
          allow: [moonbase/datatypes/, moonbase/persistence/, moonbase/server/command$, moonbase/server/config$, moonbase/server/consensus,
            moonbase/server/engine$, moonbase/server/sharding/directory$, moonbase/server/slots$]
          deny: *rest
        directory:
          list-mode: lax
          files: ["**/server/sharding/directory/*.go", "!$test"]
          allow: [moonbase/datatypes/keyspace$, moonbase/server/slots$]
          deny: *rest
        manage:
          list-mode: lax
          files: ["**/server/cluster/manage/*.go", "!$test"]
          allow: [moonbase/server/consensus$, moonbase/server/sharding]
          deny: *rest
        command:
          list-mode: lax
          files: ["**/server/command/*.go", "!$test"]
          allow: [moonbase/datatypes/, moonbase/persistence/rdb$, moonbase/server/acl$, moonbase/server/config$, moonbase/server/stats$,
            moonbase/server/syntax$]
          deny: *rest
        handlers:
          list-mode: lax
          files: ["**/server/command/*/*.go", "!$test"]
          allow: [moonbase/datatypes/, moonbase/persistence/rdb$, moonbase/server/command$, moonbase/server/config$, moonbase/server/slots$]
          deny: *rest
        engine-parts:
          list-mode: lax
          files: ["**/server/eviction/*.go", "**/server/monitor/*.go", "**/server/notify/*.go", "**/server/pause/*.go", "**/server/slowlog/*.go", "!$test"]
          allow: [moonbase/datatypes/, moonbase/server/clock$, moonbase/server/command$, moonbase/server/config$, moonbase/server/pubsub$,
            moonbase/server/stats$]
          deny: *rest
        engine:
          list-mode: lax
          files: ["**/server/engine/*.go", "!$test"]
          allow: [moonbase/datatypes/, moonbase/persistence/journal$, moonbase/persistence/rdb$, moonbase/scripting$, moonbase/scripts$,
            moonbase/modules$, moonbase/server/acl$, moonbase/server/clock$, moonbase/server/command$, moonbase/server/config$,
            moonbase/server/pubsub$, moonbase/server/replication$, moonbase/server/stats$, moonbase/server/syntax$, moonbase/server/tracking$,
            moonbase/server/eviction$, moonbase/server/monitor$, moonbase/server/notify$, moonbase/server/pause$, moonbase/server/slowlog$,
            moonbase/server/slots$, moonbase/server/version$]
          deny: *rest
        timers:
          list-mode: lax
          files: ["**/server/timers/*.go", "!$test"]
          allow: [moonbase/datatypes/, moonbase/modules$, moonbase/server/command$, moonbase/server/engine$]
          deny: *rest
        network:
          list-mode: lax
          files: ["**/server/network/*.go", "!$test"]
          allow: [moonbase/datatypes/resp$, moonbase/persistence/journal$, moonbase/server/clock$, moonbase/server/config$, moonbase/server/engine$,
            moonbase/server/stats$]
          deny: *rest
        storage:
          list-mode: lax
          files: ["**/server/storage/*.go", "!$test"]
          allow: [moonbase/datatypes/, moonbase/persistence, moonbase/server/acl$, moonbase/server/clock$, moonbase/server/config$,
            moonbase/server/consensus$, moonbase/server/engine$,
            moonbase/server/sharding, moonbase/server/cluster$, moonbase/server/process$, moonbase/server/pubsub$, moonbase/server/replication$, moonbase/server/stats$,
            moonbase/server/version$]
          deny: *rest
        admin:
          list-mode: lax
          files: ["**/server/admin/*.go", "!$test"]
          allow: [moonbase/datatypes/, moonbase/persistence, moonbase/scripting$, moonbase/modules$, moonbase/server/acl$, moonbase/server/command$,
            moonbase/server/config$, moonbase/server/consensus$, moonbase/server/engine$, moonbase/server/process$, moonbase/server/pubsub$, moonbase/server/replication$,
            moonbase/server/sharding$, moonbase/server/slots$, moonbase/server/cluster$, moonbase/server/stats$, moonbase/server/pause$, moonbase/server/storage$, moonbase/server/syntax$, moonbase/server/tracking$, moonbase/server/version$]
          deny: *rest
        gopher-lua:
          list-mode: lax
          files: ["$all", "!**/scripting/lua/**"]
          deny: [{pkg: github.com/yuin/gopher-lua, desc: use the names in scripting/lua/vm}]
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
