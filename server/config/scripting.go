package config

import "math"

// Settings of scripts and modules.
var (
	ModulesDir = declare(Row{Name: "modules-dir", Fixed: true, path: true,
		Doc: "The folder whose Lua files become commands."}, followParents, func(path string) string { return path })
	BusyReplyThreshold = integer(Row{Name: "busy-reply-threshold", Alias: "lua-time-limit", Default: "5000",
		Doc: "Milliseconds after which a script can be killed and those who need its keys get `BUSY`, " +
			"and a module command is stopped and undone. 0 means never."}, 0, math.MaxInt64)
	ScriptMemoryLimit = size(Row{Name: "script-memory-limit", Default: "512mb",
		Doc: "The memory that one run of a script or module command may use. All runs together may use twice as much."}, 1<<20, math.MaxInt64)
	ScriptWriteLimit = size(Row{Name: "script-write-limit", Default: "2gb",
		Doc: "The memory that one run's writes may add: new data, and the records that wait for the log until the run ends."}, 1<<10, math.MaxInt64)
	ScriptUndoLimit = size(Row{Name: "script-undo-limit", Default: "512mb",
		Doc: "The memory that one run may keep in order to undo its writes."}, 1<<10, math.MaxInt64)
)
