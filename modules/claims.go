package modules

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"moonbase/scripting"
)

// claim is a name that only one module can hold.
type claim struct{ kind, name string }

// claims returns the names that v needs, each with the line that asks for it.
// A nil version has none.
func (v *version) claims() map[claim]int {
	if v == nil {
		return nil
	}
	if v.library != nil {
		return libraryClaims(v.library)
	}
	return v.lines
}

func libraryClaims(library *scripting.Library) map[claim]int {
	lines := map[claim]int{{"library", library.Name}: 1}
	for _, function := range library.Functions {
		lines[claim{"function", strings.ToLower(function.Name)}] = function.Line
	}
	return lines
}

// settle takes the version wanted of each module, and puts the live one back
// wherever the wanted one needs a name that is not free. It returns the reasons
// by module. Names are judged on the outcome as a whole, so a command can move
// from one file to another in a single reload.
func (m *Manager) settle(wanted map[string]*version) map[string]error {
	refused := map[string]error{}
	for {
		name, err := m.firstClash(wanted)
		if err == nil {
			return refused
		}
		refused[name] = err
		wanted[name] = m.modules[name].live
	}
}

// firstClash finds a module that must give way. A name stays with the module
// that has it, and a new one goes to a standard module before any other.
func (m *Manager) firstClash(wanted map[string]*version) (module string, err error) {
	holders := map[claim]string{}
	for _, library := range m.options.Runtime.Functions.List() {
		if library.Path == "" {
			for c := range libraryClaims(library) {
				holders[c] = "a library from FUNCTION LOAD"
			}
		}
	}
	var standard, others []string
	for _, name := range slices.Sorted(maps.Keys(wanted)) {
		v, live := wanted[name], m.modules[name].live
		held := live.claims()
		for c := range v.claims() {
			if _, ok := held[c]; ok {
				holders[c] = v.file
			}
		}
		switch {
		case v == live || v == nil:
		case v.main.embedded:
			standard = append(standard, name)
		default:
			others = append(others, name)
		}
	}

	for _, name := range append(standard, others...) {
		v := wanted[name]
		lines := v.claims()
		for _, c := range slices.SortedFunc(maps.Keys(lines), func(a, b claim) int { return lines[a] - lines[b] }) {
			if c.kind == "command" && m.options.IsBuiltin(c.name) {
				holders[c] = "a built-in command"
			}
			if holder, taken := holders[c]; taken && holder != v.file {
				return name, v.errorAt(lines[c], fmt.Sprintf("the %s name '%s' is taken by %s", c.kind, c.name, holder))
			}
			holders[c] = v.file
		}
	}
	return "", nil
}
