package command

import (
	"fmt"
	"strings"
)

func init() {
	register("server", &Command{Name: "info", Arity: -1, Flags: Loading | Stale, Categories: "dangerous", Since: "1.0.0",
		Syntax: "[section [section ...]]", Summary: "Reports on the server.", Run: infoCommand})
}

// infoSections lists INFO's sections in order.
var infoSections = []string{
	"Server", "Clients", "Memory", "Persistence", "Stats", "Replication", "CPU", "Modules",
	"Commandstats", "Errorstats", "Latencystats", "Cluster", "Keyspace",
}

// infoWriters holds what writes each section.
var infoWriters = map[string][]func(*Engine, *report){}

// registerInfo adds fields to a section. Each service does so in its own file.
func registerInfo(section string, write func(*Engine, *report)) {
	infoWriters[section] = append(infoWriters[section], write)
}

// report is the text of INFO.
type report struct {
	strings.Builder
}

func (r *report) field(name string, value any) { fmt.Fprintf(r, "%s:%v\r\n", name, value) }

func infoCommand(c *Call) error {
	c.reply.Verbatim("txt", c.engine.info(c.args[1:]))
	return nil
}

func (e *Engine) info(asked [][]byte) string {
	var r report
	for _, section := range infoSections {
		if !wantsSection(asked, strings.ToLower(section)) {
			continue
		}
		if r.Len() > 0 {
			r.WriteString("\r\n")
		}
		r.WriteString("# " + section + "\r\n")
		for _, write := range infoWriters[section] {
			write(e, &r)
		}
	}
	return r.String()
}

func wantsSection(asked [][]byte, section string) bool {
	isDefault := section != "commandstats" && section != "latencystats"
	for _, name := range asked {
		if is(name, section) || is(name, "all") || is(name, "everything") || is(name, "default") && isDefault {
			return true
		}
	}
	return len(asked) == 0 && isDefault
}
