package compile

import lua "github.com/yuin/gopher-lua"

// GlobalUse is one mention of a global variable.
type GlobalUse struct {
	Name string
	// Called is the field that the mention calls, as in redis.call(...), or empty.
	Called string
	Line   int
}

// Globals lists each global that source reads or assigns. Source must be one that compiles.
func Globals(source string) (uses []GlobalUse) {
	parse(source, func(use GlobalUse) { uses = append(uses, use) })
	return uses
}

// noteCall reports a call of a global's field.
func (p *parser) noteCall(callee expression) {
	if field, ok := callee.(*index); ok && p.onGlobal != nil {
		library, isGlobal := field.object.(*global)
		if name, isName := constantOf[lua.LString](field.key); isGlobal && isName {
			p.onGlobal(GlobalUse{Name: library.name, Called: string(name), Line: field.line})
		}
	}
}
