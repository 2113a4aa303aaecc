package moduletest

import (
	"sync"

	"github.com/tidwall/redcon"

	"moonbase/scripting/lua/vm"
)

// subscriber is a client that keeps the messages that it is sent.
type subscriber struct {
	client
	mu     sync.Mutex
	pushed []byte
}

// Push implements engine.Conn.
func (s *subscriber) Push(message []byte, _ int64) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.pushed = append(s.pushed, message...)
}

func (s *subscriber) take() (pushed []byte) {
	s.mu.Lock()
	defer s.mu.Unlock()
	pushed, s.pushed = s.pushed, nil
	return pushed
}

// subscribe is t.subscribe(pattern), which listens on a new connection.
func (r *runner) subscribe(*vm.State) int {
	pattern, box, s := r.CheckString(1), r.sandbox(), new(subscriber)
	s.session = box.core.Engine.NewSession(s)
	box.clients = append(box.clients, &s.client)
	s.send([][]byte{[]byte("PSUBSCRIBE"), []byte(pattern)})
	if reply := r.receive(&s.client); reply.Type == redcon.Error {
		r.failf("%s", reply.Data)
	}
	return r.Return(r.NewLibrary(vm.Library{"messages": func(*vm.State) int {
		list := r.NewTable(0, 0)
		for pushed := s.take(); len(pushed) > 0; {
			size, push := redcon.ReadNextRESP(pushed)
			words, message := r.toLua(push).(*vm.Table), r.NewTable(0, 2) // "pmessage", the pattern, the channel, the text.
			r.SetField(message, "channel", vm.GetInt(words, 3))
			r.SetField(message, "message", vm.GetInt(words, 4))
			r.SetInt(list, vm.Len(list)+1, message)
			pushed = pushed[size:]
		}
		return r.Return(list)
	}}))
}
