package layout

import (
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
)

var (
	fenced      = regexp.MustCompile("(?ms)^```.*?^```")
	codeSpan    = regexp.MustCompile("`[^`]*`")
	link        = regexp.MustCompile(`\]\(([^)\s]+)\)`)
	heading     = regexp.MustCompile(`(?m)^#+ (.*)$`)
	notInAnchor = regexp.MustCompile(`[^\pL\pN_ -]`)
)

// prose returns a page without its blocks of code.
func prose(t *testing.T, path string) string {
	t.Helper()
	content, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	return fenced.ReplaceAllString(string(content), "")
}

// anchors returns those that GitHub gives a page's headings.
func anchors(page string) (all []string) {
	for _, match := range heading.FindAllStringSubmatch(page, -1) {
		all = append(all, strings.ReplaceAll(notInAnchor.ReplaceAllString(strings.ToLower(match[1]), ""), " ", "-"))
	}
	return all
}

func TestLinksResolveAndTheReadmeNamesEveryPage(t *testing.T) {
	readme := filepath.FromSlash("../../../README.md")
	pages, err := filepath.Glob("../../../docs/*.md")
	if err != nil || len(pages) == 0 {
		t.Fatalf("found no manual: %v", err)
	}
	named := map[string]bool{}
	for _, page := range append([]string{readme, "../../../CHANGELOG.md"}, pages...) {
		for _, match := range link.FindAllStringSubmatch(codeSpan.ReplaceAllString(prose(t, page), ""), -1) {
			to, err := url.Parse(match[1])
			if err != nil {
				t.Fatalf("%s: %v", page, err)
			}
			if to.IsAbs() {
				continue
			}
			target := page
			if to.Path != "" {
				target = filepath.Join(filepath.Dir(page), to.Path)
			}
			named[target] = named[target] || page == readme
			if _, err := os.Stat(target); err != nil {
				t.Errorf("%s links to %s: %v", page, to, err)
			} else if to.Fragment != "" && !slices.Contains(anchors(prose(t, target)), to.Fragment) {
				t.Errorf("%s links to %s, and there is no such heading", page, to)
			}
		}
	}
	for _, page := range pages {
		if !named[page] {
			t.Errorf("the README does not link to %s", page)
		}
	}
}

func TestTheMapHasEveryPackage(t *testing.T) {
	listed, err := exec.Command("go", "list", "../../../...").Output()
	if err != nil {
		t.Fatal(err)
	}
	page := prose(t, "../../../docs/code.md")
	for path := range strings.FieldsSeq(string(listed)) {
		if name := strings.TrimPrefix(strings.TrimPrefix(path, module), "internal/"); !strings.Contains(page,
			"`"+name+"`") {
			t.Errorf("docs/code.md lacks `%s`", name)
		}
	}
}

func TestTheMapNamesFunctionsThatExist(t *testing.T) {
	named := regexp.MustCompile("\\]\\(([^)]+\\.go)\\), `(\\w+)`")
	matches := named.FindAllStringSubmatch(prose(t, "../../../docs/code.md"), -1)
	if len(matches) == 0 {
		t.Fatal("docs/code.md names no function")
	}
	for _, match := range matches {
		file, function := match[1], match[2]
		declaration := regexp.MustCompile(`(?m)^func (\(.*?\) )?` + function + `\(`)
		if !declaration.MatchString(prose(t, filepath.Join("../../../docs", file))) {
			t.Errorf("%s has no function %s", file, function)
		}
	}
}
