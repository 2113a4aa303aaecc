package moduletest

import (
	"fmt"
	"os"
	"strings"
	"time"

	"github.com/tidwall/redcon"

	"moonbase/scripting/lua/inspect"
	"moonbase/scripting/lua/vm"
)

// send has c make the request in the arguments from the nth on.
func (r *runner) send(c *client, n int) {
	r.CheckAny(n)
	var request [][]byte
	for ; n <= r.Top(); n++ {
		if f, ok := r.Arg(n).(vm.Number); ok {
			request = append(request, []byte(inspect.Number(f)))
		} else {
			request = append(request, []byte(r.CheckString(n)))
		}
	}
	c.send(request)
	if err := r.overdue(); err != nil {
		r.Abort(err)
	}
}

// ask is send on the test's own connection, and returns the reply.
func (r *runner) ask(n int) redcon.RESP {
	c := r.sandbox().clients[0]
	r.send(c, n)
	if c.blocked() {
		c.endWait()
		r.failf("the command blocked; call it with t.start")
	}
	return r.receive(c)
}

func (r *runner) receive(c *client) redcon.RESP {
	size, reply := redcon.ReadNextRESP(c.endWait())
	if size == 0 {
		r.failf("the command gave no RESP2 reply")
	}
	return reply
}

// toLua converts a reply as redis.call does in a script.
func (r *runner) toLua(reply redcon.RESP) vm.Value {
	switch {
	case reply.Type == redcon.Integer:
		return r.Int(int(reply.Int()))
	case reply.Type == redcon.Bulk && reply.Data != nil:
		return r.String(reply.String())
	case reply.Type == redcon.Bulk, reply.Count < 0:
		return vm.False
	}
	table := r.NewTable(0, 0)
	switch reply.Type {
	case redcon.String:
		r.SetField(table, "ok", r.String(reply.String()))
	case redcon.Error:
		r.SetField(table, "err", r.String(reply.String()))
	default:
		reply.ForEach(func(item redcon.RESP) bool {
			r.SetInt(table, vm.Len(table)+1, r.toLua(item))
			return true
		})
	}
	return table
}

func (r *runner) call(*vm.State) int {
	reply := r.ask(1)
	if reply.Type == redcon.Error {
		r.failf("%s", reply.Data)
	}
	return r.Return(r.toLua(reply))
}

func (r *runner) pcall(*vm.State) int { return r.Return(r.toLua(r.ask(1))) }

func (r *runner) now(*vm.State) int { return r.Return(r.Int(int(r.sandbox().clock.Now().UnixMilli()))) }

// equal is t.equal(got, want [, note]).
func (r *runner) equal(*vm.State) int {
	if r.Arg(1) == r.tools {
		r.failf("write t.equal, not t:equal")
	}
	if got, want := inspect.Value(r.State, r.CheckAny(1)), inspect.Value(r.State, r.CheckAny(2)); got != want {
		r.failf("got %s, want %s", shortened(got), strings.TrimSuffix(shortened(want)+": "+r.OptString(3, ""), ": "))
	}
	return 0
}

// refused is t.refused(text, command...).
func (r *runner) refused(*vm.State) int {
	want := r.CheckString(1)
	if reply := r.ask(2); reply.Type != redcon.Error || !strings.Contains(reply.String(), want) {
		r.failf("got %s, want an error with %q", shortened(inspect.Value(r.State, r.toLua(reply))), want)
	}
	return 0
}

// advance is t.advance(milliseconds).
func (r *runner) advance(*vm.State) int {
	const century = 100 * 365 * 24 * 3600e3
	ms := r.CheckNumber(1)
	if !(ms >= -century && ms <= century) {
		r.ArgError(1, "must be at most a century")
	}
	r.sandbox().core.Advance(r.sandbox().clock, time.Duration(ms*float64(time.Millisecond)))
	return 0
}

// start is t.start(command...), which calls a command on a new connection.
func (r *runner) start(*vm.State) int {
	c := r.sandbox().connect()
	r.send(c, 1)
	return r.Return(r.NewLibrary(vm.Library{
		"blocked": func(*vm.State) int { return r.Return(vm.Bool(c.blocked())) },
		"reply": func(*vm.State) int {
			if c.blocked() {
				r.failf("the command is still blocked")
			}
			return r.Return(r.toLua(r.receive(c)))
		},
	}))
}

// printValues is print, which shows what is inside tables. It writes where redis.log does.
func printValues(s *vm.State) int {
	var texts []string
	for _, v := range s.Args() {
		texts = append(texts, inspect.Value(s, v))
	}
	fmt.Fprintln(os.Stderr, strings.Join(texts, " "))
	return 0
}

func shortened(text string) string {
	const longest = 500
	if len(text) > longest {
		return text[:longest] + "..."
	}
	return text
}
