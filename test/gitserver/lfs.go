package gitserver

import (
	"encoding/json"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"strings"
)

// serveLFS is as much of a Git LFS server as git-lfs needs, since git has none. Objects are in the folder lfs of Dir.
// As some hosts do, it has the client send its own credential again for each object.
func (s *Server) serveLFS(w http.ResponseWriter, r *http.Request, repo, asked string) {
	if id, isObject := strings.CutPrefix(asked, "content/"); isObject {
		s.serveObject(w, r, filepath.Join(s.Dir, "lfs", filepath.Base(id)))
		return
	}
	var batch struct {
		Operation string           `json:"operation"`
		Objects   []map[string]any `json:"objects"`
	}
	if asked != "objects/batch" || json.NewDecoder(r.Body).Decode(&batch) != nil {
		http.NotFound(w, r)
		return
	}
	for _, object := range batch.Objects {
		id, _ := object["oid"].(string)
		object["actions"] = map[string]any{batch.Operation: map[string]any{
			"href":   s.URL + repo + "/info/lfs/content/" + id,
			"header": map[string]string{"Authorization": r.Header.Get("Authorization")},
		}}
	}
	w.Header().Set("Content-Type", "application/vnd.git-lfs+json")
	_ = json.NewEncoder(w).Encode(batch)
}

func (s *Server) serveObject(w http.ResponseWriter, r *http.Request, path string) {
	if r.Method != http.MethodPut {
		http.ServeFile(w, r, path)
		return
	}
	content, err := io.ReadAll(r.Body)
	if err == nil {
		err = os.MkdirAll(filepath.Dir(path), 0o755)
	}
	if err == nil {
		err = os.WriteFile(path, content, 0o644)
	}
	if err != nil {
		http.Error(w, err.Error(), http.StatusInternalServerError)
	}
}
