package admin

import (
	"slices"
	"strings"
)

// absentCommands are those of Redis and Valkey that Moonbase lacks. Rules may name
// them and their subcommands, so that ACLs written for those servers load.
var absentCommands = strings.Fields(`
	asking cluster clusterscan commandlog failover host: hotkeys pfdebug pfselftest post readonly readwrite
	restore-asking sentinel sflush stralgo trimslots xcfgset xidmprecord
	client|capa client|import-source module|load module|loadex module|unload script|show
	arcount ardel ardelrange arget argetrange argrep arinfo arinsert arlastitems arlen armget armset arnext arop
	arring arscan arseek arset
	vadd vcard vdim vemb vgetattr vinfo vismember vlinks vrandmember vrange vrem vsetattr vsim`)

func isAbsentCommand(name string) bool { return slices.Contains(absentCommands, name) }
