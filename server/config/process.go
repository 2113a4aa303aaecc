package config

import (
	"errors"
	"log/slog"
	"math"
	"slices"
	"strings"
)

// Settings of the process as a whole.
var (
	Daemonize = boolean(Row{Name: "daemonize", Default: "no", Fixed: true,
		Doc: "Whether to go into the background once clients can connect. Set `logfile` too, or the log is lost."})
	Supervised = choice(Row{Name: "supervised", Default: "no", Fixed: true,
		Doc: "Whether to tell systemd or Upstart when the server is ready, and then not to daemonize. `auto` tells the one that started it."},
		"no", "upstart", "systemd", "auto")
	PIDFile = path(Row{Name: "pidfile",
		Doc: "A file that holds the process ID while the server runs."})
	LogFile = path(Row{Name: "logfile",
		Doc: "The file to log to, in place of standard output. It may be rotated at any time, with no signal."})
	LogLevel = choice(Row{Name: "loglevel", Default: "notice",
		Doc: "The least important lines that are logged."}, "debug", "verbose", "notice", "warning", "nothing")
	SyslogEnabled = boolean(Row{Name: "syslog-enabled", Default: "no", Fixed: true,
		Doc: "Whether log lines also go to the system's logger."})
	SyslogIdent = text(Row{Name: "syslog-ident", Default: "redis", Fixed: true,
		Doc: "The program's name in syslog."})
	SyslogFacility = choice(Row{Name: "syslog-facility", Default: "local0", Fixed: true,
		Doc: "The facility in syslog."}, "user", "local0", "local1", "local2", "local3", "local4", "local5", "local6", "local7")

	ShutdownOnSigterm = shutdownFlags(Row{Name: "shutdown-on-sigterm",
		Doc: "`save` or `nosave` says whether SIGTERM saves a snapshot. `default` does if there are save points. " +
			"`now`, `force`, `safe` and `failover` change nothing, as a signal always ends the server."})
	ShutdownOnSigint = shutdownFlags(Row{Name: "shutdown-on-sigint", Doc: "The same for SIGINT."})

	RenameCommand = lines(Row{Name: "rename-command", Secret: true,
		Doc: "A command and the name that clients and scripts must use for it, or `\"\"` to take it from them."})
)

func shutdownFlags(row Row) Setting[[]string] {
	row.Default, row.Words = "default", true
	return declare(row, func(s string) ([]string, error) {
		known, flags := []string{"default", "save", "nosave", "now", "force", "safe", "failover"}, strings.Fields(strings.ToLower(s))
		if len(flags) == 0 || slices.ContainsFunc(flags, func(flag string) bool { return !slices.Contains(known, flag) }) {
			return nil, errChoice(known)
		}
		if slices.Contains(flags, "save") && slices.Contains(flags, "nosave") {
			return nil, errors.New("shutdown options SAVE and NOSAVE can't be used simultaneously")
		}
		return slices.DeleteFunc(known, func(flag string) bool { return !slices.Contains(flags, flag) }), nil
	}, joinWords)
}

// Verbose is the level of log lines about single clients.
const Verbose = slog.LevelDebug + 2

var levels = map[string]slog.Level{
	"debug": slog.LevelDebug, "verbose": Verbose, "notice": slog.LevelInfo, "warning": slog.LevelWarn, "nothing": math.MaxInt,
}

// Level implements slog.Leveler by the loglevel setting.
func (c *Config) Level() slog.Level { return levels[LogLevel.In(c)] }
