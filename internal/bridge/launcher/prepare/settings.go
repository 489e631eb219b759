package prepare

import (
	"encoding/json"
	"os"

	"golang.org/x/text/encoding/unicode"
)

// settings is the part of Pi's settings.json that tells what it may leave out.
type settings struct {
	Packages []packageSource `json:"packages"`
}

// readText decodes a file as Pi and npm do.
func readText(path string) ([]byte, error) {
	f, err := readFile(os.OpenFile, path)
	if err != nil {
		return nil, err
	}
	return unicode.UTF8BOM.NewDecoder().Bytes(f.content)
}

// readPiFile leaves into alone if the file can't be read. Pi reports that itself.
func readPiFile(path string, into any) {
	if text, err := readText(path); err == nil {
		_ = json.Unmarshal(text, into)
	}
}
