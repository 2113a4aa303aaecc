package command

import "errors"

const (
	// Names of up to shortNames bytes keep a record in proportion to the element that it is for.
	shortNames       = 1 << 10
	maxRepeatedNames = 256 << 20
)

var errRepeatedNames = errors.New("ERR the log would repeat these long names for too many elements; take fewer at a time")

// checkRepeatedNames comes before the first write of a command that may journal so
// many records, each with names of this size, such as a key, a group and a consumer.
func (c *Call) checkRepeatedNames(records, size int) error {
	if size > shortNames && records > maxRepeatedNames/size && c.db.Journaling() && !c.tx.Replaying {
		return errRepeatedNames
	}
	return nil
}
