package stats

import (
	"fmt"
	"strings"
)

// Report is a reading of some of a server's figures, named as INFO names them.
// INFO prints it, and the metrics pick from it.
type Report struct {
	Fields []Field
}

// Field is one figure. Its value is an int, int64, float64, bool or string, or one of this
// package's types that have a String method.
type Field struct {
	Name  string
	Value any
}

// Add appends a field.
func (r *Report) Add(name string, value any) { r.Fields = append(r.Fields, Field{name, value}) }

// AddBytes appends a size twice: exactly, and for people.
func (r *Report) AddBytes(name string, n int64) {
	r.Add(name, n)
	r.Add(name+"_human", HumanSize(n))
}

// HumanSize prints a number of bytes as Redis does.
func HumanSize(n int64) string {
	if n < 1024 {
		return fmt.Sprintf("%dB", n)
	}
	size, units := float64(n)/1024, "KMGTPE"
	for size >= 1024 {
		size, units = size/1024, units[1:]
	}
	return fmt.Sprintf("%.2f%c", size, units[0])
}

// Number returns the field's value, if that is one. Truth counts as 1.
func (f Field) Number() (n float64, ok bool) {
	switch v := f.Value.(type) {
	case int:
		return float64(v), true
	case int64:
		return float64(v), true
	case float64:
		return v, true
	case bool:
		return map[bool]float64{true: 1}[v], true
	case Link:
		return Field{Value: bool(v)}.Number()
	}
	return 0, false
}

var oneLine = strings.NewReplacer("\r", " ", "\n", " ")

// String is the field's line in INFO, without its end.
func (f Field) String() string {
	switch v := f.Value.(type) {
	case bool:
		f.Value, _ = f.Number()
	case float64:
		f.Value = fmt.Sprintf("%.2f", v)
	}
	return f.Name + ":" + oneLine.Replace(fmt.Sprint(f.Value))
}

// FieldName makes a user's text fit to be part of a field's name.
func FieldName(text string) string {
	return strings.Map(func(c rune) rune {
		if c <= ' ' || c > '~' || strings.ContainsRune("#:,=", c) {
			return '_'
		}
		return c
	}, text)
}

// Link says whether a replica's link to its primary is up.
type Link bool

func (l Link) String() string { return map[Link]string{true: "up", false: "down"}[l] }

// Database describes one that has keys.
type Database struct {
	Index                     int
	Keys, Expires, AverageTTL int64
}

func (d Database) String() string {
	return fmt.Sprintf("keys=%d,expires=%d,avg_ttl=%d", d.Keys, d.Expires, d.AverageTTL)
}

// Replica describes one that is connected.
type Replica struct {
	Index                              int
	Host, State                        string
	Port, Offset, LagSeconds, LagBytes int64
}

func (r Replica) String() string {
	return fmt.Sprintf("ip=%s,port=%d,state=%s,offset=%d,lag=%d", r.Host, r.Port, r.State, r.Offset, r.LagSeconds)
}

// Member describes one of a shard. Lag counts entries of the log.
type Member struct {
	ID, Address, Role string
	Online            bool
	Lag               int64
}

func (m Member) String() string {
	return fmt.Sprintf("id=%s,address=%s,role=%s,link=%s,lag=%d", m.ID, m.Address, m.Role, Link(m.Online), m.Lag)
}
