package contract

import (
	"encoding/json"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"sigs.k8s.io/yaml"

	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/configs"
	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/pkg/config"
	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/test/cluster"
	"github.com/k8srdmashareddp/k8s-rdma-shared-dp/test/rig"
)

func read(t *testing.T, path string) string {
	t.Helper()
	data, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	return string(data)
}

func pages() []string {
	guides, _ := filepath.Glob("../../docs/*.md")
	references, _ := filepath.Glob("../../docs/reference/*.md")
	return slices.Concat(guides, references, []string{"../../README.md", "../../CHANGELOG.md"})
}

// anchorsOf returns the anchor that GitHub gives to each heading of a page.
func anchorsOf(page string) []string {
	punctuation := regexp.MustCompile(`[^\w -]`)
	var anchors []string
	for _, heading := range regexp.MustCompile(`(?m)^#+ (.*)$`).FindAllStringSubmatch(page, -1) {
		words := punctuation.ReplaceAllString(strings.ToLower(heading[1]), "")
		anchors = append(anchors, strings.ReplaceAll(words, " ", "-"))
	}
	return anchors
}

func TestLinksLeadSomewhere(t *testing.T) {
	link := regexp.MustCompile(`\]\(([^):#]*)(?:#([^)]*))?\)`)
	for _, page := range pages() {
		for _, match := range link.FindAllStringSubmatch(read(t, page), -1) {
			target := page
			if match[1] != "" {
				target = filepath.Join(filepath.Dir(page), match[1])
			}
			if _, err := os.Stat(target); err != nil {
				t.Errorf("%s has the dead link %s", page, match[0])
			} else if match[2] != "" && !slices.Contains(anchorsOf(read(t, target)), match[2]) {
				t.Errorf("%s has the link %s, whose page has no such heading", page, match[0])
			}
		}
	}
}

func TestTheREADMEListsEveryPage(t *testing.T) {
	_, index, _ := strings.Cut(read(t, "../../README.md"), "\n## Manual\n")
	for _, page := range pages() {
		path := strings.TrimPrefix(page, "../../")
		if path != "README.md" && !strings.Contains(index, "]("+path+")") {
			t.Error("it lacks", path)
		}
	}
}

func TestTheTestsThatTheArchitectureNamesExist(t *testing.T) {
	var sources strings.Builder
	files, _ := filepath.Glob("../../*/*/*_test.go")
	for _, file := range files {
		sources.WriteString(read(t, file))
	}
	names := regexp.MustCompile(`\bTest[A-Z]\w+`).FindAllString(read(t, "../../docs/architecture.md"), -1)
	for _, name := range names {
		if !strings.Contains(sources.String(), "func "+name+"(") {
			t.Error("there is no", name)
		}
	}
	if len(names) == 0 {
		t.Error("the page names no test")
	}
}

// A manifest is any YAML of ours that can hold a config. The e2e suite gives
// them to kubectl and helm too.
type manifest struct {
	Data   map[string]string
	Config json.RawMessage
	Spec   struct{ RdmaSharedDevicePlugin struct{ Config string } }
}

func configIn(t *testing.T, text string) *config.Config {
	t.Helper()
	var m manifest
	if err := yaml.Unmarshal([]byte(text), &m); err != nil {
		t.Fatalf("%v in:\n%s", err, text)
	}
	embedded := m.Data["config.json"] + string(m.Config) + m.Spec.RdmaSharedDevicePlugin.Config
	if embedded == "" {
		return nil
	}
	c, problems := config.Parse("config", []byte(embedded))
	if len(problems) > 0 {
		t.Errorf("%v in:\n%s", problems, text)
	}
	return c
}

func TestConfigsInTheManualsYAMLLoad(t *testing.T) {
	block, found := regexp.MustCompile("(?s)```yaml\n(.*?)```"), 0
	for _, page := range pages() {
		for _, match := range block.FindAllStringSubmatch(read(t, page), -1) {
			if configIn(t, match[1]) != nil {
				found++
			}
		}
	}
	if found == 0 {
		t.Error("found no config")
	}
}

func TestManifestsAndChartShipTheEmbeddedDefault(t *testing.T) {
	want, _ := config.Parse("default", []byte(configs.Default))
	for _, path := range []string{"components/default-config/configmap.yaml", "helm/k8s-rdma-shared-dp/values.yaml"} {
		if diff := cmp.Diff(want, configIn(t, read(t, "../../deployment/"+path))); diff != "" {
			t.Errorf("%s: %s", path, diff)
		}
	}
}

func TestThePoliciesAndTheManualHaveEveryReason(t *testing.T) {
	reasons := regexp.MustCompile(`Reason: "(\w+)"`).FindAllStringSubmatch(read(t, "../../pkg/pool/cause.go"), -1)
	for _, file := range []string{"deployment/components/report-to-node/policy.yaml", "deployment/helm/k8s-rdma-shared-dp/templates/policy.yaml", "docs/reference/conditions.md"} {
		text := read(t, "../../"+file)
		for _, reason := range reasons {
			if !regexp.MustCompile("[\"`]" + reason[1] + "[\"`]").MatchString(text) {
				t.Errorf("%s lacks %s", file, reason[1])
			}
		}
	}
	if len(reasons) == 0 {
		t.Error("found no reason")
	}
}

func TestEachAlertHasARunbook(t *testing.T) {
	alerts := regexp.MustCompile(`alert: (\w+)`).FindAllStringSubmatch(read(t, "../../deployment/helm/k8s-rdma-shared-dp/alerts.yaml"), -1)
	runbooks := read(t, "../../docs/runbooks.md")
	for _, alert := range alerts {
		if !strings.Contains(runbooks, "\n## "+alert[1]+"\n") {
			t.Error(alert[1], "has none")
		}
	}
	if n := strings.Count(runbooks, "\n## "); n != len(alerts) {
		t.Errorf("there are %d runbooks for %d alerts", n, len(alerts))
	}
}

// The cluster suites run the first shell block after a heading, so a command anywhere else would be untested.
func TestTheSuitesRunEachCommandOfTheUpgradeAndMigrationPages(t *testing.T) {
	var suites string
	for _, folder := range []string{"e2e", "reboot"} {
		files, _ := filepath.Glob("../" + folder + "/*_test.go")
		for _, file := range files {
			suites += read(t, file)
		}
	}
	inline := regexp.MustCompile("`(kubectl|helm|dpkg|k8s-rdma-shared-dp) [^`]*`")
	for _, page := range []string{"upgrades", "migration"} {
		text := read(t, "../../docs/"+page+".md")
		for _, command := range inline.FindAllString(text, -1) {
			t.Errorf("%s.md has %s outside of a shell block", page, command)
		}
		examples, err := cluster.Examples("../../docs/" + page + ".md")
		rig.Must(t, err)
		for i, e := range examples {
			isSecondBlock := i > 0 && examples[i-1].Heading == e.Heading
			call := regexp.MustCompile(`(stepsOf\(t, "` + page + `"|Steps\("/in/` + page + `.md"|follow\(t), ` + regexp.QuoteMeta(strconv.Quote(e.Heading)))
			if isSecondBlock || !call.MatchString(suites) {
				t.Errorf("no test runs all steps under %q in %s.md", e.Heading, page)
			}
		}
	}
}
