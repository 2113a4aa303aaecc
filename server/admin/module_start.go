package admin

import (
	"maps"
	"slices"
	"strings"

	"moonbase/modules"
	"moonbase/server/command"
)

// CheckModuleNames follows the load of the stored data, which has brought the deployed modules.
// It looks again at the settings and ACL rules that name what only a module can have.
func (a *Admin) CheckModuleNames() error {
	e := a.engine
	declared := e.Modules.Settings()
	for _, name := range slices.Sorted(maps.Keys(e.Config.ModuleSettings())) {
		if _, known := declared[name]; !known {
			e.Log.Warn("no module declares this setting, which is kept for one that may", "setting", name)
		}
	}

	// A member of a cluster has yet to apply its log.
	pending := a.storage.Member != nil ||
		slices.ContainsFunc(e.Modules.List(), func(m modules.Info) bool { return m.Origin == modules.Deployed && m.Error != "" })
	for _, name := range slices.Sorted(maps.Keys(a.unconfirmedCommands)) {
		switch {
		case e.Table().LookupFullName([]byte(name)) != nil:
		case pending || strings.Contains(name, "."):
			a.warnOfAbsentCommand(name)
		default:
			return a.readUsers(a.newUsers()) // This time it fails, with the rule's place.
		}
	}
	return nil
}

func (a *Admin) warnOfAbsentCommand(name string) {
	a.engine.Log.Warn("an ACL rule names a command that no module has yet", "command", string(command.Clip([]byte(name), command.MaxQuoted)))
}
