package scripting

import (
	"context"
	"log/slog"
	"strings"

	"moonbase/scripting/lua/inspect"
	"moonbase/scripting/lua/vm"
)

// ScriptLogMessage is the message of each log record that redis.log or print makes.
const ScriptLogMessage = "redis.log"

// log is redis.log.
func (s *state) log(*vm.State) int {
	if s.Top() < 2 {
		refuse(s.State, "redis.log() requires two arguments or more.")
	}
	n, ok := vm.ToNumber(s.Arg(1))
	if !ok {
		refuse(s.State, "First argument must be a number (log level).")
	}
	index := vm.Truncate(n)
	if index < 0 || index >= len(logLevels) {
		refuse(s.State, "Invalid log level.")
	}
	s.writeLog(logLevels[index].level, s.Args()[1:])
	return 0
}

// print is a module's print, which is redis.log at LOG_NOTICE.
func (s *state) print(*vm.State) int {
	s.writeLog(slog.LevelInfo, s.Args())
	return 0
}

// writeLog logs values on one line. Redis leaves out all but strings and numbers, and a module does not.
func (s *state) writeLog(level slog.Level, values []vm.Value) {
	logger := s.runtime.options.Logger
	if repeated := s.loading != nil && !s.loading.first; repeated || !logger.Enabled(context.Background(), level) {
		return
	}
	var parts []string
	for _, v := range values {
		if text, ok := s.ToString(v); ok {
			s.Charge(len(text))
			parts = append(parts, text)
		} else if s.dialect == moduleDialect {
			parts = append(parts, inspect.Value(s.State, v))
		}
	}
	line := strings.Join(parts, " ")
	if s.host != nil && s.host.Logged(line) {
		return
	}
	if s.dialect == moduleDialect {
		logger = logger.With("module", s.module)
	}
	// As an attribute, the text is quoted, and so cannot pass for a line of the server's.
	logger.Log(context.Background(), level, ScriptLogMessage, "text", line)
}
