package manage

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"strings"
	"sync"
	"text/tabwriter"

	"moonbase/server/consensus"
)

// Status describes the cluster of the node at seed. It returns an error unless every shard has a leader and all its members.
func (t *Tool) Status(ctx context.Context, seed string) error {
	if err := consensus.CheckAddress(seed); err != nil {
		return err
	}
	first, err := t.inspect(ctx, seed)
	if err != nil {
		return err
	}
	if _, err := t.shardOf(first); err != nil {
		return err
	}
	layout, err := t.layoutOf(ctx, seed)
	if err != nil {
		return err
	}
	var problems []error
	if layout.Cluster == "" {
		_, problems = t.statusOfShard(ctx, first, first.cluster)
		t.say("  Slots: %s (%d)", layout.Served.String(), layout.Served.Len())
		t.describeWork(layout)
	} else {
		problems = t.statusOfShards(ctx, layout)
	}
	if err := errors.Join(problems...); err != nil {
		return notYet{err}
	}
	t.say("Every shard has a leader and all its members.")
	return nil
}

// statusOfShard describes the shard of a member, under this ID. It returns its leader, if it has one, and what is amiss.
func (t *Tool) statusOfShard(ctx context.Context, n node, id string) (leader node, problems []error) {
	leader, err := (&shard{t, n.cluster, []string{n.address}}).leader(ctx)
	if err != nil {
		t.report(ctx, n, id)
		return leader, []error{err}
	}
	for _, r := range t.report(ctx, leader, id) {
		if problem := r.problem(); problem != "" {
			problems = append(problems, fmt.Errorf("%s: %s", r.member.address, problem))
		}
	}
	return leader, problems
}

// awaitHealth is Status, once that has nothing to complain of.
func (t *Tool) awaitHealth(ctx context.Context, seed string) error {
	var text strings.Builder
	quiet := *t
	quiet.Out, quiet.settled = &text, true
	err := t.retry(ctx, func() error {
		text.Reset()
		return quiet.Status(ctx, seed)
	})
	_, _ = io.WriteString(t.Out, text.String()) // As with all progress, a closed output stops nothing.
	return err
}

// memberReport is what one node says of a member, and what that says of itself.
type memberReport struct {
	member member
	node   node
	err    error
}

// problem is "" for a member that does its part.
func (r memberReport) problem() string {
	switch {
	case r.err != nil:
		return r.err.Error()
	case r.node.problem != "":
		return r.node.problem
	case !r.member.online:
		return "it is out of touch with the shard"
	case r.member.role == consensus.Learner:
		return "it does not vote yet"
	}
	return ""
}

// report asks each member that from knows, and prints a table under the shard's ID.
func (t *Tool) report(ctx context.Context, from node, id string) []memberReport {
	reports := make([]memberReport, len(from.members))
	var asking sync.WaitGroup
	for i, m := range from.members {
		asking.Go(func() {
			n, err := t.inspect(ctx, m.address)
			if err == nil && (n.id != m.id || n.cluster != from.cluster) {
				err = errors.New("another node has its address. See: moonbase cluster replace")
			}
			reports[i] = memberReport{m, n, cmp.Or(errors.Unwrap(err), err)}
		})
	}
	asking.Wait()
	t.say("Shard %s, term %d", id, from.term)
	table := tabwriter.NewWriter(t.Out, 0, 0, 2, ' ', 0)
	defer table.Flush()
	fmt.Fprintln(table, "  ADDRESS\tID\tROLE\tCOMMIT\tAPPLIED\tLAG\tSTATE")
	for _, r := range reports {
		progress := "-\t-\t-\t-"
		if r.err == nil {
			progress = fmt.Sprintf("%s\t%d\t%d\t%d", r.node.role, r.node.commit, r.node.applied, r.member.lag)
		}
		fmt.Fprintf(table, "  %s\t%s\t%s\t%s\n", r.member.address, r.member.id, progress, cmp.Or(r.problem(), "ok"))
	}
	return reports
}
