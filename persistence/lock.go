package persistence

import (
	"errors"
	"io"
	"os"
	"path/filepath"

	"moonbase/persistence/vfs"
)

// folderLock keeps other processes out of a data folder.
type folderLock []io.Closer

// lockFolder locks a file, which is opened with flags, because a network file system
// shares only such locks between its mounts. It locks the folder itself too, which
// holds on this machine even if that file is deleted.
func lockFolder(fsys vfs.FS, dir string, flags int) (lock folderLock, err error) {
	folder, err := fsys.Lock(dir, os.O_RDONLY)
	if errors.Is(err, vfs.ErrLocked) {
		return nil, err
	} else if err == nil {
		lock = append(lock, folder)
	}
	file, err := fsys.Lock(filepath.Join(dir, "moonbase.lock"), flags)
	if err != nil {
		return nil, errors.Join(err, lock.close())
	}
	return append(lock, file), nil
}

func (lock folderLock) close() (err error) {
	for _, held := range lock {
		err = errors.Join(err, held.Close())
	}
	return err
}

// lockFolder must be called before any write. A server that writes nothing shares its
// folder with others.
func (s *Store) lockFolder() (err error) {
	s.lockMu.Lock()
	defer s.lockMu.Unlock()
	if s.lock == nil {
		s.lock, err = lockFolder(s.options.FS, s.options.Dir, os.O_RDWR|os.O_CREATE)
	}
	return err
}

// lockFor locks the folder if settings call for writes. Without a log, a read-only
// folder will do: each snapshot then fails by itself, as in Redis.
func (s *Store) lockFor(settings *Settings) error {
	if !settings.persistent() {
		return nil
	}
	if err := s.lockFolder(); settings.AppendOnly || !vfs.IsReadOnly(err) {
		return err
	}
	return nil
}
