package journal

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
)

const (
	// ImportFolder is where an import's journal is staged, in the journal's folder.
	ImportFolder = "import"
	reserveName  = "reserve"
)

// Exists reports whether a folder has a journal, which Open would otherwise create.
func Exists(dir string) (bool, error) {
	info, err := os.Stat(filepath.Join(dir, FileName))
	if errors.Is(err, fs.ErrNotExist) {
		return false, nil
	}
	return err == nil && info.Size() > 0, err
}

// IsScratch reports whether an entry of the journal's folder holds nothing of the session. SQLite makes the index of its log anew.
func IsScratch(name string) bool {
	return name == reserveName || name == ImportFolder || name == FileName+"-shm"
}

// Reserve keeps bytes of the volume for a journal that was copied to it, as far as there is room.
func Reserve(dir string, bytes int64) {
	(&reserve{path: filepath.Join(dir, reserveName), peak: bytes}).takeBack()
}
