package rdb

// A module's data is a series of items, each led by its kind.
const (
	moduleEnd = iota
	moduleSigned
	moduleUnsigned
	moduleFloat
	moduleDouble
	moduleString
)

// readModuleName reads the ID of a module's type, which is nine characters of
// six bits and a version of ten.
func (d *decoder) readModuleName() string {
	const alphabet = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789-_"
	id, name := d.length(), make([]byte, 9)
	for i := range name {
		name[i] = alphabet[id>>(58-6*i)&63]
	}
	return string(name)
}

// skipModuleAux passes over what a module stores outside keys. A Redis that merely
// has such a module loaded writes this, so it need not stop a load.
func (d *decoder) skipModuleAux() {
	name := d.readModuleName()
	for {
		switch kind := d.length(); kind {
		case moduleEnd:
			d.leaveOut("the auxiliary data of module type " + name)
			return
		case moduleSigned, moduleUnsigned:
			d.length()
		case moduleFloat:
			d.take(4)
		case moduleDouble:
			d.take(8)
		case moduleString:
			d.blob = d.appendString(d.blob[:0])
		default:
			d.fail("invalid item of kind %d in the data of module type %s", kind, name)
		}
	}
}
