package command

import (
	"moonbase/datatypes/resp"
	"moonbase/datatypes/value"
)

// Popper has the handlers that lists and sorted sets share: those that pop from the first
// of several keys that is not empty.
type Popper struct {
	Type value.Type
	// First and Last name the two ends in a request.
	First, Last string
	// PopFirst replies only if it has popped. many says that the request is of the MPOP kind.
	PopFirst func(c *Call, pop MultiPop, many bool) (popped bool, err error)
}

// MultiPop is LMPOP and ZMPOP.
func (p Popper) MultiPop(c *Call) error {
	pop, err := ParseMultiPop(c.Args[1:], p.First, p.Last)
	if err != nil {
		return err
	}
	popped, err := p.PopFirst(c, pop, true)
	if !popped && err == nil {
		c.Reply.NullArray()
	}
	return err
}

// BlockingMultiPop is BLMPOP and BZMPOP.
func (p Popper) BlockingMultiPop(c *Call) error {
	pop, err := ParseMultiPop(c.Args[2:], p.First, p.Last)
	if err != nil {
		return err
	}
	return p.popOrBlock(c, pop, true, c.Args[1])
}

// BlockingPop returns the handler of BLPOP or one of its kin.
func (p Popper) BlockingPop(fromLast bool) func(*Call) error {
	return func(c *Call) error {
		last := len(c.Args) - 1
		return p.popOrBlock(c, MultiPop{Keys: c.Args[1:last], FromLast: fromLast, Count: 1}, false, c.Args[last])
	}
}

func (p Popper) popOrBlock(c *Call, pop MultiPop, many bool, timeoutArg []byte) error {
	timeout, err := c.ParseTimeout(timeoutArg)
	if err != nil {
		return err
	}
	if popped, err := p.PopFirst(c, pop, many); popped || err != nil {
		return err
	}
	return c.Host.Block(BlockOn{Keys: pop.Keys, Type: p.Type, Timeout: timeout, OnTimeout: resp.Reply.NullArray})
}
