package translate

import (
	"fmt"
	"strings"
	"testing"
)

func TestAFromInTheSelectListIsNamedAsTheObstacle(t *testing.T) {
	for query, want := range map[string]string{
		"SELECT (a IS DISTINCT FROM b) AS d FROM t": "IS DISTINCT FROM",
		"SELECT EXTRACT(year FROM a) AS d FROM t":   "a function with FROM",
		"SELECT (SELECT max(a) FROM t) AS d FROM t": "a subquery",
		"SELECT 1 AS d": "without FROM",
	} {
		if _, err := View("v", []string{"d"}, query, nil); !strings.Contains(fmt.Sprint(err), want) {
			t.Errorf("%s gives %v", query, err)
		}
	}
}
