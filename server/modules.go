package server

import (
	"log/slog"

	"moonbase/modules"
	"moonbase/server/admin"
	"moonbase/server/engine"
)

// ModuleOptions returns those with which a tool loads modules as a server would. Each call
// makes a runtime of its own, so that libraries in different folders do not clash.
func ModuleOptions() modules.Options {
	return engine.ModuleOptions(commands(new(admin.Admin)), slog.New(slog.DiscardHandler))
}

// CheckModules loads the modules at paths as a server would, and returns a
// "file:line: cause" error for each fault.
func CheckModules(paths []string) (faults []error) {
	for _, path := range paths {
		faults = append(faults, modules.Check(ModuleOptions(), []string{path})...)
	}
	return faults
}
