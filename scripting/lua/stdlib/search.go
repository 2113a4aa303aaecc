package stdlib

import (
	"strings"

	"moonbase/scripting/lua/pattern"
	"moonbase/scripting/lua/strbuf"
	"moonbase/scripting/lua/vm"
)

// bytesPerTick is how much text a plain scan covers in one tick.
const bytesPerTick = 256

// poller lets the matcher count its work towards a state's next poll.
type poller struct{ s *vm.State }

func (p poller) Poll(work int) { p.s.Tick(work / 8) }

// search is a pattern at work on one subject.
type search struct {
	s       *vm.State
	subject string
	pattern *pattern.Pattern
	match   pattern.Match
}

func compilePattern(s *vm.State, source string) *pattern.Pattern {
	if len(source) > pattern.MaxCached {
		s.Charge(len(source) * pattern.BytesPerByte)
	}
	return pattern.Compile(source)
}

func (q *search) find(from int) bool {
	found, err := q.pattern.Find(&q.match, q.subject, from, poller{q.s})
	if err != nil {
		q.s.Errorf("%v", err)
	}
	return found
}

// next finds a match as gmatch and gsub do, and returns where to look for the one after.
func (q *search) next(from int) (resume int, found bool) {
	if from > len(q.subject) || !q.find(from) {
		return from, false
	}
	return max(q.match.End, q.match.Start+1), true
}

func (q *search) span(i int) (span pattern.Span, isPosition bool) {
	span, isPosition, err := q.match.Capture(i)
	if err != nil {
		q.s.Errorf("%v", err)
	}
	return span, isPosition
}

func (q *search) capture(i int) vm.Value {
	span, isPosition := q.span(i)
	if isPosition {
		return q.s.Int(span.Start + 1)
	}
	return q.s.Substring(q.subject, span.Start, span.End)
}

// pushCaptures pushes the captures and returns their number. With atLeast 1,
// the whole match stands in when there are none.
func (q *search) pushCaptures(atLeast int) int {
	count := max(q.pattern.Captures(), atLeast)
	for i := range count {
		q.s.Push(q.capture(i))
		q.s.Tick(0) // Nested captures can copy a long subject many times.
	}
	return count
}

// searchArguments reads what find and match have in common.
func searchArguments(s *vm.State) (subject, source string, from int) {
	subject, source = s.CheckString(1), s.CheckString(2)
	from, _ = clampRange(subject, s.OptInteger(3, 1), -1)
	return subject, source, from
}

func stringFind(s *vm.State) int {
	subject, source, from := searchArguments(s)
	if vm.Truthy(s.Arg(4)) || pattern.IsLiteral(source) {
		at := strings.Index(subject[from:], source)
		if at < 0 {
			s.Tick((len(subject) - from + len(source)) / bytesPerTick)
			return s.Return(vm.Nil)
		}
		s.Tick((at + len(source)) / bytesPerTick)
		return returnPair(s, s.Int(from+at+1), s.Int(from+at+len(source)))
	}
	q := search{s: s, subject: subject, pattern: compilePattern(s, source)}
	if !q.find(from) {
		return s.Return(vm.Nil)
	}
	return returnPair(s, s.Int(q.match.Start+1), s.Int(q.match.End)) + q.pushCaptures(0)
}

func stringMatch(s *vm.State) int {
	subject, source, from := searchArguments(s)
	q := search{s: s, subject: subject, pattern: compilePattern(s, source)}
	if !q.find(from) {
		return s.Return(vm.Nil)
	}
	return q.pushCaptures(1)
}

func stringGmatch(s *vm.State) int {
	subject, source := s.CheckString(1), s.CheckString(2)
	if strings.HasPrefix(source, "^") {
		source = "%" + source // An anchor would stop the iteration, so here it is an ordinary byte.
	}
	from := 0
	// The iterator keeps the source, which the memory limit can see, and not the compiled form.
	return s.Return(s.NewClosure(func(s *vm.State) int {
		q := search{s: s, subject: subject, pattern: compilePattern(s, source)}
		var found bool
		if from, found = q.next(from); !found {
			return 0
		}
		return q.pushCaptures(1)
	}, s.Arg(1), s.Arg(2)))
}

func stringGsub(s *vm.State) int {
	subject, source := s.CheckString(1), s.CheckString(2)
	limit := s.OptInt(4, len(subject)+1)
	replacement := s.Arg(3)
	template, isTemplate := s.ToString(replacement)
	if !isTemplate && !vm.Is[*vm.Function](replacement) && !vm.Is[*vm.Table](replacement) {
		s.ArgError(3, "string/function/table expected")
	}
	q := search{s: s, subject: subject, pattern: compilePattern(s, source)}
	if q.pattern.Anchored() {
		limit = min(limit, 1)
	}
	var out *strbuf.Buffer
	count, copied := 0, 0
	for from := 0; count < limit; count++ {
		var found bool
		if from, found = q.next(from); !found {
			break
		}
		if out == nil {
			out = strbuf.New(s)
		}
		out.Add(subject[copied:q.match.Start])
		copied = q.match.End
		if isTemplate {
			q.expand(out, template)
		} else {
			q.substitute(out, replacement)
		}
	}
	if out == nil {
		return returnPair(s, s.String(subject), s.Int(0))
	}
	out.Add(subject[copied:])
	return returnPair(s, out.Finish(), s.Int(count))
}

// expand writes a template, with %0 to %9 filled in from the match.
func (q *search) expand(out *strbuf.Buffer, template string) {
	for {
		q.s.Tick(1)
		percent := strings.IndexByte(template, '%')
		if percent < 0 {
			out.Add(template)
			return
		}
		out.Add(template[:percent])
		if percent == len(template)-1 {
			out.AddByte(0) // Lua 5.1 reads the terminator of its C string.
			return
		}
		switch c := template[percent+1]; {
		case c == '0':
			out.Add(q.subject[q.match.Start:q.match.End])
		case !isDigit(c):
			out.AddByte(c)
		default:
			if span, isPosition := q.span(int(c - '1')); isPosition {
				out.AddValue(q.s.Int(span.Start + 1))
			} else {
				out.Add(q.subject[span.Start:span.End])
			}
		}
		template = template[percent+2:]
	}
}

// substitute writes what a function or table gives for the match.
func (q *search) substitute(out *strbuf.Buffer, source vm.Value) {
	var v vm.Value
	if vm.Is[*vm.Table](source) {
		v = q.s.Index(source, q.capture(0))
	} else {
		q.s.Push(source)
		q.s.Call(q.pushCaptures(1), 1)
		v = q.s.Pop()
	}
	if !vm.Truthy(v) {
		out.Add(q.subject[q.match.Start:q.match.End])
	} else if !out.AddValue(v) {
		q.s.Errorf("invalid replacement value (a %s)", vm.TypeName(v))
	}
}
