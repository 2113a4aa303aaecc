// Command moonbase is a Redis-compatible server that is programmed in Lua.
package main

import (
	"context"
	"fmt"
	"log/slog"
	"os"
	"os/signal"
	"syscall"

	"moonbase/server"
	"moonbase/server/clock"
	"moonbase/server/command"
	"moonbase/server/config"
	"moonbase/server/process"
)

// subcommands are the tools that share the server's binary, by their first argument.
var subcommands = map[string]func(args []string) error{}

func main() {
	run, args := serve, os.Args[1:]
	if len(args) > 0 && subcommands[args[0]] != nil {
		run, args = subcommands[args[0]], args[1:]
	}
	if err := run(args); err != nil {
		fmt.Fprintln(os.Stderr, "moonbase:", err)
		os.Exit(1)
	}
}

func serve(args []string) error {
	cfg := config.New()
	if err := cfg.SetArgs(args); err != nil {
		return err
	}
	ctx, stop := signal.NotifyContext(context.Background(), syscall.SIGTERM, syscall.SIGINT)
	defer stop()

	log := slog.New(slog.NewTextHandler(os.Stdout, nil))
	log.Info("starting", "version", command.Version, "pid", os.Getpid())
	go process.PaceCollector(ctx)
	s, err := server.Open(server.Options{Config: cfg, Clock: clock.System{}, Log: log})
	if err != nil {
		return err
	}
	go process.ReleaseWhenIdle(ctx, s.UsedMemory)
	return s.Serve(ctx)
}
