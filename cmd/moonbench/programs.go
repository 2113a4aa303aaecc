package main

import (
	"embed"
	"fmt"
	"io/fs"
	"math"
	"path"
	"strings"
	"time"
)

// programFiles are Lua programs that compute for some milliseconds and call no command.
//
//go:embed programs/*.lua
var programFiles embed.FS

// programRows has a row for each program, whose command is its source.
func programRows() (rows []row) {
	names, _ := fs.Glob(programFiles, "programs/*.lua")
	for _, name := range names {
		source, _ := programFiles.ReadFile(name) // An embedded file cannot fail.
		rows = append(rows, row{name: strings.TrimSuffix(path.Base(name), ".lua"), command: string(source)})
	}
	return rows
}

func init() {
	replies := map[string]any{}
	groups = append(groups, group{name: "programs", unit: "CPU µs", pinned: true, rows: programRows(),
		measure: func(s *server, r row) (float64, error) {
			cpu, reply, err := timeProgram(s, r.command)
			if first, seen := replies[r.name]; err == nil && seen && reply != first {
				err = fmt.Errorf("the reply is %v, but another run gave %v", reply, first)
			}
			replies[r.name] = reply
			return cpu, err
		}})
}

// timeProgram evaluates source from one client for the time of a run. It returns the
// best mean of a few calls in a row, so that the collector's work is counted too.
func timeProgram(s *server, source string) (best float64, reply any, err error) {
	const calls = 5
	best = math.Inf(1)
	for began := time.Now(); err == nil && (math.IsInf(best, 1) || time.Since(began).Seconds() < *seconds); {
		var cpu float64
		cpu, err = s.cpuFor(func() (_ int, err error) {
			for i := 0; i < calls && err == nil; i++ {
				reply, err = s.Eval(ctx, source, nil).Result()
			}
			return calls, err
		})
		best = min(best, cpu)
	}
	return best, reply, err
}
