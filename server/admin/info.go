package admin

import (
	"strings"

	"moonbase/server/command"
	"moonbase/server/stats"
)

func (a *Admin) infoCommands() []*command.Spec {
	return command.Group("server", []*command.Spec{
		{Name: "info", Arity: -1, Flags: command.Loading | command.Stale, Categories: "dangerous", Since: "1.0.0",
			Syntax: "[section [section ...]]", Summary: "Reports on the server.", Run: a.handler(infoCommand)},
	})
}

// infoSections lists INFO's sections in order, each with what fills it.
var infoSections = []struct {
	name string
	fill func(*Admin, *stats.Report)
}{
	{"Server", (*Admin).serverInfo},
	{"Clients", (*Admin).clientsInfo},
	{"Memory", (*Admin).memoryInfo},
	{"Persistence", (*Admin).persistenceInfo},
	{"Stats", (*Admin).statsInfo},
	{"Replication", (*Admin).replicationInfo},
	{"CPU", (*Admin).cpuInfo},
	{"Modules", (*Admin).modulesInfo},
	{"Commandstats", (*Admin).commandsInfo},
	{"Errorstats", (*Admin).errorsInfo},
	{"Latencystats", (*Admin).latencyInfo},
	{"Cluster", (*Admin).clusterInfo},
	{"Keyspace", (*Admin).keyspaceInfo},
}

func infoCommand(c call) error {
	var text strings.Builder
	for _, section := range infoSections {
		if !wantsSection(c.Args[1:], strings.ToLower(section.name)) {
			continue
		}
		if text.Len() > 0 {
			text.WriteString("\r\n")
		}
		text.WriteString("# " + section.name + "\r\n")
		var r stats.Report
		section.fill(c.admin, &r)
		for _, field := range r.Fields {
			text.WriteString(field.String() + "\r\n")
		}
	}
	c.Reply.Verbatim("txt", text.String())
	return nil
}

func wantsSection(asked [][]byte, section string) bool {
	isDefault := section != "commandstats" && section != "latencystats"
	for _, name := range asked {
		if command.IsWord(name, section) || command.IsWord(name, "all") || command.IsWord(name, "everything") || command.IsWord(name, "default") && isDefault {
			return true
		}
	}
	return len(asked) == 0 && isDefault
}

// Report returns the fields of every section, for the metrics.
func (a *Admin) Report() *stats.Report {
	r := new(stats.Report)
	for _, section := range infoSections {
		section.fill(a, r)
	}
	r.Add("syncs", a.storage.Syncs())
	return r
}
