package modules

import "maps"

// filesRead is what a round found in the modules folder.
type filesRead struct {
	mains      map[moduleID]sourceName
	sources    map[sourceName]source
	unreadable bool
}

func newFilesRead(files *folder, mains map[moduleID]sourceName, folderErr error) *filesRead {
	sources := maps.Clone(files.seen)
	maps.DeleteFunc(sources, func(name sourceName, _ source) bool { return name.origin == Standard })
	return &filesRead{mains, sources, folderErr != nil}
}

// outdated reports whether the folder has changed since the last round. It compares
// contents, as the file systems that give no events also keep coarse times.
func (m *Manager) outdated() bool {
	last, files := m.lastRead.Load(), m.newFolder()
	mains, err := files.modules()
	return (err != nil) != last.unreadable || !maps.Equal(mains, last.mains) || !files.holds(last.sources)
}
