package prepare

import (
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"io"
	"io/fs"
	"os"
	"syscall"

	"golang.org/x/text/encoding/unicode"
)

type file struct {
	content    []byte
	executable bool
}

func (f file) fingerprint() string {
	sum := fmt.Sprintf("%x", sha256.Sum256(f.content))
	if f.executable {
		sum += "+x"
	}
	return sum
}

// readFile reads a regular file of bounded size. O_NONBLOCK keeps a FIFO in its place from hanging the open.
func readFile(open func(string, int, fs.FileMode) (*os.File, error), name string) (file, error) {
	f, err := open(name, os.O_RDONLY|syscall.O_NONBLOCK, 0)
	if err != nil {
		return file{}, err
	}
	defer func() { _ = f.Close() }()
	info, err := f.Stat()
	if err != nil {
		return file{}, err
	}
	if !info.Mode().IsRegular() || info.Size() > maxFileSize {
		return file{}, fmt.Errorf("%s is not a regular file of at most %d MiB", name, maxFileSize>>20)
	}
	content, err := io.ReadAll(io.LimitReader(f, maxFileSize))
	return file{content: content, executable: info.Mode()&0o100 != 0}, err
}

// readText decodes a file as Pi and npm do.
func readText(path string) ([]byte, error) {
	f, err := readFile(os.OpenFile, path)
	if err != nil {
		return nil, err
	}
	return unicode.UTF8BOM.NewDecoder().Bytes(f.content)
}

// readJSON reports whether the file could be read. Where it is one of Pi's, Pi reports a fault itself.
func readJSON(path string, into any) bool {
	text, err := readText(path)
	return err == nil && json.Unmarshal(text, into) == nil
}
