package modules

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"path"
	"slices"
	"strings"
	"time"
	"unicode"
)

// The limits of one deployment.
const (
	MaxBundleSize  = 8 << 20 // In bytes, of paths and sources together.
	MaxBundleFiles = 1000
)

// storedLoadTimeout is loadTimeout for a module that has loaded once, on some server. A busy machine must not lose it.
const storedLoadTimeout = 5 * loadTimeout

// Bundle is the files of a deployment, by their paths inside the modules folder.
type Bundle map[string][]byte

// Encode checks the paths and the limits, and returns the form in which the bundle is stored.
// That is empty for an empty bundle.
func (b Bundle) Encode() (string, error) {
	size := 0
	for _, name := range slices.Sorted(maps.Keys(b)) {
		if !fs.ValidPath(name) || len(name) > 255 || strings.ContainsFunc(name, unicode.IsControl) || !strings.EqualFold(path.Ext(name), ".lua") {
			return "", fmt.Errorf("%+.64q is not the path of a Lua file inside a folder", name)
		}
		size += len(name) + len(b[name])
	}
	if size > MaxBundleSize || len(b) > MaxBundleFiles {
		return "", fmt.Errorf("a deployment is too large: the limit is %d MB in %d files", MaxBundleSize>>20, MaxBundleFiles)
	}
	if len(b) == 0 {
		return "", nil
	}
	encoded, err := json.Marshal(b)
	return string(encoded), err
}

// deployment is an encoded Bundle, loaded. It does not change.
type deployment struct {
	encoded  string
	versions map[moduleID]*version
	err      error // Why encoded cannot be read.
}

// failures has a line for each module that did not load.
func (d *deployment) failures() error {
	failures := []error{d.err}
	for _, id := range sortedIDs(d.versions) {
		failures = append(failures, d.versions[id].err)
	}
	return errors.Join(failures...)
}

// Deployed returns the encoded Bundle that was deployed last, whether or not its modules are in use.
func (m *Manager) Deployed() string { return m.deployed.Load().encoded }

// Prepare does the slow part of Deploy ahead of it, and changes nothing. Its error has a
// "file:line: cause" line for each module that fails to load.
func (m *Manager) Prepare(encoded string) error {
	d := m.prepare(encoded, loadTimeout)
	if err := d.failures(); err != nil || encoded == "" || slices.ContainsFunc(slices.Collect(maps.Values(d.versions)), (*version).declares) {
		return err
	}
	return errors.New("none of the files is a module that registers something")
}

// Deploy replaces the deployed modules with those of a prepared Bundle: all of them, or none.
func (m *Manager) Deploy(encoded string) error {
	d := m.prepare(encoded, loadTimeout)
	if err := d.failures(); err != nil {
		return err
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	trial := m.candidates()
	maps.DeleteFunc(trial, func(id moduleID, _ *version) bool { return id.origin == Deployed })
	maps.Copy(trial, d.versions)
	_, refused := m.settle(trial)
	var failures []error
	for _, id := range sortedIDs(d.versions) {
		failures = append(failures, refused[id])
	}
	if err := errors.Join(failures...); err != nil {
		return err
	}
	m.setDeployed(d)
	m.applyQuietly()
	return nil
}

// Restore is Deploy for a stored Bundle, and cannot fail: a module that does not load
// here, or needs a name that is taken, is inactive and reported.
func (m *Manager) Restore(encoded string) {
	if encoded == m.Deployed() {
		return
	}
	d := m.prepare(encoded, storedLoadTimeout)
	if d.err != nil {
		m.options.Logger.Error("the deployed modules are inactive", "error", d.err.Error())
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	m.setDeployed(d)
	m.applyQuietly()
}

// Settle decides again who holds which name, after the libraries from FUNCTION LOAD have been replaced.
func (m *Manager) Settle() {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.applyQuietly()
}

// SetLibrariesAside is that of scripting.Registry, for the load of the stored data.
func (m *Manager) SetLibrariesAside() (putBack func() error) {
	putFilesBack := m.options.Runtime.Functions.SetFilesAside()
	return func() error {
		m.Settle() // A deployed library gives way, and only the folder's can fail the start.
		return putFilesBack()
	}
}

// applyQuietly leaves the failures to the log and to List.
func (m *Manager) applyQuietly() { _, _ = m.apply(deploying) }

// prepare loads a Bundle's modules, but for those that have loaded from the same sources before.
func (m *Manager) prepare(encoded string, timeout time.Duration) *deployment {
	if last := m.prepared.Load(); last.encoded == encoded && last.failures() == nil {
		return last
	}
	d := &deployment{encoded: encoded, versions: map[moduleID]*version{}}
	files := &folder{embedded: m.options.Embedded}
	if encoded != "" {
		if d.err = json.Unmarshal([]byte(encoded), &files.deployed); d.err != nil {
			return d
		}
	}
	var missing []moduleID
	mains := files.deployedModules()
	for id, main := range mains {
		earlier := []*version{m.deployed.Load().versions[id], m.prepared.Load().versions[id]}
		if i := slices.IndexFunc(earlier, func(v *version) bool { return files.gave(v, main) && v.err == nil }); i >= 0 {
			d.versions[id] = earlier[i]
		} else {
			missing = append(missing, id)
		}
	}
	maps.Copy(d.versions, loadEach(missing, func(id moduleID) *version { return load(m.options.Runtime, files, id.name, mains[id], timeout) }))
	m.prepared.Store(d)
	return d
}

// setDeployed sets the latest version of every deployed module.
func (m *Manager) setDeployed(d *deployment) {
	m.deployed.Store(d)
	for id, mod := range m.modules {
		if id.origin == Deployed {
			mod.latest = nil
		}
	}
	for id, v := range d.versions {
		m.module(id).latest = v
	}
}
