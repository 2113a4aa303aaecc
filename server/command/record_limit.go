package command

import "errors"

const (
	// Names of up to shortNames bytes keep a record in proportion to the element that it is for.
	shortNames       = 1 << 10
	maxRepeatedNames = 256 << 20
)

var errRepeatedNames = errors.New("ERR the log would repeat these long names for too many elements; take fewer at a time")

// CheckRepeatedNames comes before the first write of a command that may journal so
// many records, each with names of this size, such as a key, a group and a consumer.
func (c *Call) CheckRepeatedNames(records, size int) error {
	if size > shortNames && records > maxRepeatedNames/size && c.DB.Journaling() && !c.Tx.Replaying() {
		return errRepeatedNames
	}
	return nil
}
