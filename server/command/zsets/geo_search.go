package zsets

import (
	"cmp"
	"slices"

	"moonbase/datatypes/geo"
	"moonbase/datatypes/zset"
	"moonbase/server/command"
)

func geoSearchCommands() []*command.Spec {
	const (
		unit    = " <M|KM|FT|MI>"
		shape   = " <FROMMEMBER member|FROMLONLAT longitude latitude> <BYRADIUS radius" + unit + "|BYBOX width height" + unit + ">"
		order   = " [ASC|DESC] [COUNT count [ANY]]"
		details = " [WITHCOORD] [WITHDIST] [WITHHASH]"
		point   = "key longitude latitude radius" + unit + details + order
		member  = "key member radius" + unit + details + order
		polygon = " As in Valkey, BYPOLYGON with a count and so many longitudes and latitudes may replace the FROM and BY options."
		store   = " [STORE key|STOREDIST key]"
	)
	source := command.KeyAt(1, command.RO|command.Access)
	return command.Group("geo", []*command.Spec{
		{Name: "geosearch", Arity: -7, Flags: command.ReadOnly, Keys: command.Keys(source), Since: "6.2.0",
			Syntax: "key" + shape + order + details, Summary: "Returns the places in a circle or a box." + polygon, Run: geosearchCommand},
		{Name: "geosearchstore", Arity: -8, Flags: command.Write | command.DenyOOM, Keys: command.Keys(command.KeyAt(1, command.OW|command.Update), command.KeyAt(2, command.RO|command.Access)),
			Since: "6.2.0", Syntax: "destination source" + shape + order + " [STOREDIST]",
			Summary: "Stores the places in a circle or a box." + polygon, Run: geosearchstoreCommand},
		{Name: "georadius", Arity: -6, Flags: command.Write | command.DenyOOM, Keys: command.Keys(source, geoStoreSpec(6)), Since: "3.2.0",
			Syntax: point + store, Summary: "Returns or stores the places near a point.", Run: geoStoreKey.nearPoint},
		{Name: "georadius_ro", Arity: -6, Flags: command.ReadOnly, Keys: command.Keys(source), Since: "3.2.10",
			Syntax: point, Summary: "Returns the places near a point.", Run: geoOptions(0).nearPoint},
		{Name: "georadiusbymember", Arity: -5, Flags: command.Write | command.DenyOOM, Keys: command.Keys(source, geoStoreSpec(5)), Since: "3.2.0",
			Syntax: member + store, Summary: "Returns or stores the places near a member.", Run: geoStoreKey.nearMember},
		{Name: "georadiusbymember_ro", Arity: -5, Flags: command.ReadOnly, Keys: command.Keys(source), Since: "3.2.10",
			Syntax: member, Summary: "Returns the places near a member.", Run: geoOptions(0).nearMember},
	})
}

func geosearchCommand(c *command.Call) (err error) {
	q := geoQuery{options: geoShape}
	if q.places, err = c.DB.ZSet(c.Args[1]); err != nil {
		return err
	}
	return q.run(c, c.Args[2:])
}

func geosearchstoreCommand(c *command.Call) (err error) {
	q := geoQuery{options: geoShape | geoStoreDistance, stores: true, destination: c.Args[1]}
	if q.places, err = c.DB.ZSet(c.Args[2]); err != nil {
		return err
	}
	return q.run(c, c.Args[3:])
}

func (options geoOptions) nearPoint(c *command.Call) (err error) {
	q := geoQuery{options: options}
	if q.places, err = c.DB.ZSet(c.Args[1]); err != nil {
		return err
	}
	if q.area.Center, err = parsePoint(c.Args[2:]); err != nil {
		return err
	}
	if err := q.parseRadius(c.Args[4:]); err != nil {
		return err
	}
	return q.run(c, c.Args[6:])
}

func (options geoOptions) nearMember(c *command.Call) (err error) {
	q := geoQuery{options: options}
	if q.places, err = c.DB.ZSet(c.Args[1]); err != nil {
		return err
	}
	if err := q.centerOn(c.Args[2]); err != nil {
		return err
	}
	// Redis does not look at the radius when the key is missing.
	if err := q.parseRadius(c.Args[3:]); err != nil && q.places.Len() > 0 {
		return err
	}
	return q.run(c, c.Args[5:])
}

// geoMatch is a place that a search has found. Its distance is in the query's unit.
type geoMatch struct {
	member          []byte
	score, distance float64
}

func (q *geoQuery) run(c *command.Call, options [][]byte) error {
	if err := q.parseOptions(c, options); err != nil {
		return err
	}
	matches := q.search()
	if !q.stores {
		q.replyMatches(c, matches)
		return nil
	}
	var result zset.Builder
	for _, m := range matches {
		if q.storesDistance {
			m.score = m.distance
		}
		result.Add(m.member, m.score, nil)
	}
	event := "georadiusstore"
	if q.options&geoShape != 0 {
		event = "geosearchstore"
	}
	// The last digit of a distance depends on the machine, COUNT may cut between equals, and Redis has no polygons.
	return storeZSet(c, q.destination, result.Build(), event, !q.storesDistance && q.count == 0 && !q.area.IsPolygon())
}

// search returns the matches, in their order and up to their count.
func (q *geoQuery) search() (matches []geoMatch) {
	// Once there are enough, only a place that sorts before the last of them matters.
	var last *geoMatch
cells:
	for _, span := range q.area.AppendSpans(make([]geo.Span, 0, 9)) {
		from, to := q.places.ScoreRanks(zset.ScoreBound{Score: span.Min}, zset.ScoreBound{Score: span.Max, Open: true})
		for member, score := range q.places.Range(from, to, false) {
			metres, inside := q.area.Holds(geo.FromScore(score))
			m := geoMatch{member, score, metres / q.unit}
			if !inside || last != nil && q.compare(m, *last) >= 0 {
				continue
			}
			matches = append(matches, m)
			if q.any && int64(len(matches)) == q.count {
				break cells
			}
			if q.count > 0 && int64(len(matches)/2) >= q.count {
				matches = q.best(matches)
				last = new(matches[len(matches)-1])
			}
		}
	}
	return q.best(matches)
}

func (q *geoQuery) compare(a, b geoMatch) int { return q.order * cmp.Compare(a.distance, b.distance) }

// best sorts and cuts matches. Places at the same distance stay in the order found.
func (q *geoQuery) best(matches []geoMatch) []geoMatch {
	if q.order != 0 {
		slices.SortStableFunc(matches, q.compare)
	}
	if q.count > 0 {
		return matches[:min(int64(len(matches)), q.count)]
	}
	return matches
}

func (q *geoQuery) replyMatches(c *command.Call, matches []geoMatch) {
	values := 1
	for _, wanted := range [...]bool{q.withDistance, q.withHash, q.withPoint} {
		if wanted {
			values++
		}
	}
	var text []byte
	c.Reply.Array(len(matches))
	for _, m := range matches {
		if values > 1 {
			c.Reply.Array(values)
		}
		c.Reply.Bulk(m.member)
		if q.withDistance {
			text = appendDistance(text[:0], m.distance)
			c.Reply.Bulk(text)
		}
		if q.withHash {
			c.Reply.Int(int64(m.score))
		}
		if q.withPoint {
			replyPoint(c, geo.FromScore(m.score))
		}
	}
}
