package main

import (
	"errors"
	"fmt"
	"io"
	"log/slog"
	"os"
	"runtime/debug"

	"moonbase/server/config"
)

// openLog follows the logfile, loglevel and syslog settings.
func openLog(cfg *config.Config) (*slog.Logger, error) {
	var out io.Writer = os.Stdout
	if path := cfg.Resolve(config.LogFile); path != "" {
		file, err := logFile(path).open()
		if err == nil {
			err = errors.Join(debug.SetCrashOutput(file, debug.CrashOptions{}), file.Close())
		}
		if err != nil {
			return nil, fmt.Errorf("logfile: %w", err)
		}
		out = logFile(path)
	}
	log := slog.New(slog.NewTextHandler(out, &slog.HandlerOptions{Level: cfg}))
	if !config.SyslogEnabled.In(cfg) {
		return log, nil
	}
	system, err := syslogHandler(cfg)
	if err != nil {
		log.Warn("cannot reach syslog, so syslog-enabled has no effect", "error", err)
		return log, nil
	}
	return slog.New(slog.NewMultiHandler(log.Handler(), system)), nil
}

// logFile is opened for each line, as in Redis, so that rotating it needs no signal.
type logFile string

func (path logFile) open() (*os.File, error) {
	return os.OpenFile(string(path), os.O_WRONLY|os.O_APPEND|os.O_CREATE, 0o640)
}

func (path logFile) Write(line []byte) (int, error) {
	file, err := path.open()
	if err != nil {
		return 0, err
	}
	n, err := file.Write(line)
	return n, errors.Join(err, file.Close())
}
