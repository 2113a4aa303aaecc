// Package manage is the "moonbase cluster" tool: a client that creates, checks and repairs a cluster.
//
// It keeps no state. Each operation reads where things stand and sends commands that are safe
// to repeat, so it can be killed and run again.
package manage

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net"
	"slices"
	"strings"
	"time"

	"github.com/redis/go-redis/v9"

	"moonbase/server/consensus"
)

// Tool says how to reach the nodes.
type Tool struct {
	User, Password string
	// TLS is nil for plain connections.
	TLS *tls.Config
	// Timeout is how long to wait for a node that does not answer, or a shard without a leader.
	Timeout time.Duration
	// Out takes the progress and the results.
	Out io.Writer
	// Force goes past what AddShard and RemoveShard would otherwise refuse.
	Force bool
	// settled has Status also wait for the shards to agree, and to delete the keys that have moved.
	settled bool
}

const (
	// attemptTime bounds one request. An operation that takes longer is sent again, and goes on where it was.
	attemptTime = 2 * time.Second
	retryDelay  = 50 * time.Millisecond
)

func (t *Tool) say(format string, args ...any) { fmt.Fprintf(t.Out, format+"\n", args...) }

// send runs one command on a connection of its own.
func (t *Tool) send(ctx context.Context, address string, args ...any) *redis.Cmd {
	client := redis.NewClient(&redis.Options{
		Addr: address, Username: t.User, Password: t.Password, TLSConfig: t.TLS, Protocol: 2, DisableIdentity: true,
		MaxRetries: -1, DialerRetries: 1, ReadTimeout: -1, ContextTimeoutEnabled: true,
	})
	defer client.Close()
	cmd := client.Do(ctx, args...)
	if err := cmd.Err(); err != nil {
		cmd.SetErr(fmt.Errorf("%s: %w", address, err))
	}
	return cmd
}

// ask is send, for no longer than attemptTime.
func (t *Tool) ask(ctx context.Context, address string, args ...any) *redis.Cmd {
	ctx, cancel := context.WithTimeout(ctx, attemptTime)
	defer cancel()
	return t.send(ctx, address, args...)
}

// notYet is a state that should pass by itself.
type notYet struct{ error }

// passes reports whether an error may be gone at the next try.
func passes(err error) bool {
	if reply, ok := errors.AsType[redis.Error](err); ok {
		code, _, _ := strings.Cut(reply.Error(), " ")
		return slices.Contains([]string{"NOTLEADER", "LOADING", "BUSY", "TRYAGAIN"}, code)
	}
	_, waiting := errors.AsType[notYet](err)
	_, network := errors.AsType[net.Error](err)
	return waiting || network || errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF)
}

// retry calls try until it succeeds, fails for good, or has failed for all of Timeout.
func (t *Tool) retry(ctx context.Context, try func() error) error {
	for began, said := time.Now(), time.Now(); ; time.Sleep(retryDelay) {
		err := try()
		if err == nil || !passes(err) || ctx.Err() != nil || time.Since(began) > t.Timeout {
			return err
		}
		if time.Since(said) > attemptTime {
			said = time.Now()
			t.say("  waiting: %v", err)
		}
	}
}

// node is what a node says of itself, in CLUSTER MEMBERS.
type node struct {
	// address is where the tool has reached it.
	address               string
	id, cluster, problem  string
	role                  consensus.Role
	term, commit, applied int64
	members               []member
}

type member struct {
	id, address string
	role        consensus.Role
	online      bool
	lag         int64
}

// find returns the member with this ID or address, other than the one with the ID except.
func (n node) find(who, except string) (member, bool) {
	for _, m := range n.members {
		if (m.id == who || m.address == who) && m.id != except {
			return m, true
		}
	}
	return member{}, false
}

// votes reports whether the node with this ID is a full member.
func (n node) votes(id string) bool {
	m, listed := n.find(id, "")
	return listed && m.role != consensus.Learner
}

// field returns a value of a map in RESP2, or the zero value.
func field[T any](reply any, name string) (value T) {
	list, _ := reply.([]any)
	for i := 0; i+1 < len(list); i += 2 {
		if list[i] == name {
			value, _ = list[i+1].(T)
		}
	}
	return value
}

func (t *Tool) inspect(ctx context.Context, address string) (node, error) {
	reply, err := t.ask(ctx, address, "CLUSTER", "MEMBERS").Result()
	if redis.HasErrorPrefix(err, "This instance has cluster support disabled") {
		err = fmt.Errorf("%w. Start it with --cluster-enabled yes", err)
	}
	n := node{
		address: address, id: field[string](reply, "id"), cluster: field[string](reply, "cluster"), problem: field[string](reply, "problem"),
		role: consensus.Role(field[string](reply, "role")),
		term: field[int64](reply, "term"), commit: field[int64](reply, "commit"), applied: field[int64](reply, "applied"),
	}
	for _, m := range field[[]any](reply, "members") {
		n.members = append(n.members, member{
			id: field[string](m, "id"), address: field[string](m, "address"),
			role: consensus.Role(field[string](m, "role")), online: field[string](m, "health") == "online", lag: field[int64](m, "lag"),
		})
	}
	return n, err
}

// reach inspects a node that the user has named, which may still be starting.
func (t *Tool) reach(ctx context.Context, address string) (n node, err error) {
	if err := consensus.CheckAddress(address); err != nil {
		return n, err
	}
	err = t.retry(ctx, func() error {
		n, err = t.inspect(ctx, address)
		return err
	})
	return n, err
}

// shard follows one shard through changes of its leader and members.
type shard struct {
	*Tool
	id string
	// addresses are all at which its members have been known. The last leader's is first.
	addresses []string
}

// shardOf returns the shard of a node that is, or has been, a member.
func (t *Tool) shardOf(n node) (*shard, error) {
	if n.cluster == "" {
		return nil, fmt.Errorf("%s: %w", n.address, consensus.ErrNoCluster)
	}
	return &shard{t, n.cluster, []string{n.address}}, nil
}

// leader asks each known member once, until one says that it leads a majority.
func (s *shard) leader(ctx context.Context) (node, error) {
	for i := 0; i < len(s.addresses); i++ {
		n, err := s.inspect(ctx, s.addresses[i])
		if err != nil || n.cluster != s.id {
			continue
		}
		if n.role == consensus.Leader && n.hasMajority() {
			s.addresses[0], s.addresses[i] = s.addresses[i], s.addresses[0]
			return n, nil
		}
		for _, m := range n.members {
			if !slices.Contains(s.addresses, m.address) {
				s.addresses = append(s.addresses, m.address)
			}
		}
	}
	return node{}, notYet{errors.New("the shard has no leader. If a majority is gone for good, see: moonbase cluster recover")}
}

func (n node) hasMajority() bool {
	balance := 0
	for _, m := range n.members {
		switch {
		case m.role == consensus.Learner:
		case m.online:
			balance++
		default:
			balance--
		}
	}
	return balance > 0
}

func (s *shard) awaitLeader(ctx context.Context) (leader node, err error) {
	err = s.retry(ctx, func() error {
		leader, err = s.leader(ctx)
		return err
	})
	for _, m := range leader.members {
		if !slices.Contains(s.addresses, m.address) {
			s.addresses = append(s.addresses, m.address)
		}
	}
	return leader, err
}

// admit has the leader run a command that brings in newcomer, and waits until that is ready.
// It goes on for as long as the newcomer answers and the leader reaches it.
func (s *shard) admit(ctx context.Context, newcomer node, command ...any) error {
	for done := false; !done; {
		err := s.retry(ctx, func() error {
			leader, err := s.awaitLeader(ctx)
			if err != nil {
				return err
			}
			sendErr := s.ask(ctx, leader.address, command...).Err()
			if sendErr != nil && !passes(sendErr) {
				return sendErr
			}
			now, err := s.inspect(ctx, newcomer.address)
			if done = err == nil && sendErr == nil && now.problem == ""; done || err != nil {
				return err
			}
			if m, _ := leader.find(now.id, ""); !m.online || sendErr != nil && m.role != consensus.Learner {
				return cmp.Or[error](sendErr, notYet{fmt.Errorf("%s: %s", now.address, now.problem)})
			}
			if sendErr == nil && now.applied >= leader.commit {
				return notYet{fmt.Errorf("%s: %s", now.address, now.problem)}
			}
			s.say("  %s is catching up: it has applied entry %d of %d", now.address, now.applied, leader.commit)
			time.Sleep(10 * retryDelay)
			return nil
		})
		if err != nil {
			return err
		}
	}
	return nil
}

// await runs a command that cannot be resumed, and so has no time limit. It shows signs of life meanwhile.
func (t *Tool) await(ctx context.Context, address string, command ...any) error {
	done := make(chan error, 1)
	go func() { done <- t.send(ctx, address, command...).Err() }()
	for began, ticks := time.Now(), time.Tick(attemptTime); ; {
		select {
		case err := <-done:
			return err
		case <-ticks:
			t.say("  still writing the data (%s)", time.Since(began).Round(time.Second))
		}
	}
}
