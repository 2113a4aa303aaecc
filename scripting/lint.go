package scripting

import (
	"fmt"
	"slices"

	"moonbase/scripting/lua/compile"
	"moonbase/scripting/lua/vm"
)

// LintModule finds the faults that a module's file would meet only when their line runs:
// globals, and functions of the API, that do not exist. In code that does not compile it finds none.
func (r *Runtime) LintModule(path, code string) (faults []error) {
	code = withoutShebang(code)
	if _, err := vm.Compile(code, path); err != nil {
		return nil
	}
	s := r.takeState(moduleDialect)
	defer r.returnState(s)
	for _, use := range compile.Globals(code) {
		switch {
		case use.Called == "" && vm.IsNil(vm.GetField(s.Globals(), use.Name)):
			faults = append(faults, &LoadError{path, use.Line, fmt.Sprintf("the global '%s' does not exist", use.Name)})
		case use.Called != "" && slices.Contains(apiNames[:], use.Name) && vm.IsNil(vm.GetField(s.runAPI, use.Called)):
			faults = append(faults, &LoadError{path, use.Line, fmt.Sprintf("the function '%s.%s' does not exist", use.Name, use.Called)})
		}
	}
	return faults
}
