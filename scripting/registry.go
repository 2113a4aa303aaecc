package scripting

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
)

// Policy says what Registry.Add does about the libraries that are there already.
type Policy uint8

// The policies, as FUNCTION RESTORE names them.
const (
	// Append refuses a library whose name is taken.
	Append Policy = iota
	// Replace puts a library in the place of its namesake.
	Replace
	// Flush first removes every library that no file owns.
	Flush
)

// Registry holds the Function libraries. Each change is all or nothing, and
// readers take no lock. Its errors are worded as replies.
//
// A library with a Path belongs to the modules folder: only SetFiles changes it.
type Registry struct {
	mu      sync.Mutex // Held by writers.
	current atomic.Pointer[catalog]
	// aside, unless nil, holds the libraries of files in place of current.
	aside *[]*Library
}

// NameTaken is the error for a library whose name another one has.
type NameTaken string

func (name NameTaken) Error() string { return "ERR Library '" + string(name) + "' already exists" }

// catalog is one version of a Registry. It does not change once published.
type catalog struct {
	libraries map[string]*Library
	functions map[string]*Function // By lower-case name.
}

// Function returns the function with this name, in any letter case, or nil.
func (r *Registry) Function(name []byte) *Function {
	var room [64]byte
	lower := append(room[:0], name...)
	lowerInPlace(lower)
	return r.current.Load().functions[string(lower)]
}

// List returns every library, in order of name. Those with a Path are not to
// be saved, dumped or replicated.
func (r *Registry) List() []*Library {
	return slices.SortedFunc(maps.Values(r.current.Load().libraries), func(a, b *Library) int {
		return cmp.Compare(a.Name, b.Name)
	})
}

// Count returns how many libraries and functions there are.
func (r *Registry) Count() (libraries, functions int) {
	c := r.current.Load()
	return len(c.libraries), len(c.functions)
}

// Add registers libraries, for FUNCTION LOAD and FUNCTION RESTORE.
func (r *Registry) Add(policy Policy, libraries ...*Library) error {
	return r.change(func(c *catalog) error {
		switch policy {
		case Flush:
			c.removeIf(func(l *Library) bool { return l.Path == "" })
		case Replace:
			for _, library := range libraries {
				if old := c.libraries[library.Name]; old != nil && old.Path == "" {
					c.remove(old)
				}
			}
		}
		return c.add(libraries)
	})
}

// Delete removes one library.
func (r *Registry) Delete(name string) error {
	return r.change(func(c *catalog) error {
		library := c.libraries[name]
		if library == nil {
			return errors.New("ERR Library not found")
		}
		if library.Path != "" {
			return errOwnedByFile(library)
		}
		c.remove(library)
		return nil
	})
}

// FlushFunctions removes every library that no file owns, and forgets the cjson
// settings that functions have made.
func (r *Runtime) FlushFunctions() {
	_ = r.Functions.Add(Flush) // With nothing to add, nothing can clash.
	r.settings[libraryDialect].Reset()
}

// SetFiles replaces all the libraries that files own.
func (r *Registry) SetFiles(libraries []*Library) error {
	return r.change(func(c *catalog) error {
		if r.aside != nil {
			*r.aside = libraries
			return nil
		}
		c.removeIf(func(l *Library) bool { return l.Path != "" })
		return c.add(libraries)
	})
}

// SetFilesAside frees the names that files hold while stored libraries load. The
// function that it returns claims them again, or tells the operator why it cannot.
func (r *Registry) SetFilesAside() (putBack func() error) {
	_ = r.change(func(c *catalog) error {
		files := slices.DeleteFunc(r.List(), func(l *Library) bool { return l.Path == "" })
		for _, library := range files {
			c.remove(library)
		}
		r.aside = &files
		return nil
	})
	return func() error {
		return r.change(func(c *catalog) error {
			files := *r.aside
			r.aside = nil
			for _, library := range files {
				if err := c.add([]*Library{library}); err != nil {
					return fmt.Errorf("%s clashes with a library from FUNCTION LOAD in the stored data (%s): "+
						"start without the file, remove that library with FUNCTION DELETE, and put the file back",
						library.Path, strings.TrimPrefix(err.Error(), "ERR "))
				}
			}
			return nil
		})
	}
}

// change publishes an edited copy of the catalog, unless edit fails.
func (r *Registry) change(edit func(*catalog) error) error {
	r.mu.Lock()
	defer r.mu.Unlock()
	old := r.current.Load()
	next := &catalog{libraries: maps.Clone(old.libraries), functions: maps.Clone(old.functions)}
	if err := edit(next); err != nil {
		return err
	}
	r.current.Store(next)
	return nil
}

func (c *catalog) add(libraries []*Library) error {
	for _, library := range libraries {
		if old := c.libraries[library.Name]; old != nil {
			if old.Path != "" {
				return errOwnedByFile(old)
			}
			return NameTaken(library.Name)
		}
		c.libraries[library.Name] = library
		for _, function := range library.Functions {
			name := strings.ToLower(function.Name)
			if c.functions[name] != nil {
				return fmt.Errorf("ERR Function %s already exists", function.Name)
			}
			c.functions[name] = function
		}
	}
	return nil
}

func (c *catalog) remove(library *Library) {
	delete(c.libraries, library.Name)
	for _, function := range library.Functions {
		delete(c.functions, strings.ToLower(function.Name))
	}
}

func (c *catalog) removeIf(unwanted func(*Library) bool) {
	for _, library := range c.libraries {
		if unwanted(library) {
			c.remove(library)
		}
	}
}

func errOwnedByFile(library *Library) error {
	if library.Code == "" {
		return fmt.Errorf("ERR Library '%s' is deployed; change or remove it with another deployment", library.Name)
	}
	return fmt.Errorf("ERR Library '%s' belongs to a file in the modules folder; change or remove the file", library.Name)
}
