package command

import (
	"cmp"
	"slices"

	"moonbase/datatypes/geo"
	"moonbase/datatypes/zset"
)

func init() {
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
	source := keyAt(1, RO|Access)
	register("geo",
		&Command{Name: "geosearch", Arity: -7, Flags: ReadOnly, Keys: keys(source), Since: "6.2.0",
			Syntax: "key" + shape + order + details, Summary: "Returns the places in a circle or a box." + polygon, Run: geosearchCommand},
		&Command{Name: "geosearchstore", Arity: -8, Flags: Write | DenyOOM, Keys: keys(keyAt(1, OW|Update), keyAt(2, RO|Access)),
			Since: "6.2.0", Syntax: "destination source" + shape + order + " [STOREDIST]",
			Summary: "Stores the places in a circle or a box." + polygon, Run: geosearchstoreCommand},
		&Command{Name: "georadius", Arity: -6, Flags: Write | DenyOOM, Keys: keys(source, geoStoreSpec(6)), Since: "3.2.0",
			Syntax: point + store, Summary: "Returns or stores the places near a point.", Run: geoStoreKey.nearPoint},
		&Command{Name: "georadius_ro", Arity: -6, Flags: ReadOnly, Keys: keys(source), Since: "3.2.10",
			Syntax: point, Summary: "Returns the places near a point.", Run: geoOptions(0).nearPoint},
		&Command{Name: "georadiusbymember", Arity: -5, Flags: Write | DenyOOM, Keys: keys(source, geoStoreSpec(5)), Since: "3.2.0",
			Syntax: member + store, Summary: "Returns or stores the places near a member.", Run: geoStoreKey.nearMember},
		&Command{Name: "georadiusbymember_ro", Arity: -5, Flags: ReadOnly, Keys: keys(source), Since: "3.2.10",
			Syntax: member, Summary: "Returns the places near a member.", Run: geoOptions(0).nearMember},
	)
}

func geosearchCommand(c *Call) (err error) {
	q := geoQuery{options: geoShape}
	if q.places, err = c.db.ZSet(c.args[1]); err != nil {
		return err
	}
	return q.run(c, c.args[2:])
}

func geosearchstoreCommand(c *Call) (err error) {
	q := geoQuery{options: geoShape | geoStoreDistance, stores: true, destination: c.args[1]}
	if q.places, err = c.db.ZSet(c.args[2]); err != nil {
		return err
	}
	return q.run(c, c.args[3:])
}

func (options geoOptions) nearPoint(c *Call) (err error) {
	q := geoQuery{options: options}
	if q.places, err = c.db.ZSet(c.args[1]); err != nil {
		return err
	}
	if q.area.Center, err = parsePoint(c.args[2:]); err != nil {
		return err
	}
	if err := q.parseRadius(c.args[4:]); err != nil {
		return err
	}
	return q.run(c, c.args[6:])
}

func (options geoOptions) nearMember(c *Call) (err error) {
	q := geoQuery{options: options}
	if q.places, err = c.db.ZSet(c.args[1]); err != nil {
		return err
	}
	if err := q.centerOn(c.args[2]); err != nil {
		return err
	}
	// Redis does not look at the radius when the key is missing.
	if err := q.parseRadius(c.args[3:]); err != nil && q.places.Len() > 0 {
		return err
	}
	return q.run(c, c.args[5:])
}

// geoMatch is a place that a search has found. Its distance is in the query's unit.
type geoMatch struct {
	member          []byte
	score, distance float64
}

func (q *geoQuery) run(c *Call, options [][]byte) error {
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
	return c.storeZSet(q.destination, result.Build(), event, !q.storesDistance && q.count == 0 && !q.area.IsPolygon())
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

func (q *geoQuery) replyMatches(c *Call, matches []geoMatch) {
	values := 1
	for _, wanted := range [...]bool{q.withDistance, q.withHash, q.withPoint} {
		if wanted {
			values++
		}
	}
	var text []byte
	c.reply.Array(len(matches))
	for _, m := range matches {
		if values > 1 {
			c.reply.Array(values)
		}
		c.reply.Bulk(m.member)
		if q.withDistance {
			text = appendDistance(text[:0], m.distance)
			c.reply.Bulk(text)
		}
		if q.withHash {
			c.reply.Int(int64(m.score))
		}
		if q.withPoint {
			c.replyPoint(geo.FromScore(m.score))
		}
	}
}
