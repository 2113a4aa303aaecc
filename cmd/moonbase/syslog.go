package main

import (
	"bytes"
	"log/slog"
	"log/syslog"

	"moonbase/server/config"
)

var syslogFacilities = map[string]syslog.Priority{
	"user": syslog.LOG_USER, "local0": syslog.LOG_LOCAL0, "local1": syslog.LOG_LOCAL1, "local2": syslog.LOG_LOCAL2,
	"local3": syslog.LOG_LOCAL3, "local4": syslog.LOG_LOCAL4, "local5": syslog.LOG_LOCAL5, "local6": syslog.LOG_LOCAL6,
	"local7": syslog.LOG_LOCAL7,
}

// dialSyslog connects to the system's logger. Tests replace it.
var dialSyslog = syslog.New

// syslogHandler returns a handler that follows the syslog settings.
func syslogHandler(cfg *config.Config) (slog.Handler, error) {
	writer, err := dialSyslog(syslogFacilities[config.SyslogFacility.In(cfg)], config.SyslogIdent.In(cfg))
	if err != nil {
		return nil, err
	}
	return slog.NewTextHandler(syslogWriter{writer}, &slog.HandlerOptions{Level: cfg}), nil
}

// syslogWriter sends each line of a text handler with the severity of its level.
type syslogWriter struct{ *syslog.Writer }

func (w syslogWriter) Write(line []byte) (int, error) {
	_, rest, _ := bytes.Cut(line, []byte(" ")) // The time comes first, and syslog adds its own.
	level, _, _ := bytes.Cut(rest, []byte(" "))
	send := w.Debug
	switch string(level) {
	case "level=ERROR":
		send = w.Err
	case "level=WARN":
		send = w.Warning
	case "level=INFO":
		send = w.Notice
	}
	return len(line), send(string(rest))
}
