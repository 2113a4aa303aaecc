package main

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"flag"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/redis/go-redis/v9/logging"

	"moonbase/server/cluster/manage"
	"moonbase/server/config"
)

func init() { subcommands["cluster"] = clusterTool }

const clusterUsage = `Usage:
  moonbase cluster create HOST:PORT... [--members N]    make a cluster of nodes that run with --cluster-enabled yes
  moonbase cluster status HOST:PORT                     exit 0 only if every shard has a leader and all its members
  moonbase cluster add-shard HOST:PORT NEW...           make empty nodes a new shard, and share the slots evenly
  moonbase cluster remove-shard HOST:PORT MEMBER        move the slots of a member's shard away, and take it out
  moonbase cluster replace HOST:PORT OLD NEW            put an empty node in the place of a member, alive or dead
  moonbase cluster recover HOST:PORT --accept-data-loss  make a survivor a new cluster, when a majority is gone for good
  moonbase cluster import HOST:PORT SOURCE [--replace]  copy a Redis Cluster, given as HOST:PORT or redis[s]://USER:PASSWORD@HOST:PORT

Each can be killed and run again.

Options:
  --members N                the members of a shard (default 3)
  --replace                  import into a cluster that has keys, and overwrite them
  --force                    add a second shard though keys have crossed slots; remove one that has no slots and is down
  --timeout DURATION         how long to wait for a node or a leader (default 15s)
  --user NAME                the ACL user
  --pass PASSWORD, -a        its password (default $REDISCLI_AUTH)
  --tls --cacert FILE        connect with TLS, and trust this authority
  --cert FILE --key FILE     the certificate to show`

func clusterTool(args []string) error {
	logging.Disable()
	tool := manage.Tool{Out: os.Stdout, Password: os.Getenv("REDISCLI_AUTH")}
	flags := flag.NewFlagSet("cluster", flag.ContinueOnError)
	flags.SetOutput(io.Discard)
	flags.DurationVar(&tool.Timeout, "timeout", 15*time.Second, "")
	flags.StringVar(&tool.User, "user", "", "")
	flags.StringVar(&tool.Password, "pass", tool.Password, "")
	flags.StringVar(&tool.Password, "a", tool.Password, "")
	flags.BoolVar(&tool.Force, "force", false, "")
	members, accepted, secure := flags.Int("members", 3, ""), flags.Bool("accept-data-loss", false, ""), flags.Bool("tls", false, "")
	replace := flags.Bool("replace", false, "")
	authority, certificate, key := flags.String("cacert", "", ""), flags.String("cert", "", ""), flags.String("key", "", "")

	words, err := parseAnywhere(flags, args)
	if errors.Is(err, flag.ErrHelp) || len(words) == 1 && words[0] == "help" {
		_, err = fmt.Println(clusterUsage)
		return err
	}
	if err != nil || len(words) < 2 {
		return fmt.Errorf("%w\n%s", cmp.Or(err, errors.New("an operation and an address are needed")), clusterUsage)
	}
	operation, words := words[0], words[1:]
	flags.Visit(func(f *flag.Flag) {
		only := map[string][]string{"members": {"create"}, "accept-data-loss": {"recover"}, "replace": {"import"},
			"force": {"create", "add-shard", "remove-shard"}}[f.Name]
		if only != nil && !slices.Contains(only, operation) {
			err = fmt.Errorf("--%s is an option of %s", f.Name, strings.Join(only, ", "))
		}
	})
	if err == nil && (*secure || *authority+*certificate+*key != "") {
		tool.TLS, err = clientTLS(*authority, *certificate, *key)
	}
	switch ctx := context.Background(); {
	case err != nil:
		return err
	case operation == "create":
		return tool.Create(ctx, words, *members)
	case operation == "status" && len(words) == 1:
		return tool.Status(ctx, words[0])
	case operation == "add-shard" && len(words) > 1:
		return tool.AddShard(ctx, words[0], words[1:])
	case operation == "remove-shard" && len(words) == 2:
		return tool.RemoveShard(ctx, words[0], words[1])
	case operation == "replace" && len(words) == 3:
		return tool.Replace(ctx, words[0], words[1], words[2])
	case operation == "import" && len(words) == 2:
		return tool.Import(ctx, words[0], words[1], *replace)
	case operation == "recover" && len(words) == 1:
		return tool.Recover(ctx, words[0], *accepted)
	}
	return fmt.Errorf("unknown operation, or wrong number of arguments for %q\n%s", operation, clusterUsage)
}

// parseAnywhere takes options before, between and after the other words, and returns those.
func parseAnywhere(flags *flag.FlagSet, args []string) (words []string, err error) {
	for err = flags.Parse(args); err == nil && flags.NArg() > 0; err = flags.Parse(flags.Args()[1:]) {
		words = append(words, flags.Arg(0))
	}
	return words, err
}

// clientTLS checks the nodes' certificates as they check each other's.
func clientTLS(authority, certificate, key string) (*tls.Config, error) {
	if authority == "" || (certificate == "") != (key == "") {
		return nil, errors.New("TLS needs --cacert, and --cert and --key go together")
	}
	cfg := config.New()
	if err := cfg.SetArgs([]string{"--tls-ca-cert-file", authority, "--tls-cert-file", certificate, "--tls-key-file", key}); err != nil {
		return nil, err
	}
	return cfg.ClientTLS()
}
