package command

import (
	"errors"
	"fmt"
	"math"
	"strconv"

	"moonbase/datatypes/geo"
	"moonbase/datatypes/number"
)

func init() {
	read := firstKey(RO | Access)
	register("geo",
		&Command{Name: "geoadd", Arity: -5, Flags: Write | DenyOOM, Keys: firstKey(RW | Update), Since: "3.2.0",
			Syntax:  "key [NX|XX] [CH] longitude latitude member [longitude latitude member ...]",
			Summary: "Adds places to a sorted set, or moves them.", Run: geoaddCommand},
		&Command{Name: "geopos", Arity: -2, Flags: ReadOnly, Keys: read, Since: "3.2.0",
			Syntax: "key [member [member ...]]", Summary: "Returns the longitudes and latitudes of places.",
			Run: func(c *Call) error { return c.replyEachPlace(c.replyPoint, c.reply.NullArray) }},
		&Command{Name: "geohash", Arity: -2, Flags: ReadOnly, Keys: read, Since: "3.2.0",
			Syntax: "key [member [member ...]]", Summary: "Returns the standard geohashes of places.", Run: geohashCommand},
		&Command{Name: "geodist", Arity: -4, Flags: ReadOnly, Keys: read, Since: "3.2.0",
			Syntax: "key member1 member2 [M|KM|FT|MI]", Summary: "Returns the distance between two places.", Run: geodistCommand},
	)
}

// parsePoint reads a longitude and a latitude.
func parsePoint(args [][]byte) (p geo.Point, err error) {
	if p.Lon, err = parseFloat(args[0]); err != nil {
		return p, err
	}
	if p.Lat, err = parseFloat(args[1]); err == nil && !p.Valid() {
		err = fmt.Errorf("ERR invalid longitude,latitude pair %s,%s", degreesText(p.Lon), degreesText(p.Lat))
	}
	return p, err
}

// degreesText prints as C's %f does.
func degreesText(degrees float64) []byte {
	if math.IsInf(degrees, 0) {
		return number.AppendFloat(nil, degrees)
	}
	return strconv.AppendFloat(nil, degrees, 'f', 6, 64)
}

// parseLengthUnit returns the metres in a unit.
func parseLengthUnit(arg []byte) (float64, error) {
	switch {
	case is(arg, "m"):
		return 1, nil
	case is(arg, "km"):
		return 1000, nil
	case is(arg, "ft"):
		return 0.3048, nil
	case is(arg, "mi"):
		return 1609.34, nil
	}
	return 0, errors.New("ERR unsupported unit provided. please use M, KM, FT, MI")
}

func geoaddCommand(c *Call) error {
	rest := c.args[2:]
	for len(rest) > 0 && (is(rest[0], "nx") || is(rest[0], "xx") || is(rest[0], "ch")) {
		rest = rest[1:]
	}
	o, _ := parseZaddOptions(c.args[2 : len(c.args)-len(rest)])
	if len(rest) == 0 || len(rest)%3 != 0 || o.nx && o.xx {
		return errSyntax
	}
	members := make([]scoredMember, 0, 16)
	for ; len(rest) > 0; rest = rest[3:] {
		p, err := parsePoint(rest)
		if err != nil {
			return err
		}
		members = append(members, scoredMember{rest[2], p.Score()})
	}
	return c.zsetAdd(o, members)
}

// replyEachPlace lists one value for each member that the request names.
func (c *Call) replyEachPlace(found func(geo.Point), missing func()) error {
	z, err := c.db.ZSet(c.args[1])
	if err != nil {
		return err
	}
	c.reply.Array(len(c.args) - 2)
	for _, member := range c.args[2:] {
		if score, exists := z.Score(member); exists {
			found(geo.FromScore(score))
		} else {
			missing()
		}
	}
	return nil
}

func (c *Call) replyPoint(p geo.Point) {
	c.reply.Array(2)
	c.reply.Double(p.Lon)
	c.reply.Double(p.Lat)
}

func geohashCommand(c *Call) error {
	text := make([]byte, 0, 11)
	return c.replyEachPlace(func(p geo.Point) { c.reply.Bulk(p.AppendGeohash(text)) }, c.reply.Null)
}

func geodistCommand(c *Call) (err error) {
	unit := 1.0
	if len(c.args) > 5 {
		return errSyntax
	}
	if len(c.args) == 5 {
		if unit, err = parseLengthUnit(c.args[4]); err != nil {
			return err
		}
	}
	z, err := c.db.ZSet(c.args[1])
	if err != nil {
		return err
	}
	from, hasFrom := z.Score(c.args[2])
	to, hasTo := z.Score(c.args[3])
	distance := geo.Distance(geo.FromScore(from), geo.FromScore(to)) / unit
	return c.replyBulkOrNull(appendDistance(make([]byte, 0, 16), distance), hasFrom && hasTo)
}

// appendDistance prints four decimals.
func appendDistance(dst []byte, distance float64) []byte {
	const scale = 10_000
	n := int64(math.RoundToEven(distance * scale))
	dst = strconv.AppendInt(dst, n/scale, 10)
	point := len(dst)
	dst = strconv.AppendInt(dst, scale+n%scale, 10) // The leading 1 keeps the zeros, and makes way for the point.
	dst[point] = '.'
	return dst
}
