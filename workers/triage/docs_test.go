package triage_test

import (
	"go/ast"
	"go/parser"
	"go/token"
	"go/types"
	"io/fs"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/rollcall/rollcall/internal/pool/workertest"
)

// TestEveryReasonIsDocumented holds docs/findings.md to the source, both ways.
// It follows a reason through constants and parameters; workertest checks those
// that are computed, as a worker's tests give them.
func TestEveryReasonIsDocumented(t *testing.T) {
	documented := workertest.DocumentedReasons(t)
	spelled, given := map[string]bool{}, 0
	module := parseModule(t)
	for dir, pkg := range module {
		pkg.inspect(func(_ *ast.FuncDecl, node ast.Node) {
			if literal, ok := node.(*ast.BasicLit); ok {
				spelled[strings.Trim(literal.Value, `"`)] = true
			}
		})
		for _, reason := range pkg.reasons(module) {
			if given++; !documented[reason] {
				t.Errorf("%s gives the finding %s, which has no row in docs/findings.md", dir, reason)
			}
		}
	}
	if given < len(documented)/3 {
		t.Errorf("only %d of %d reasons were traced: has the way of making findings changed?", given, len(documented))
	}
	for reason := range documented {
		if !spelled[reason] {
			t.Errorf("docs/findings.md lists %s, which the source never mentions", reason)
		}
	}
}

// source is the files of one package.
type source []*ast.File

func parseModule(t *testing.T) map[string]source {
	packages := map[string]source{}
	err := filepath.WalkDir(workertest.ModuleRoot(t), func(path string, entry fs.DirEntry, err error) error {
		if err == nil && entry.IsDir() && (entry.Name() == "example" || strings.HasPrefix(entry.Name(), ".")) {
			return fs.SkipDir // an outside worker documents its own
		}
		if err != nil || !strings.HasSuffix(path, ".go") || strings.HasSuffix(path, "_test.go") {
			return err
		}
		file, err := parser.ParseFile(token.NewFileSet(), path, nil, parser.SkipObjectResolution)
		packages[filepath.Dir(path)] = append(packages[filepath.Dir(path)], file)
		return err
	})
	if err != nil {
		t.Fatal(err)
	}
	return packages
}

// inspect visits each node, with the function that it is in, if any.
func (s source) inspect(visit func(*ast.FuncDecl, ast.Node)) {
	for _, file := range s {
		for _, decl := range file.Decls {
			in, _ := decl.(*ast.FuncDecl)
			ast.Inspect(decl, func(node ast.Node) bool { visit(in, node); return true })
		}
	}
}

// reasons returns the values of Reason in the package's literals of events.Finding.
func (s source) reasons(module map[string]source) (reasons []string) {
	s.inspect(func(in *ast.FuncDecl, node ast.Node) {
		literal, ok := node.(*ast.CompositeLit)
		if !ok || literal.Type == nil || strings.TrimPrefix(types.ExprString(literal.Type), "[]") != "events.Finding" {
			return
		}
		ast.Inspect(literal, func(node ast.Node) bool {
			if field, ok := node.(*ast.KeyValueExpr); ok && types.ExprString(field.Key) == "Reason" {
				reasons = append(reasons, s.values(module, in, field.Value, 0)...)
			}
			return true
		})
	})
	return reasons
}

// values returns the strings that an expression can be seen to stand for.
func (s source) values(module map[string]source, in *ast.FuncDecl, expr ast.Expr, depth int) (values []string) {
	if literal, ok := expr.(*ast.BasicLit); ok {
		value, _ := strconv.Unquote(literal.Value)
		return []string{value}
	}
	if constant, ok := expr.(*ast.SelectorExpr); ok && strings.HasPrefix(constant.Sel.Name, "Reason") && constant.Sel.Name != "Reason" {
		for dir, pkg := range module {
			if filepath.Base(dir) == types.ExprString(constant.X) {
				values = append(values, pkg.values(module, nil, constant.Sel, depth+1)...)
			}
		}
		return values
	}
	ident, ok := expr.(*ast.Ident)
	if !ok || depth > 4 {
		return nil
	}
	position := slices.Index(parameters(in), ident.Name)
	s.inspect(func(where *ast.FuncDecl, node ast.Node) {
		switch node := node.(type) {
		case *ast.ValueSpec:
			i := slices.IndexFunc(node.Names, func(name *ast.Ident) bool { return name.Name == ident.Name })
			if position < 0 && 0 <= i && i < len(node.Values) && (where == nil || where == in) {
				values = append(values, s.values(module, where, node.Values[i], depth+1)...)
			}
		case *ast.CallExpr:
			if 0 <= position && position < len(node.Args) && strings.HasSuffix("."+types.ExprString(node.Fun), "."+in.Name.Name) {
				values = append(values, s.values(module, where, node.Args[position], depth+1)...)
			}
		}
	})
	return values
}

func parameters(function *ast.FuncDecl) (names []string) {
	if function == nil {
		return nil
	}
	for _, field := range function.Type.Params.List {
		for _, name := range field.Names {
			names = append(names, name.Name)
		}
	}
	return names
}
