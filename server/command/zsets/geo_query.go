package zsets

import (
	"errors"
	"fmt"

	"moonbase/datatypes/geo"
	"moonbase/datatypes/number"
	"moonbase/datatypes/zset"
	"moonbase/server/command"
)

// geoQuery is a request of the GEOSEARCH or GEORADIUS family.
type geoQuery struct {
	// options says which words the command takes beyond the common ones.
	options geoOptions
	places  zset.ZSet

	area geo.Area
	unit float64
	// These say which of GEOSEARCH's options have been given.
	fromMember, fromPoint, byRadius bool

	withDistance, withHash, withPoint bool
	// order is +1 for the nearest first, -1 for the farthest, or 0.
	order int
	// count is 0 for all. With any, the first found will do.
	count int64
	any   bool

	stores, storesDistance bool
	destination            []byte
}

type geoOptions int

const (
	geoStoreKey      geoOptions = 1 << iota // STORE key and STOREDIST key.
	geoStoreDistance                        // STOREDIST by itself.
	geoShape                                // FROM... and BY...
)

// centerOn puts the center at a member. In a missing key, any member will do.
func (q *geoQuery) centerOn(member []byte) error {
	score, found := q.places.Score(member)
	if !found && q.places.Len() > 0 {
		return errors.New("ERR could not decode requested zset member")
	}
	q.area.Center = geo.FromScore(score)
	return nil
}

// parseRadius reads a length and its unit.
func (q *geoQuery) parseRadius(args [][]byte) (err error) {
	radius, ok := number.ParseFloat(args[0])
	switch {
	case !ok:
		return errors.New("ERR need numeric radius")
	case radius < 0:
		return errors.New("ERR radius cannot be negative")
	}
	q.unit, err = parseLengthUnit(args[1])
	q.byRadius, q.area.Radius = true, radius*q.unit
	return err
}

// parseBox reads a width, a height and their unit.
func (q *geoQuery) parseBox(args [][]byte) (err error) {
	width, hasWidth := number.ParseFloat(args[0])
	height, hasHeight := number.ParseFloat(args[1])
	switch {
	case !hasWidth:
		return errors.New("ERR need numeric width")
	case !hasHeight:
		return errors.New("ERR need numeric height")
	case width < 0 || height < 0:
		return errors.New("ERR height or width cannot be negative")
	}
	q.unit, err = parseLengthUnit(args[2])
	q.area.Box, q.area.Width, q.area.Height = true, width*q.unit, height*q.unit
	return err
}

// parsePolygon reads a count and so many points, and returns how many of args that is.
func (q *geoQuery) parsePolygon(args [][]byte) (taken int, err error) {
	count, ok := number.ParseInt(args[0])
	switch {
	case !ok:
		return 0, errors.New("ERR invalid number of vertices")
	case count < 3 || count > int64(len(args)-1)/2:
		return 0, errors.New("ERR GEOSEARCH BYPOLYGON must have at least 3 vertices")
	}
	vertices := make([]geo.Point, count)
	for i := range vertices {
		if vertices[i], err = parsePoint(args[1+2*i:]); err != nil {
			return 0, err
		}
	}
	q.area, q.unit = geo.NewPolygon(vertices), 1
	return 1 + 2*len(vertices), nil
}

func (q *geoQuery) parseOptions(c *command.Call, rest [][]byte) error {
	for len(rest) > 0 {
		taken, err := q.parseOption(rest[0], rest[1:])
		if err != nil {
			return err
		}
		rest = rest[1+taken:]
	}
	needsShape := q.options&geoShape != 0 && !q.area.IsPolygon()
	switch {
	case q.stores && (q.withDistance || q.withHash || q.withPoint):
		culprit := "STORE option in GEORADIUS"
		if q.options&geoShape != 0 {
			culprit = "GEOSEARCHSTORE"
		}
		return fmt.Errorf("ERR %s is not compatible with WITHDIST, WITHHASH and WITHCOORD options", culprit)
	case needsShape && !q.fromMember && !q.fromPoint:
		return fmt.Errorf("ERR exactly one of FROMMEMBER or FROMLONLAT can be specified for %s", c.Args[0])
	case needsShape && !q.byRadius && !q.area.Box:
		return fmt.Errorf("ERR exactly one of BYRADIUS and BYBOX can be specified for %s", c.Args[0])
	case q.any && q.count == 0:
		return errors.New("ERR the ANY argument requires COUNT argument")
	case q.count > 0 && q.order == 0 && !q.any:
		q.order = +1
	}
	return nil
}

// parseOption returns how many of args the option took.
func (q *geoQuery) parseOption(word []byte, args [][]byte) (taken int, err error) {
	switch {
	case command.IsWord(word, "withdist"):
		q.withDistance = true
	case command.IsWord(word, "withhash"):
		q.withHash = true
	case command.IsWord(word, "withcoord"):
		q.withPoint = true
	case command.IsWord(word, "any"):
		q.any = true
	case command.IsWord(word, "asc"):
		q.order = +1
	case command.IsWord(word, "desc"):
		q.order = -1
	case command.IsWord(word, "count") && len(args) > 0:
		if q.count, err = command.ParseInt(args[0]); err == nil && q.count <= 0 {
			err = errors.New("ERR COUNT must be > 0")
		}
		return 1, err
	case isGeoStore(word) && len(args) > 0 && q.options&geoStoreKey != 0:
		q.stores, q.storesDistance, q.destination = true, command.IsWord(word, "storedist"), args[0]
		return 1, nil
	case command.IsWord(word, "storedist") && q.options&geoStoreDistance != 0:
		q.storesDistance = true
	case q.options&geoShape != 0:
		return q.parseShapeOption(word, args)
	default:
		return 0, command.ErrSyntax
	}
	return 0, nil
}

func (q *geoQuery) parseShapeOption(word []byte, args [][]byte) (taken int, err error) {
	switch {
	case command.IsWord(word, "bypolygon") && len(args) >= 2 && !q.fromMember && !q.fromPoint && !q.byRadius && !q.area.Box:
		return q.parsePolygon(args)
	case q.area.IsPolygon():
	case command.IsWord(word, "frommember") && len(args) >= 1 && !q.fromPoint:
		q.fromMember = true
		return 1, q.centerOn(args[0])
	case command.IsWord(word, "fromlonlat") && len(args) >= 2 && !q.fromMember:
		q.fromPoint = true
		q.area.Center, err = parsePoint(args)
		return 2, err
	case command.IsWord(word, "byradius") && len(args) >= 2 && !q.area.Box:
		return 2, q.parseRadius(args)
	case command.IsWord(word, "bybox") && len(args) >= 3 && !q.byRadius:
		return 3, q.parseBox(args)
	}
	return 0, command.ErrSyntax
}

func isGeoStore(word []byte) bool {
	return command.IsWord(word, "store") || command.IsWord(word, "storedist")
}

// geoStoreSpec finds the key after the last STORE or STOREDIST among the options,
// which start at first.
func geoStoreSpec(first int) command.KeySpec {
	return command.KeySpec{Flags: command.OW | command.Update, Find: func(indexes []int, args [][]byte) []int {
		key := 0
		for i := first; i+1 < len(args); i++ {
			if isGeoStore(args[i]) {
				i++
				key = i
			}
		}
		if key == 0 {
			return indexes
		}
		return append(indexes, key)
	}}
}
