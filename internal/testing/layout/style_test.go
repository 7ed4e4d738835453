package layout

import (
	"fmt"
	"go/ast"
	"go/token"
	"go/types"
	"slices"
	"strings"
	"testing"
)

const (
	effectInHeader = "a header has a side effect: put it on a line of its own"
	stepInElse     = "an else-if header has a statement: put it on a line of its own"
	carriedError   = "an error is carried past a step: return it where it arises"
	sharedLine     = "two statements share a line"
)

// TestAStepALine holds the rules of style for which golangci-lint has no check.
func TestAStepALine(t *testing.T) {
	for _, s := range allSources(t) {
		for _, fault := range s.styleFaults() {
			t.Error(fault)
		}
	}
}

func TestStyleFaultsAreFound(t *testing.T) {
	for body, want := range map[string]string{
		"if err := f(); err != nil {\n}":          "",
		"if err == nil {\ncount++\n}":             "",
		"if x, err = f(); err != nil {\n}":        effectInHeader,
		"switch count++; count {\n}":              effectInHeader,
		"if x {\n} else if y := f(); y {\n}":      stepInElse,
		"if err == nil {\nerr = f()\n}":           carriedError,
		"if err == nil && x {\ny, err = f()\n}":   carriedError,
		"defer func() { count++; close(done) }()": sharedLine,
	} {
		text := "package p\nfunc _() {\n" + body + "\n}"
		faults := strings.Join(parseSource(t, "p.go", []byte(text)).styleFaults(), "\n")
		_, got, _ := strings.Cut(faults, " ")
		if got != want {
			t.Errorf("%q: got %q, want %q", body, got, want)
		}
	}
}

func (s source) styleFaults() (faults []string) {
	for node := range ast.Preorder(s.syntax) {
		if fault := s.styleFault(node); fault != "" {
			faults = append(faults, fmt.Sprintf("%s: %s", s.position(node), fault))
		}
	}
	return faults
}

func (s source) styleFault(node ast.Node) string {
	switch node := node.(type) {
	case *ast.IfStmt:
		return ifFault(node)
	case *ast.SwitchStmt:
		if hasEffect(node.Init) {
			return effectInHeader
		}
	case *ast.BlockStmt:
		for i := 1; i < len(node.List); i++ {
			if s.position(node.List[i]).Line == s.fset.Position(node.List[i-1].End()).Line {
				return sharedLine
			}
		}
	}
	return ""
}

func ifFault(statement *ast.IfStmt) string {
	if hasEffect(statement.Init) {
		return effectInHeader
	}
	if next, ok := statement.Else.(*ast.IfStmt); ok && next.Init != nil {
		return stepInElse
	}
	onSuccess := statement.Init == nil && strings.HasPrefix(types.ExprString(statement.Cond)+" &&", "err == nil &&")
	if onSuccess && slices.ContainsFunc(statement.Body.List, assignsError) {
		return carriedError
	}
	return ""
}

// hasEffect reports whether a header's statement does more than declare variables.
func hasEffect(header ast.Stmt) bool {
	assignment, ok := header.(*ast.AssignStmt)
	return header != nil && (!ok || assignment.Tok != token.DEFINE)
}

func assignsError(statement ast.Stmt) bool {
	assignment, ok := statement.(*ast.AssignStmt)
	return ok && assignment.Tok == token.ASSIGN && types.ExprString(assignment.Lhs[len(assignment.Lhs)-1]) == "err"
}
