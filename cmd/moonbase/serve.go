package main

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"os/signal"
	"slices"
	"sync/atomic"
	"syscall"

	"github.com/coreos/go-systemd/v22/daemon"

	"moonbase/server"
	"moonbase/server/clock"
	"moonbase/server/config"
	"moonbase/server/process"
	"moonbase/server/version"
)

// defaultsVariable holds options that come before the config file. The image sets it.
const defaultsVariable = "MOONBASE_DEFAULTS"

func readConfig(args []string) (*config.Config, error) {
	cfg := config.New()
	if err := cfg.SetDefaults(os.Getenv(defaultsVariable)); err != nil {
		return nil, fmt.Errorf("%s: %w", defaultsVariable, err)
	}
	return cfg, cfg.SetArgs(args)
}

// supervisorOf returns who must be told that the server is ready: "systemd", "upstart" or "no".
func supervisorOf(cfg *config.Config) string {
	switch mode := config.Supervised.In(cfg); {
	case os.Getenv("UPSTART_JOB") != "" && (mode == "upstart" || mode == "auto"):
		return "upstart"
	case mode == "systemd", mode == "auto" && os.Getenv("NOTIFY_SOCKET") != "":
		return "systemd"
	}
	return "no"
}

func serve(args []string) error {
	cfg, err := readConfig(args)
	if err != nil {
		return err
	}
	supervisor := supervisorOf(cfg)
	if config.Daemonize.In(cfg) && supervisor == "no" && !inBackground() {
		return startInBackground(args, cfg.Stdin())
	}
	log, err := openLog(cfg)
	if err != nil {
		return err
	}
	log.Info("starting", "version", version.Moonbase, "pid", os.Getpid(), "config", cfg.File(), "dir", config.Dir.In(cfg))
	if config.Supervised.In(cfg) == "upstart" && supervisor == "no" {
		log.Warn("supervised upstart has no effect, as UPSTART_JOB is not set")
	}
	err = (&service{config: cfg, log: log, supervisor: supervisor}).run()
	if err != nil && config.LogFile.In(cfg) != "" {
		log.Error("exiting", "error", err)
	}
	return err
}

// service is the server as the system sees it.
type service struct {
	config     *config.Config
	log        *slog.Logger
	supervisor string
	// pidFile is set once this process has written it.
	pidFile string
}

// signalled is why a context has ended.
type signalled struct{ os.Signal }

func (s signalled) Error() string { return s.String() }

func (s *service) run() error {
	ctx, stop := context.WithCancelCause(context.Background())
	defer stop(nil)
	signals := make(chan os.Signal, 1)
	signal.Notify(signals, syscall.SIGTERM, syscall.SIGINT)
	signal.Ignore(syscall.SIGHUP, syscall.SIGPIPE) // Neither a closed terminal nor a closed log ends the server.
	go func() { stop(signalled{<-signals}) }()
	var opened atomic.Pointer[server.Server]
	go process.PaceCollector(ctx, func() int64 {
		if running := opened.Load(); running != nil {
			return running.Engine.Memory.Used()
		}
		return 0
	})
	go process.LimitMemory(ctx, func() int64 { return config.MaxMemory.In(s.config) })
	defer s.removePIDFile()

	s.notify("STATUS=Loading")
	running, err := server.Open(server.Options{
		Config: s.config, Clock: clock.System{}, Log: s.log, Interrupt: ctx.Done(),
		Accepting: func() {
			s.writePIDFile()
			releaseParent()
		},
	})
	if errors.Is(err, server.ErrInterrupted) {
		s.log.Info(err.Error())
		return nil
	} else if err != nil {
		return err
	}
	s.notify("STATUS=Ready to accept connections\n" + daemon.SdNotifyReady)
	if s.supervisor == "upstart" { // It takes this as the sign of readiness, and continues the process.
		_ = syscall.Kill(os.Getpid(), syscall.SIGSTOP)
	}
	opened.Store(running)
	go process.ReleaseWhenIdle(ctx, running.Engine.Memory.Used)

	serving, stopServing := context.WithCancel(context.Background())
	defer stopServing()
	context.AfterFunc(ctx, func() {
		if cause, ok := errors.AsType[signalled](context.Cause(ctx)); ok {
			s.prepareToStop(running, cause.Signal)
		}
		stopServing()
	})
	return running.Serve(serving)
}

func (s *service) prepareToStop(running *server.Server, received os.Signal) {
	s.log.Info("received a signal", "signal", received)
	s.notify(daemon.SdNotifyStopping)
	flags := config.ShutdownOnSigterm.In(s.config)
	if received == syscall.SIGINT {
		flags = config.ShutdownOnSigint.In(s.config)
	}
	if save := slices.Contains(flags, "save"); save || slices.Contains(flags, "nosave") {
		running.Engine.SaveAtClose(save)
	}
}

func (s *service) notify(state string) {
	if s.supervisor != "systemd" {
		return
	}
	if sent, err := daemon.SdNotify(false, state); !sent {
		s.log.Warn("cannot notify systemd: the unit needs Type=notify", "error", err)
	}
}

// writePIDFile only warns, as Redis's stock file names a folder that few may write to.
func (s *service) writePIDFile() {
	path := s.config.Resolve(config.PIDFile)
	if path == "" {
		return
	}
	if err := os.WriteFile(path, fmt.Appendln(nil, os.Getpid()), 0o644); err != nil {
		s.log.Warn("cannot write the pidfile", "error", err)
		return
	}
	s.pidFile = path
}

func (s *service) removePIDFile() {
	if s.pidFile == "" {
		return
	}
	if err := os.Remove(s.pidFile); err != nil {
		s.log.Warn("cannot remove the pidfile", "error", err)
	}
}
