package zset

import "bytes"

// ScoreBound is one end of a range of scores. The score may be infinite.
type ScoreBound struct {
	Score float64
	Open  bool // the range excludes Score itself
}

// LexBound is one end of a range of members.
type LexBound struct {
	Member []byte
	Open   bool // the range excludes Member itself
	// Infinite is -1 for a bound below every member and +1 for one above. It
	// overrides the other fields.
	Infinite int
}

// ScoreRanks returns the ranks of the members with scores between two bounds.
// If there are none, from equals to.
func (z *ZSet) ScoreRanks(low, high ScoreBound) (from, to int) {
	lower, upper := probe{score: low.Score, tie: beforeAll}, probe{score: high.Score, tie: afterAll}
	if low.Open {
		lower.tie = afterAll
	}
	if high.Open {
		upper.tie = beforeAll
	}
	return z.ranks(&lower, &upper)
}

// LexRanks is ScoreRanks for bounds on members. As in Redis, the range is
// unspecified unless the scores leave the members in the order of their bytes.
func (z *ZSet) LexRanks(low, high LexBound) (from, to int) {
	lower, upper := low.probe(low.Open), high.probe(!high.Open)
	return z.ranks(&lower, &upper)
}

func (b LexBound) probe(after bool) probe {
	p := probe{member: b.Member, tie: beforeMember, lex: true}
	switch {
	case b.Infinite < 0:
		p.tie = beforeAll
	case b.Infinite > 0:
		p.tie = afterAll
	case after:
		p.tie = afterMember
	}
	return p
}

func (z *ZSet) ranks(lower, upper *probe) (from, to int) {
	if z.Large != nil {
		tree := &z.large().tree
		from, to = tree.seek(lower), tree.seek(upper)
	} else {
		from, _ = z.small().seek(lower)
		to, _ = z.small().seek(upper)
	}
	return from, max(from, to)
}

// A probe is a place in the order, between two members.
type probe struct {
	score  float64
	member []byte
	tie    int  // the place among the members with that score
	lex    bool // every score counts as equal
}

// The members before a tie are those that bytes.Compare puts below it.
const (
	beforeAll = iota - 1
	beforeMember
	afterMember
	afterAll
)

// ties reports whether only the member can say on which side a score lies.
func (p *probe) ties(score float64) bool { return score == p.score || p.lex }

// follows reports whether the place is after a member whose score ties.
func (p *probe) follows(member []byte) bool { return bytes.Compare(member, p.member) < p.tie }
