package keys

import (
	"fmt"
	"iter"
	"slices"

	"moonbase/datatypes/keyspace"
	"moonbase/datatypes/list"
	"moonbase/datatypes/set"
	"moonbase/datatypes/value"
	"moonbase/datatypes/zset"
	"moonbase/server/command"
	"moonbase/server/config"
	"moonbase/server/slots"
)

func sortCommands() []*command.Spec {
	const syntax = "key [BY pattern] [LIMIT offset count] [GET pattern [GET pattern ...]] [ASC|DESC] [ALPHA]"
	const categories = "-keyspace set sortedset list dangerous"
	// The keys that BY and GET read depend on the data, so no request shows them.
	source, byPattern := command.KeyAt(1, command.RO|command.Access), command.KeySpec{Flags: command.RO | command.Access, Find: func(indexes []int, _ [][]byte) []int { return indexes }}
	return command.Group("generic", []*command.Spec{
		{Name: "sort", Arity: -2, Flags: command.Write | command.DenyOOM | command.DynamicKeys, Categories: categories, Since: "1.0.0",
			Keys:   command.Keys(source, command.KeySpec{Flags: command.OW | command.Update, Find: findSortDestination}, byPattern),
			Syntax: syntax + " [STORE destination]", Summary: "Sorts the elements of a list, set or sorted set.", Run: sortCommand},
		{Name: "sort_ro", Arity: -2, Flags: command.ReadOnly | command.DynamicKeys, Keys: command.Keys(source, byPattern), Categories: categories, Since: "7.0.0",
			Syntax: syntax, Summary: "Is SORT without STORE.", Run: sortCommand},
	})
}

// GET patterns multiply the size of the result, so it has bounds of its own. The
// bytes of a reply are left to the output limit.
const (
	maxSortValues = 50_000_000
	maxSortBytes  = 4 << 30
)

var errSortSize = fmt.Errorf("ERR the GET options of SORT may give at most %d values and %d bytes", maxSortValues, int64(maxSortBytes))

// findSortDestination finds the argument of the last STORE, as parseSort does.
func findSortDestination(indexes []int, args [][]byte) []int {
	found := 0
	for i := 2; i+1 < len(args); i++ {
		switch {
		case command.IsWord(args[i], "limit"):
			i += 2
		case command.IsWord(args[i], "by"), command.IsWord(args[i], "get"):
			i++
		case command.IsWord(args[i], "store"):
			i++
			found = i
		}
	}
	if found == 0 {
		return indexes
	}
	return append(indexes, found)
}

// sortRequest is the options of SORT.
type sortRequest struct {
	descending, alpha bool
	// unsorted says that a BY pattern has no star.
	unsorted      bool
	by            *sortPattern
	gets          []sortPattern
	offset, count int64
	store         bool
	destination   []byte
}

func parseSort(c *command.Call) (r sortRequest, err error) {
	r.count = -1
	byAllowed := false // One check is enough, however many patterns there are.
	for rest := c.Args[2:]; len(rest) > 0 && err == nil; {
		taken := 2
		switch word := rest[0]; {
		case command.IsWord(word, "asc"), command.IsWord(word, "desc"):
			r.descending, taken = command.IsWord(word, "desc"), 1
		case command.IsWord(word, "alpha"):
			r.alpha, taken = true, 1
		case len(rest) < 2:
			return r, command.ErrSyntax
		case command.IsWord(word, "limit") && len(rest) > 2:
			r.offset, r.count, err = command.ParseRange(rest[1], rest[2])
			taken = 3
		case command.IsWord(word, "store") && c.Spec.Has(command.Write):
			r.store, r.destination = true, rest[1]
		case command.IsWord(word, "by"):
			pattern := parseSortPattern(rest[1])
			r.by, r.unsorted = &pattern, r.unsorted || !pattern.namesKeys
			if pattern.namesKeys {
				err = checkSortSlot(c, "BY", rest[1])
			}
			if err == nil && pattern.namesKeys && !byAllowed {
				err, byAllowed = authorizeSortPattern(c, "BY"), true
			}
		case command.IsWord(word, "get"):
			r.gets = append(r.gets, parseSortPattern(rest[1]))
			if string(rest[1]) != "#" {
				err = checkSortSlot(c, "GET", rest[1])
			}
			if err == nil && len(r.gets) == 1 {
				err = authorizeSortPattern(c, "GET")
			}
		default:
			return r, command.ErrSyntax
		}
		rest = rest[taken:]
	}
	return r, err
}

// readsOtherKeys reports whether the request depends on keys that it does not name.
func (r *sortRequest) readsOtherKeys() bool {
	return r.by != nil && !r.unsorted || slices.ContainsFunc(r.gets, func(p sortPattern) bool { return p.namesKeys })
}

// window returns the positions that LIMIT leaves of n, from first up to end.
func (r *sortRequest) window(n int) (first, end int) {
	first = int(min(max(r.offset, 0), int64(n)))
	if r.count < 0 {
		return first, n
	}
	return first, first + int(min(r.count, int64(n-first)))
}

func sortCommand(c *command.Call) error {
	r, err := parseSort(c)
	if err != nil {
		return err
	}
	if r.readsOtherKeys() {
		if err := c.Tx.ExtendAll(); err != nil {
			return err
		}
	}
	it := c.DB.Lookup(c.Args[1])
	// A set's own order differs from run to run, and must not reach a script or the data.
	if r.unsorted && it.Type() == value.Set && (r.store || c.Scripted) {
		r.unsorted, r.alpha, r.by = false, true, nil
	}
	result, err := r.elements(it)
	if err == nil && !r.unsorted {
		result, err = r.sort(c.DB, result, it.Type() == value.List)
	}
	switch {
	case err != nil:
		return err
	case len(result)*len(r.gets) > maxSortValues:
		return errSortSize
	case r.store:
		return storeSorted(c, &r, result)
	}
	c.Reply.Array(len(result) * max(len(r.gets), 1))
	for b := range r.values(c.DB, result) {
		_ = c.ReplyBulkOrNull(b, b != nil || r.gets == nil)
	}
	return nil
}

// elements returns all that the key holds or, if they are to stay unsorted, just
// those that the request asks for.
func (r *sortRequest) elements(it keyspace.Item) ([][]byte, error) {
	if !r.unsorted {
		r = &sortRequest{count: -1}
	}
	switch it.Type() {
	case value.None:
		return nil, nil
	case value.List:
		l := list.List(it.Value())
		first, end := r.window(l.Len())
		from := list.Head
		if r.descending {
			from = list.Tail
		}
		return slices.AppendSeq(make([][]byte, 0, end-first), l.Walk(from, first, end-first)), nil
	case value.Set:
		s := set.Set(it.Value())
		first, end := r.window(s.Len())
		return slices.AppendSeq(make([][]byte, 0, s.Len()), s.All())[first:end], nil
	case value.ZSet:
		z := zset.ZSet(it.Value())
		first, end := r.window(z.Len())
		if r.descending {
			first, end = z.Len()-end, z.Len()-first
		}
		members := make([][]byte, 0, end-first)
		for member := range z.Range(first, end, r.descending) {
			members = append(members, member)
		}
		return members, nil
	}
	return nil, keyspace.ErrWrongType
}

// values yields the elements or else what the GET patterns give for each, with nil for nothing.
func (r *sortRequest) values(db keyspace.DB, elements [][]byte) iter.Seq[[]byte] {
	if r.gets == nil {
		return slices.Values(elements)
	}
	return func(yield func([]byte) bool) {
		for _, element := range elements {
			for i := range r.gets {
				if !yield(r.gets[i].lookup(db, element)) {
					return
				}
			}
		}
	}
}

// fetchToStore returns what the GET patterns give, unless a copy would take too much memory.
func fetchToStore(c *command.Call, r *sortRequest, elements [][]byte) ([][]byte, error) {
	limit, refusal := int64(maxSortBytes), errSortSize
	if most := config.MaxMemory.In(c.Config); 0 < most && most < limit && !c.Tx.Replaying() {
		limit, refusal = most, command.ErrOutOfMemory
	}
	if most := config.ScriptWriteLimit.In(c.Config); c.Scripted && most < limit && !c.Tx.Replaying() {
		limit, refusal = most, command.ErrWriteLimit
	}
	values := make([][]byte, 0, len(elements)*len(r.gets))
	for b := range r.values(c.DB, elements) {
		if limit -= int64(len(b)); limit < 0 {
			return nil, refusal
		}
		values = append(values, b)
	}
	return values, nil
}

func storeSorted(c *command.Call, r *sortRequest, elements [][]byte) (err error) {
	if r.gets != nil {
		if elements, err = fetchToStore(c, r, elements); err != nil {
			return err
		}
	}
	if len(elements) == 0 {
		c.DeleteAsDel(r.destination)
		return c.ReplyInt(0)
	}
	l := list.List{Edit: new(value.Edit)}
	l.Push(list.Tail, elements...)
	v := value.Value{Packed: l.Packed, Large: l.Large}
	c.DB.Put(r.destination, value.List, v, keyspace.NoDeadline, "sortstore")
	if r.alpha && r.by != nil { // Redis leaves equal weights in no certain order.
		c.RecordValue(r.destination, value.List, v, keyspace.NoDeadline)
	}
	return c.ReplyInt(len(elements))
}

// authorizeSortPattern refuses BY or GET to a user who may not read every key.
func checkSortSlot(c *command.Call, option string, pattern []byte) error {
	if slots.OfPattern(pattern) != slots.Of(c.Args[1]) && !c.Host.MayCrossSlots() {
		return fmt.Errorf("ERR %s option of SORT denied in Cluster mode when keys formed by the pattern may be in different slots.", option)
	}
	return nil
}

func authorizeSortPattern(c *command.Call, option string) error {
	if !c.Host.MayReadAnyKey() {
		return fmt.Errorf("ERR %s option of SORT denied due to insufficient ACL permissions.", option)
	}
	return nil
}
