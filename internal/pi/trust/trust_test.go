package trust

import (
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

// linkedProject returns a folder with the skills of a user and of a repository, and a link to a folder in the latter.
func linkedProject(t *testing.T) (home, link string) {
	home = withoutLinks(t.TempDir())
	for _, dir := range []string{".agents/skills", "shop/.agents/skills", "shop/web/.pi/prompts", "shop/web/.pi/notes"} {
		if err := os.MkdirAll(filepath.Join(home, dir), 0o755); err != nil {
			t.Fatal(err)
		}
	}
	link = filepath.Join(home, "link")
	if err := os.Symlink("shop/web", link); err != nil {
		t.Fatal(err)
	}
	return home, link
}

func TestTheNearestDecisionGoesBeforeTheDefault(t *testing.T) {
	home, project := linkedProject(t)
	for _, c := range []struct {
		saved, fallback string
		want            Decision
	}{
		{`{}`, "ask", Undecided},
		{`{}`, "never", Refused},
		{`{}`, "always", AnyProject},
		{`{"~": false, "~/shop": true, "~/shop/web": null}`, "never", ThisFolder},
		{`{"~": true, "~/shop/web": false}`, "always", Refused},
		{`{"~/link": true, "~/shop/we": true}`, "", Undecided},
	} {
		files := map[string]string{"trust.json": strings.ReplaceAll(c.saved, "~", home), "settings.json": `{"defaultProjectTrust": "` + c.fallback + `"}`}
		got, err := Saved(func(path string) ([]byte, error) { return []byte(files[path]), nil }, "", project)
		if got != c.want || err != nil {
			t.Errorf("%+v: got %q, %v", c, got, err)
		}
	}
	if _, err := Saved(func(string) ([]byte, error) { return nil, fs.ErrPermission }, "agent", project); err == nil {
		t.Error("decisions that can't be read were taken for none")
	}
}

func TestSkillsAboveTheProjectNeedTrustUnlessTheyAreTheUsers(t *testing.T) {
	home, project := linkedProject(t)
	if got := Resources(project, home); !slices.Equal(got, []string{".pi/prompts", "../.agents/skills"}) {
		t.Errorf("got %v", got)
	}
}
