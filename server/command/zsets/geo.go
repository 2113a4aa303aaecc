package zsets

import (
	"errors"
	"fmt"
	"math"
	"strconv"

	"moonbase/datatypes/geo"
	"moonbase/datatypes/number"
	"moonbase/server/command"
)

func geoCommands() []*command.Spec {
	read := command.FirstKey(command.RO | command.Access)
	return command.Group("geo", []*command.Spec{
		{Name: "geoadd", Arity: -5, Flags: command.Write | command.DenyOOM, Keys: command.FirstKey(command.RW | command.Update), Since: "3.2.0",
			Syntax:  "key [NX|XX] [CH] longitude latitude member [longitude latitude member ...]",
			Summary: "Adds places to a sorted set, or moves them.", Run: geoaddCommand},
		{Name: "geopos", Arity: -2, Flags: command.ReadOnly, Keys: read, Since: "3.2.0",
			Syntax: "key [member [member ...]]", Summary: "Returns the longitudes and latitudes of places.",
			Run: func(c *command.Call) error {
				return replyEachPlace(c, func(p geo.Point) { replyPoint(c, p) }, c.Reply.NullArray)
			}},
		{Name: "geohash", Arity: -2, Flags: command.ReadOnly, Keys: read, Since: "3.2.0",
			Syntax: "key [member [member ...]]", Summary: "Returns the standard geohashes of places.", Run: geohashCommand},
		{Name: "geodist", Arity: -4, Flags: command.ReadOnly, Keys: read, Since: "3.2.0",
			Syntax: "key member1 member2 [M|KM|FT|MI]", Summary: "Returns the distance between two places.", Run: geodistCommand},
	})
}

// parsePoint reads a longitude and a latitude.
func parsePoint(args [][]byte) (p geo.Point, err error) {
	if p.Lon, err = command.ParseFloat(args[0]); err != nil {
		return p, err
	}
	if p.Lat, err = command.ParseFloat(args[1]); err == nil && !p.Valid() {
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
	case command.IsWord(arg, "m"):
		return 1, nil
	case command.IsWord(arg, "km"):
		return 1000, nil
	case command.IsWord(arg, "ft"):
		return 0.3048, nil
	case command.IsWord(arg, "mi"):
		return 1609.34, nil
	}
	return 0, errors.New("ERR unsupported unit provided. please use M, KM, FT, MI")
}

func geoaddCommand(c *command.Call) error {
	rest := c.Args[2:]
	for len(rest) > 0 && (command.IsWord(rest[0], "nx") || command.IsWord(rest[0], "xx") || command.IsWord(rest[0], "ch")) {
		rest = rest[1:]
	}
	o, _ := parseZaddOptions(c.Args[2 : len(c.Args)-len(rest)])
	if len(rest) == 0 || len(rest)%3 != 0 || o.nx && o.xx {
		return command.ErrSyntax
	}
	members := make([]scoredMember, 0, 16)
	for ; len(rest) > 0; rest = rest[3:] {
		p, err := parsePoint(rest)
		if err != nil {
			return err
		}
		members = append(members, scoredMember{rest[2], p.Score()})
	}
	return addMembers(c, o, members)
}

// replyEachPlace lists one value for each member that the request names.
func replyEachPlace(c *command.Call, found func(geo.Point), missing func()) error {
	z, err := c.DB.ZSet(c.Args[1])
	if err != nil {
		return err
	}
	c.Reply.Array(len(c.Args) - 2)
	for _, member := range c.Args[2:] {
		if score, exists := z.Score(member); exists {
			found(geo.FromScore(score))
		} else {
			missing()
		}
	}
	return nil
}

func replyPoint(c *command.Call, p geo.Point) {
	c.Reply.Array(2)
	c.Reply.Double(p.Lon)
	c.Reply.Double(p.Lat)
}

func geohashCommand(c *command.Call) error {
	text := make([]byte, 0, 11)
	return replyEachPlace(c, func(p geo.Point) { c.Reply.Bulk(p.AppendGeohash(text)) }, c.Reply.Null)
}

func geodistCommand(c *command.Call) (err error) {
	unit := 1.0
	if len(c.Args) > 5 {
		return command.ErrSyntax
	}
	if len(c.Args) == 5 {
		if unit, err = parseLengthUnit(c.Args[4]); err != nil {
			return err
		}
	}
	z, err := c.DB.ZSet(c.Args[1])
	if err != nil {
		return err
	}
	from, hasFrom := z.Score(c.Args[2])
	to, hasTo := z.Score(c.Args[3])
	distance := geo.Distance(geo.FromScore(from), geo.FromScore(to)) / unit
	return c.ReplyBulkOrNull(appendDistance(make([]byte, 0, 16), distance), hasFrom && hasTo)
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
