package resp

// Discard is the Reply for commands that nobody waits on, such as those replayed
// from a log. It keeps the first error and drops all else.
type Discard struct {
	FirstError string
}

var _ Reply = (*Discard)(nil)

// Error implements Reply.
func (d *Discard) Error(text string) {
	if d.FirstError == "" {
		d.FirstError = text
	}
}

func (*Discard) Protocol() int           { return 2 }
func (*Discard) Status(string)           {}
func (*Discard) Int(int64)               {}
func (*Discard) Bulk([]byte)             {}
func (*Discard) BulkString(string)       {}
func (*Discard) BulkInt(int64)           {}
func (*Discard) Double(float64)          {}
func (*Discard) Bool(bool)               {}
func (*Discard) BigNumber(string)        {}
func (*Discard) Verbatim(string, string) {}
func (*Discard) Null()                   {}
func (*Discard) NullArray()              {}
func (*Discard) Array(int)               {}
func (*Discard) Map(int)                 {}
func (*Discard) Set(int)                 {}
func (*Discard) Push(int)                {}
func (*Discard) Begin(Aggregate)         {}
func (*Discard) End(int)                 {}
