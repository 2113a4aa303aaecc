package manage

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/redis/go-redis/v9"
)

const (
	// importBatch is how many keys are read, and then written, in one pipeline.
	importBatch = 500
	// importTimeout bounds the wait for one pipeline, whose values may be large.
	importTimeout = 5 * time.Minute
	// namedRefusals is how many of the keys that cannot be copied are listed.
	namedRefusals = 20
)

// errSourceChanged means that the copy may lack writes.
var errSourceChanged = errors.New("the source was written to during the copy. Stop its writers, send FLUSHALL to each shard here, and import again")

// importer copies one Redis Cluster.
type importer struct {
	*Tool
	from, to        *redis.ClusterClient
	copied, refused atomic.Int64
	saying          sync.Mutex
	ticks           <-chan time.Time
}

// Import copies the keys and function libraries of a Redis Cluster into the cluster of the node
// at seed. source is HOST:PORT, or a redis:// or rediss:// URL. Nothing there is changed.
func (t *Tool) Import(ctx context.Context, seed, source string, replace bool) error {
	if !strings.Contains(source, "://") {
		source = "redis://" + source
	}
	options, err := redis.ParseClusterURL(source)
	if err != nil { // That would quote the password.
		return errors.New("the source must be HOST:PORT, or a URL such as redis://USER:PASSWORD@HOST:PORT")
	}
	if options.ReadTimeout = importTimeout; options.TLSConfig != nil {
		options.TLSConfig.ServerName = "" // Each node has a name of its own.
		options.TLSConfig = cmp.Or(t.TLS, options.TLSConfig)
	}
	first, err := t.reach(ctx, seed)
	if err == nil {
		_, err = t.shardOf(first)
	}
	if err != nil {
		return err
	}
	im := &importer{Tool: t, ticks: time.Tick(attemptTime), from: redis.NewClusterClient(options), to: redis.NewClusterClient(&redis.ClusterOptions{
		Addrs: []string{seed}, Username: t.User, Password: t.Password, TLSConfig: t.TLS, ReadTimeout: importTimeout,
	})}
	defer im.from.Close()
	defer im.to.Close()

	if keys, err := im.to.DBSize(ctx).Result(); err != nil {
		return err
	} else if keys > 0 && !replace {
		return fmt.Errorf("the cluster has %d keys already. Add --replace to overwrite those that the source has too", keys)
	}
	if err := im.copyAll(ctx); err != nil {
		return err
	}
	if t.say("Copied %d keys.", im.copied.Load()); im.refused.Load() > 0 {
		return fmt.Errorf("%d keys could not be copied", im.refused.Load())
	}
	return nil
}

// copyAll compares each master's count of writes before any is copied, and after all are.
func (im *importer) copyAll(ctx context.Context) error {
	var before sync.Map
	for _, step := range []func(context.Context, *redis.Client) error{
		func(ctx context.Context, master *redis.Client) error {
			mark, err := markWrites(ctx, master)
			before.Store(master.Options().Addr, mark)
			return err
		},
		im.copyFunctions,
		im.copyKeys,
		func(ctx context.Context, master *redis.Client) error {
			mark, err := markWrites(ctx, master)
			if earlier, _ := before.Load(master.Options().Addr); err == nil && earlier != mark {
				err = errSourceChanged
			}
			return err
		},
	} {
		err := im.from.ForEachMaster(ctx, func(ctx context.Context, master *redis.Client) error {
			if err := step(ctx, master); err != nil {
				return fmt.Errorf("%s: %w", master.Options().Addr, err)
			}
			return nil
		})
		if err != nil {
			return fmt.Errorf("importing from %s: %w", im.from.Options().Addrs[0], err)
		}
	}
	return nil
}

// markWrites returns a text that changes with each write command that a master runs, in a script too,
// and if it restarts. Redis's own count of changes will not do, as each save resets it.
func markWrites(ctx context.Context, master *redis.Client) (string, error) {
	commands, info := master.Command(ctx), master.InfoMap(ctx, "all")
	if err := cmp.Or(commands.Err(), info.Err()); err != nil {
		return "", err
	}
	for db := range info.Val()["Keyspace"] {
		if db != "db0" {
			return "", fmt.Errorf("it has keys in %s, and only database 0 can be imported", db)
		}
	}
	mark := info.Item("Server", "run_id")
	stats := info.Val()["Commandstats"]
	for _, field := range slices.Sorted(maps.Keys(stats)) {
		name, sub, _ := strings.Cut(strings.TrimPrefix(field, "cmdstat_"), "|")
		writes := name == "xgroup" || name == "function" && slices.Contains([]string{"load", "delete", "flush", "restore"}, sub)
		if command := commands.Val()[name]; writes || command != nil && slices.Contains(command.Flags, "write") {
			if calls, _, _ := strings.Cut(stats[field], ","); calls != "calls=0" {
				mark += " " + field + " " + calls
			}
		}
	}
	return mark, nil
}

// copyFunctions gives each shard the libraries of one master.
func (im *importer) copyFunctions(ctx context.Context, master *redis.Client) error {
	if info, err := master.Do(ctx, "COMMAND", "INFO", "function").Slice(); err != nil || len(info) == 0 || info[0] == nil { // Before Redis 7.
		return err
	}
	payload, err := master.FunctionDump(ctx).Result()
	if err != nil {
		return err
	}
	return im.to.ForEachMaster(ctx, func(ctx context.Context, leader *redis.Client) error {
		return leader.Do(ctx, "FUNCTION", "RESTORE", payload, "REPLACE").Err()
	})
}

func (im *importer) copyKeys(ctx context.Context, master *redis.Client) error {
	for cursor := uint64(0); ; {
		keys, next, err := master.Scan(ctx, cursor, "", importBatch).Result()
		if err == nil {
			err = im.copyBatch(ctx, master, keys)
		}
		if cursor = next; err != nil || cursor == 0 {
			return err
		}
		select {
		case <-im.ticks:
			im.progress("  %d keys so far", im.copied.Load())
		default:
		}
	}
}

// copyBatch gives each key the time that it has left, so the two clusters' clocks need not agree.
func (im *importer) copyBatch(ctx context.Context, master *redis.Client, keys []string) error {
	reads, writes := master.Pipeline(), im.to.Pipeline()
	payloads, lives := make([]*redis.StringCmd, len(keys)), make([]*redis.Cmd, len(keys))
	for i, key := range keys {
		payloads[i], lives[i] = reads.Dump(ctx, key), reads.Do(ctx, "PTTL", key)
	}
	_, _ = reads.Exec(ctx) // Each command has its error.
	for i, key := range keys {
		left, err := lives[i].Int64()
		switch err = cmp.Or(err, payloads[i].Err()); {
		case errors.Is(err, redis.Nil), err == nil && (left == 0 || left < -1): // It has expired.
		case err != nil:
			return err
		default:
			writes.Do(ctx, "RESTORE", key, max(left, 0), payloads[i].Val(), "REPLACE")
		}
	}
	results, _ := writes.Exec(ctx)
	for _, result := range results {
		switch err := result.Err(); {
		case err == nil:
			im.copied.Add(1)
		case !refusesKey(err):
			return fmt.Errorf("writing %.200q: %w", result.Args()[1], err)
		case im.refused.Add(1) <= namedRefusals:
			im.progress("  %.200q was not copied: %v", result.Args()[1], err)
		}
	}
	return nil
}

// refusesKey reports whether an error of RESTORE is about that one key, such as a type that Moonbase lacks.
func refusesKey(err error) bool {
	reply, ok := errors.AsType[redis.Error](err)
	return ok && strings.HasPrefix(reply.Error(), "ERR ")
}

// progress is say for any goroutine.
func (im *importer) progress(format string, args ...any) {
	im.saying.Lock()
	defer im.saying.Unlock()
	im.say(format, args...)
}
